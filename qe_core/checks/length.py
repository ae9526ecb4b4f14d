"""Detection of extreme length ratios, for any pair. Models detect smaller omissions and additions."""

from collections.abc import Iterator

import numpy as np

from qe_core.base.schema import Finding
from qe_core.checks.shared import wordlists
from qe_core.checks.shared.batch_utils import get_row_span, get_token_indices
from qe_core.checks.shared.sizes import measure_rows
from qe_core.config.policy import PairPolicy
from qe_core.data.posts import Posts, Side
from qe_core.text import characters

CODES = ("omission", "addition")

_TOLERANCE = 15  # letters; short texts vary more
_MAX_RATIO = 2.3
_MAX_ACRONYM_CHARS, _EXPANSION_PER_CHAR = 6, 3  # letters


def find_issues(posts: Posts, policy: PairPolicy) -> Iterator[Finding]:
    source_sizes, target_sizes = measure_rows(posts.source), measure_rows(posts.target)
    for row in _find_shorter_rows(posts.target, source_sizes):
        message = (
            f"The translation is only {target_sizes[row] / source_sizes[row]:.0%} as long as the source."
        )
        yield Finding(row, "omission", "source", *get_row_span(posts.source.tokens, row), message)
    invented_rows = np.flatnonzero((source_sizes == 0) & (target_sizes > _TOLERANCE)).tolist()
    for row in sorted({*_find_shorter_rows(posts.source, target_sizes), *invented_rows}):
        message = "The translation says far more than the source."
        yield Finding(row, "addition", "target", *get_row_span(posts.target.tokens, row), message)


def _find_shorter_rows(side: Side, other_sizes: np.ndarray) -> Iterator[int]:
    """Yield the rows that are far shorter than `other_sizes`, even with their abbreviations expanded."""
    tokens, deficits = side.tokens, (other_sizes + _TOLERANCE) / _MAX_RATIO - _TOLERANCE - measure_rows(side)
    for row in np.flatnonzero(deficits > 0).tolist():
        indices = get_token_indices(tokens, row)
        lengths = tokens.char_lengths[indices]
        is_acronym = (tokens.classes[tokens.ends[indices] - 1] == characters.UPPER) & (lengths > 1)
        is_abbreviation = is_acronym | wordlists.match_word_list(tokens, side.language, "slang")[indices]
        if (
            deficits[row]
            > _EXPANSION_PER_CHAR * lengths[is_abbreviation & (lengths <= _MAX_ACRONYM_CHARS)].sum()
        ):
            yield row
