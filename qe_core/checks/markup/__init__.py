"""Detects formatting that was lost, added, left unclosed, emptied or moved."""

from collections.abc import Iterator

from qe_core.base.schema import Finding
from qe_core.checks.markup.content import find_changed_content
from qe_core.checks.markup.literal_text import find_broken_previews, find_tag_fragments
from qe_core.checks.markup.structure import find_changed_structure
from qe_core.config.policy import PairPolicy
from qe_core.data.posts import Posts

CODES = ("markup_broken", "omission")


def find_issues(posts: Posts, policy: PairPolicy) -> Iterator[Finding]:
    """Report only the first difference in a row, because one error unbalances all later tags."""
    reported_rows = set()
    for find in (find_changed_structure, find_changed_content, find_tag_fragments, find_broken_previews):
        for finding in find(posts):
            if finding.row not in reported_rows:
                reported_rows.add(finding.row)
                yield finding
