"""Detection of sources with much non-standard spelling, on which engines and estimates are less reliable."""

from collections.abc import Iterator

import numpy as np

from qe_core.arrays import ragged
from qe_core.base.schema import Finding
from qe_core.checks.shared import wordlists
from qe_core.checks.shared.batch_utils import (
    cached_per_batch,
    count_words,
    get_row_span,
    mark_capitalized,
    mark_words,
)
from qe_core.config.policy import PairPolicy
from qe_core.data.posts import Posts

CODES = ("noisy_source",)

_MIN_NOISY_SHARE = 0.25
_MIN_WORDS = 5


def find_issues(posts: Posts, policy: PairPolicy) -> Iterator[Finding]:
    tokens, noise = posts.source.tokens, compute_source_noise(posts)
    for row in np.flatnonzero((noise >= _MIN_NOISY_SHARE) & (count_words(tokens) >= _MIN_WORDS)).tolist():
        message = f"{noise[row]:.0%} of the source's words are slang, misspelt or very rare."
        yield Finding(row, "noisy_source", "source", *get_row_span(tokens, row), message)


@cached_per_batch
def compute_source_noise(posts: Posts) -> np.ndarray:
    """Return, for each row, the share of source words that are slang, elongated or out of vocabulary."""
    tokens = posts.source.tokens
    return ragged.safe_divide(tokens.count(mark_noisy_words(posts)), count_words(tokens))


@cached_per_batch
def mark_noisy_words(posts: Posts) -> np.ndarray:
    """Mark the source tokens that are slang, elongated or out of vocabulary."""
    tokens, vocabulary = posts.source.tokens, posts.source.vocabulary
    # Elongated at the end, as in "sooo" and "pleaseee".
    is_noisy = tokens.lower[tokens.ends - 1] == tokens.lower[tokens.ends - 2]
    doubled = np.flatnonzero(is_noisy)
    ends = tokens.ends[doubled]
    is_noisy[doubled] = (tokens.lower[ends - 3] == tokens.lower[ends - 1]) & (
        tokens.char_lengths[doubled] > 3
    )
    if vocabulary is not None:
        # A capitalized unknown word is more often a name than a typo.
        unknown = np.flatnonzero(vocabulary.get_ids(tokens) < 0)
        is_noisy[unknown] |= ~mark_capitalized(tokens, unknown)
    return (is_noisy | wordlists.match_word_list(tokens, posts.source.language, "slang")) & mark_words(tokens)
