"""Aligns each subword to its nearest neighbour on the other side."""

from typing import NamedTuple

import numpy as np

from qe_core.resources.neural.encoder.runtime import EncodedText

_WINDOW_RADIUS = 256  # in a long text, only subwords this near the same relative position are compared


class SubwordAlignment(NamedTuple):
    """One entry for each subword of a side. An empty side has one zero vector."""

    cosines: np.ndarray
    aligned_indices: np.ndarray  # on the other side
    is_mutual: np.ndarray  # whether the aligned subword is aligned back to this one


def align_subwords(
    source: EncodedText, target: EncodedText, centered: bool
) -> tuple[SubwordAlignment, SubwordAlignment]:
    """`centered` subtracts the sentence embedding, which dominates each subword's state."""
    left, right = (
        l2_normalize(
            side.states - centered * side.embedding if len(side.states) else 0 * side.embedding[None]
        )
        for side in (source, target)
    )
    (left_best, forward), (right_best, backward) = (
        find_best_matches(left, right),
        find_best_matches(right, left),
    )
    return (
        SubwordAlignment(left_best, forward, backward[forward] == np.arange(len(left))),
        SubwordAlignment(right_best, backward, forward[backward] == np.arange(len(right))),
    )


def find_best_matches(subwords: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each subword's highest cosine with one of `others`, and that one's index, in linear time."""
    best, indices = np.empty(len(subwords)), np.empty(len(subwords), np.int64)
    for start in range(0, len(subwords), _WINDOW_RADIUS):
        block = slice(start, start + _WINDOW_RADIUS)
        first = max(start * len(others) // len(subwords) - _WINDOW_RADIUS, 0)
        cosines = (
            subwords[block] @ others[first : block.stop * len(others) // len(subwords) + _WINDOW_RADIUS].T
        )
        best[block], indices[block] = cosines.max(axis=1), cosines.argmax(axis=1) + first
    return best, indices


def l2_normalize(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True) + 1e-12)
