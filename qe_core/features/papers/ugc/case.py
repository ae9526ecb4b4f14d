"""Words by their case. Each word is of one kind: word, Word, WORD or woRd."""

import numpy as np

from qe_core.text import characters, scanner
from qe_core.text.character_counts import count_in_tokens, count_uppercase
from qe_core.text.tokens import Tokens

SIDE_FEATURES = ("lower_words", "capitalised_words", "upper_words", "mixed_words", "starts_with_capital")
RATIO_FEATURES = ("words_with_capitals",)


def compute_features(tokens: Tokens) -> dict[str, np.ndarray]:
    is_word, upper = tokens.kinds == scanner.WORD, count_uppercase(tokens)
    has_lower = count_in_tokens(tokens, tokens.classes == characters.LOWER) > 0
    starts_upper = tokens.classes[tokens.starts] == characters.UPPER
    capitalized = starts_upper & (upper == 1)
    others = is_word & (upper > 0) & ~capitalized
    # Quotes, bullets and the Spanish ¿ come before the letter that counts.
    word_indices = np.flatnonzero(is_word | (tokens.kinds == scanner.LITERAL))
    first_indices = word_indices[np.diff(tokens.group_indices[word_indices], prepend=-1) > 0]
    return {
        "lower_words": tokens.count(is_word & (upper == 0)),
        "capitalised_words": tokens.count(is_word & capitalized),
        "upper_words": tokens.count(others & ~has_lower),
        "mixed_words": tokens.count(others & has_lower),
        "starts_with_capital": np.bincount(
            tokens.group_indices[first_indices], starts_upper[first_indices], len(tokens)
        ),
        "words_with_capitals": tokens.count(is_word & (upper > 0)),
    }
