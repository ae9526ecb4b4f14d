"""Counts of the characters inside tokens."""

import numpy as np

from qe_core.arrays import ragged
from qe_core.base.memoization import cached_on
from qe_core.text import characters
from qe_core.text.tokens import Tokens


def count_in_tokens(tokens: Tokens, mask: np.ndarray) -> np.ndarray:
    """Count the true values of `mask`, which is parallel to `tokens.chars`, within each token."""
    cumulative_counts = ragged.lengths_to_offsets(mask)
    return cumulative_counts[tokens.ends] - cumulative_counts[tokens.starts]


@cached_on("tokens")
def count_uppercase(tokens: Tokens) -> np.ndarray:
    """Count the upper-case letters in each token."""
    return count_in_tokens(tokens, tokens.classes == characters.UPPER)


def compute_count_ratio(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return `target / source` with add-one smoothing, so that two zeros give 1."""
    return (target + 1) / (source + 1)
