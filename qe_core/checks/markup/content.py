"""Detects inline formatting that still exists but no longer surrounds the same text."""

import re
from collections import defaultdict
from collections.abc import Iterator

from qe_core.base.schema import Finding
from qe_core.checks.shared.batch_utils import get_masked_text
from qe_core.data.posts import Posts
from qe_core.text.characters import FILLER
from qe_core.text.excerpts import format_excerpt
from qe_core.text.markup.state import CONTENT, MarkupSpanTuple

_PADDING = f"{FILLER} \t\r\n\u00a0"
_VISIBLE = re.compile(
    r"[^\W_]|[\ufffc\u2600-\u2bff\U0001f000-\U0001faff]"
)  # a letter, digit, object or emoji
_SCRIPT_TAGS = ("<sup>", "<sub>", "[sup]", "[sub]")
# An element moved if it covers nearly all of one side and a small share of the other.
_MIN_WHOLE_SHARE, _MAX_PARTIAL_SHARE = 0.9, 0.35

type _Ranges = dict[str, list[tuple[int, int]]]


def find_changed_content(posts: Posts) -> Iterator[Finding]:
    for row, source_spans in posts.source.masked_text.spans_by_row.items():
        if not (expected := _group_ranges(source_spans)):
            continue
        actual = _group_ranges(posts.target.masked_text.spans_by_row[row])
        source_text, target_text = get_masked_text(posts.source, row), get_masked_text(posts.target, row)
        for tag, ranges in actual.items():
            if len(ranges) == len(expected.get(tag, ())):
                old = [source_text[start:end].strip(_PADDING) for start, end in expected[tag]]
                new = [target_text[start:end].strip(_PADDING) for start, end in ranges]
                for index, problem in _find_problems(tag, old, new, source_text, target_text):
                    message = f"The formatting {format_excerpt(tag)} {problem}."
                    yield Finding(row, "markup_broken", "target", *ranges[index], message)
                    break


def _group_ranges(spans: tuple[MarkupSpanTuple, ...]) -> _Ranges:
    ranges: _Ranges = defaultdict(list)
    for kind, tag, start, end in spans:
        if kind == CONTENT:
            ranges[tag].append((start, end))
    return ranges


def _find_problems(
    tag: str, old: list[str], new: list[str], source_text: str, target_text: str
) -> Iterator[tuple[int, str]]:
    """Compare the contents of one tag's elements, in any order. Yield an index into `new` and its problem."""
    empty = [index for index, content in enumerate(new) if not _VISIBLE.search(content)]
    if empty and len(empty) > sum(not _VISIBLE.search(content) for content in old):
        yield empty[0], "has no text in the translation"
    if tag in _SCRIPT_TAGS and all(map(str.isdigit, old)):
        moved = [index for index, content in enumerate(new) if not content.isdigit()]
    elif len(old) == 1:
        shares = _get_share(old[0], source_text), _get_share(new[0], target_text)
        lost_number = old[0].isdigit() and old[0] not in new[0] and old[0] in target_text
        moved = [0] * (lost_number or (max(shares) >= _MIN_WHOLE_SHARE and min(shares) <= _MAX_PARTIAL_SHARE))
    else:
        moved = []
    for index in moved:
        yield index, f"moved from {format_excerpt(old[index])} to {format_excerpt(new[index])}"


def _get_share(content: str, text: str) -> float:
    return (len(content) - content.count(FILLER)) / max(1, len(text) - text.count(FILLER))
