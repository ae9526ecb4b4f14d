"""Sentence boundaries and direction, which estimation and querying share."""

import numpy as np

from qe_core.arrays import ragged

UNKNOWN_ID, BEGIN_ID, END_ID = range(3)
SPECIAL_WORDS = ("<unk>", "<s>", "</s>")


def apply_direction(words: np.ndarray, offsets: np.ndarray, backward: bool) -> tuple[np.ndarray, np.ndarray]:
    return (words[::-1], offsets[-1] - offsets[::-1]) if backward else (words, offsets)


def pad_sentences(
    words: np.ndarray, offsets: np.ndarray, begin: int, end: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the sentences with `begin` before and `end` after each, and their new offsets."""
    bounds = offsets + 2 * np.arange(len(offsets))
    text = np.empty(bounds[-1], words.dtype)
    text[bounds[:-1]], text[bounds[1:] - 1] = begin, end
    text[ragged.concatenate_ranges(bounds[:-1] + 1, bounds[1:] - 1)[0]] = words
    return text, bounds
