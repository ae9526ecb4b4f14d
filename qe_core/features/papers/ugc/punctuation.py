"""Punctuation, and how many sentences it makes."""

import numpy as np

from qe_core.arrays import ragged
from qe_core.text import characters, scanner
from qe_core.text.character_counts import count_in_tokens
from qe_core.text.sentences import mark_sentence_starts
from qe_core.text.tokens import Tokens

SIDE_FEATURES = (
    "marks_per_letter", "dotted_words", "sentences", "has_dash", "has_ellipsis", "ends_with_mark",
)  # fmt: skip
RATIO_FEATURES = ("sentences",)


def compute_features(tokens: Tokens) -> dict[str, np.ndarray]:
    is_punctuation, first_chars = tokens.kinds == scanner.PUNCTUATION, tokens.lower[tokens.starts]
    punctuation_counts = tokens.sum(count_in_tokens(tokens, tokens.classes == characters.PUNCTUATION))
    dots = count_in_tokens(tokens, tokens.lower == ord("."))
    is_last = np.diff(tokens.group_indices, append=len(tokens)) > 0
    # Between two words with no space, it is a hyphen.
    joins = (tokens.classes[tokens.starts - 1] <= characters.MARK) & (
        tokens.starts > tokens.row_starts[tokens.group_indices]
    )
    joins &= (tokens.classes[tokens.ends] <= characters.MARK) & ~is_last
    is_hyphen = joins & (tokens.char_lengths == 1) & (tokens.chars[tokens.starts] != ord("—"))
    return {
        "marks_per_letter": ragged.safe_divide(
            punctuation_counts, np.maximum(tokens.sum(tokens.char_lengths) - punctuation_counts, 1)
        ),
        "dotted_words": tokens.count(~is_punctuation & (tokens.kinds != scanner.NUMBER) & (dots > 0)),
        "sentences": tokens.count(mark_sentence_starts(tokens)),
        "has_dash": tokens.count(is_punctuation & (first_chars == ord("-")) & ~is_hyphen) > 0,
        "has_ellipsis": tokens.count(is_punctuation & ((dots > 1) | (first_chars == ord("…")))) > 0,
        "ends_with_mark": tokens.count(is_punctuation & is_last),
    }
