"""Reductions over ragged arrays: variable-length segments stored in one flat array.

Segment `i` is `values[offsets[i]:offsets[i + 1]]`. Each is reduced independently of the others.
"""

import numpy as np

from qe_core.arrays.jit import jit


def lengths_to_offsets(lengths: np.ndarray) -> np.ndarray:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def offsets_to_lengths(offsets: np.ndarray) -> np.ndarray:
    """Equivalent to `np.diff`, with less overhead per call."""
    return offsets[1:] - offsets[:-1]


def get_parent_indices(offsets: np.ndarray) -> np.ndarray:
    """Return the segment index of each value."""
    return np.arange(len(offsets) - 1).repeat(offsets_to_lengths(offsets))


def concatenate_ranges(starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the concatenation of every `range(start, end)`, and the offsets of the ranges."""
    lengths = ends - starts
    offsets = lengths_to_offsets(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1]), offsets


def segment_sum(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    totals = np.zeros(len(offsets) - 1)
    _sum_segments(np.ascontiguousarray(values, np.float64), offsets, totals)
    return totals


def segment_count(mask: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Count the true values of `mask` in each segment."""
    return offsets_to_lengths(mask.nonzero()[0].searchsorted(offsets))


def segment_mean(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return the mean of each segment, or 0 for an empty segment."""
    return safe_divide(segment_sum(values, offsets), offsets_to_lengths(offsets))


def segment_min(values: np.ndarray, offsets: np.ndarray, empty: float = 0.0) -> np.ndarray:
    result = np.full(len(offsets) - 1, empty, np.float64)
    is_nonempty = offsets[1:] > offsets[:-1]
    if is_nonempty.any():
        result[is_nonempty] = np.minimum.reduceat(values, offsets[:-1][is_nonempty])
    return result


def segment_max(values: np.ndarray, offsets: np.ndarray, empty: float = 0.0) -> np.ndarray:
    return -segment_min(-values, offsets, -empty)


def safe_divide(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Return `numerator / denominator`, with 0 where `denominator` is 0."""
    return np.divide(numerator, denominator, out=np.zeros(np.shape(numerator)), where=denominator != 0)


@jit
def _sum_segments(values: np.ndarray, offsets: np.ndarray, totals: np.ndarray) -> None:
    for segment in range(len(totals)):
        total = 0.0
        for index in range(offsets[segment], offsets[segment + 1]):
            total += values[index]
        totals[segment] = total
