"""Text length in a unit that is comparable across languages: letters of the equivalent English."""

import numpy as np

from qe_core.base.memoization import cached_on
from qe_core.checks.shared import wordlists
from qe_core.checks.shared.batch_utils import get_first_chars, mark_words
from qe_core.data.posts import Side
from qe_core.text import characters, scanner

# The number of Latin letters that one character is equivalent to.
_HAN_WEIGHT, _KANA_WEIGHT, _HANGUL_WEIGHT = 3.0, 1.3, 2.2
_KANA_START, _KANA_END = 0x3040, 0x3100
_MAX_WORD_SIZE, _NON_WORD_SIZE = 30, 3


@cached_on("side.tokens")
def measure_tokens(side: Side) -> np.ndarray:
    """Return the size of each token. Punctuation has size 0, and numbers, links and code a constant one."""
    tokens, is_word, first_chars = side.tokens, mark_words(side.tokens), get_first_chars(side.tokens)
    other_sizes = np.float32(_NON_WORD_SIZE) * (tokens.kinds != scanner.PUNCTUATION)
    sizes = np.where(is_word, np.minimum(tokens.char_lengths, _MAX_WORD_SIZE), other_sizes)
    cjk = np.flatnonzero((first_chars >= _KANA_START) & is_word)
    is_han = tokens.classes[tokens.starts[cjk]] == characters.UNSPACED
    sizes[cjk] *= np.where(
        first_chars[cjk] < _KANA_END, _KANA_WEIGHT, np.where(is_han, _HAN_WEIGHT, _HANGUL_WEIGHT)
    )
    sizes /= wordlists.get_entries(side.language).get("length_factor", 1)
    return sizes


@cached_on("side.tokens")
def measure_rows(side: Side) -> np.ndarray:
    return side.tokens.sum(measure_tokens(side))
