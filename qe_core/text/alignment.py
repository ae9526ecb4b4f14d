"""Sentence alignment of a post and its translation.

Gale and Church's length-based dynamic program, extended with words that the sides share or a lexicon pairs.
A bead is a run of source sentences and the run of target sentences that translates it.
"""

import math
from typing import NamedTuple

import numpy as np

from qe_core.arrays import ragged
from qe_core.arrays.jit import jit
from qe_core.text import scanner
from qe_core.text.sentences import split_sentences
from qe_core.text.tokens import Tokens

# Source sentences, target sentences, and the cost of a bead of that shape.
_SHAPES = np.array([(1, 1, 0), (1, 2, 3), (2, 1, 3), (2, 2, 6), (1, 3, 5),
                    (3, 1, 5), (1, 4, 7), (4, 1, 7), (1, 0, 6), (0, 1, 6)])  # fmt: skip
_LENGTH_WEIGHT, _VARIANCE_PER_CHAR, _MIN_VARIANCE = 2.5, 10, 40  # of the length mismatch cost
_SHARED_WORD_WEIGHT = 1.5
_NO_OVERLAP_PENALTY = 3.0  # for joining a sentence that shares no word with the other side
# Only cells this close to the diagonal are evaluated, which keeps the time linear.
_BAND_RADIUS = 32
_MASK_BITS = 64


class Beads(NamedTuple):
    """Bead `i` has the source tokens `source[i]:source[i + 1]`, and likewise in the target."""

    offsets: np.ndarray  # row `r` has the beads `offsets[r]:offsets[r + 1]`
    source: np.ndarray
    target: np.ndarray


def align_sentences(
    source: Tokens, target: Tokens, candidate_stems: list[np.ndarray], length_ratio: float
) -> Beads:
    """Align the sentences of each row.

    Args:
        candidate_stems: Arrays with a target-language stem, or 0, for each source token.
        length_ratio: The expected ratio of target characters to source characters.
    """
    sides = []
    for tokens in (source, target):
        bounds = split_sentences(tokens).offsets
        sizes = np.append(0, np.cumsum(ragged.segment_sum(tokens.char_lengths, bounds)))
        sides.append((split_sentences(tokens).row_offsets, bounds, sizes))
    (source_rows, source_bounds, _), (target_rows, target_bounds, _) = sides
    counts, target_counts = np.diff(source_rows), np.diff(target_rows)
    ratio = math.sqrt(length_ratio)

    # A row with at most one sentence on each side, or none on one side, is a single bead.
    is_single_bead = (counts * target_counts <= 1).astype(np.int64)
    bead_counts = is_single_bead.copy()
    buffer_offsets = ragged.lengths_to_offsets(np.where(is_single_bead, 1, counts + target_counts))
    bead_starts = np.zeros((2, buffer_offsets[-1]), np.int64)
    bead_starts[:, buffer_offsets[1:] - 1] = source_rows[:-1], target_rows[:-1]
    rows = np.flatnonzero(is_single_bead == 0)
    if len(rows):
        # The number of target positions evaluated for each source position.
        band_widths = np.minimum(
            target_counts + 1, 2 * (_BAND_RADIUS + target_counts // np.maximum(counts, 1)) + 1
        )
        cell_count = int(((counts + 1) * band_widths)[rows].max())
        keys = np.where(target.kinds == scanner.PUNCTUATION, 0, target.stems)
        _align_rows(
            rows, band_widths, *sides[0], *sides[1], ratio, np.stack([source.stems, *candidate_stems]), keys,
            np.zeros(64 << int(source.lengths[rows].max()).bit_length(), np.uint64),
            np.zeros((target_counts[rows].max(), _MASK_BITS)), np.empty(cell_count),
            np.empty(cell_count, np.int64), buffer_offsets, bead_starts, bead_counts,
        )  # fmt: skip
    beads, offsets = ragged.concatenate_ranges(buffer_offsets[1:] - bead_counts, buffer_offsets[1:])
    return Beads(
        offsets,
        np.append(source_bounds[bead_starts[0, beads]], len(source.starts)),
        np.append(target_bounds[bead_starts[1, beads]], len(target.starts)),
    )


@jit
def _align_rows(
    rows: np.ndarray,
    band_widths: np.ndarray,
    source_rows: np.ndarray,
    source_bounds: np.ndarray,
    source_sizes: np.ndarray,
    target_rows: np.ndarray,
    target_bounds: np.ndarray,
    target_sizes: np.ndarray,
    ratio: float,
    candidate_stems: np.ndarray,
    keys: np.ndarray,
    masks: np.ndarray,
    shared: np.ndarray,
    costs: np.ndarray,
    moves: np.ndarray,
    buffer_offsets: np.ndarray,
    bead_starts: np.ndarray,
    bead_counts: np.ndarray,
) -> None:
    for row in rows:
        source_start, target_start = source_rows[row], target_rows[row]
        n, m = source_rows[row + 1] - source_start, target_rows[row + 1] - target_start
        source = source_bounds[source_start : source_start + n + 1]
        target = target_bounds[target_start : target_start + m + 1]
        _score_shared_words(source, target, candidate_stems, keys, masks, shared)
        width = band_widths[row]
        for i in range(n + 1):
            low = _get_band_start(i, n, m, width)
            for j in range(low, low + width):
                best, move = 0.0 if i + j == 0 else math.inf, 0
                for shape in range(len(_SHAPES)):
                    a, b = i - _SHAPES[shape, 0], j - _SHAPES[shape, 1]
                    if a < 0 or b < 0:
                        continue
                    column = b - _get_band_start(a, n, m, width)
                    if not 0 <= column < width:
                        continue
                    cost = costs[a * width + column] + _SHAPES[shape, 2]
                    left = (source_sizes[source_start + i] - source_sizes[source_start + a]) * ratio
                    right = (target_sizes[target_start + j] - target_sizes[target_start + b]) / ratio
                    if a < i and b < j:
                        variance = _VARIANCE_PER_CHAR * (left + right) + _MIN_VARIANCE
                        cost += _LENGTH_WEIGHT * math.log1p((left - right) ** 2 / variance)
                        for x in range(a, i):
                            for y in range(b, j):
                                evidence = shared[y, x % _MASK_BITS]
                                cost -= evidence
                                if (i - a == 1) != (j - b == 1) and evidence < _SHARED_WORD_WEIGHT / 2:
                                    size = min(
                                        source_sizes[source_start + x + 1] - source_sizes[source_start + x],
                                        target_sizes[target_start + y + 1] - target_sizes[target_start + y],
                                    )
                                    cost += min(size / 10, _NO_OVERLAP_PENALTY)
                    if cost < best:
                        best, move = cost, shape
                costs[i * width + j - low], moves[i * width + j - low] = best, move
        i, j = n, m
        while i + j:
            move = moves[i * width + j - _get_band_start(i, n, m, width)]
            i, j = i - _SHAPES[move, 0], j - _SHAPES[move, 1]
            bead_counts[row] += 1
            bead_starts[0, buffer_offsets[row + 1] - bead_counts[row]] = source_start + i
            bead_starts[1, buffer_offsets[row + 1] - bead_counts[row]] = target_start + j


@jit
def _get_band_start(i: int, n: int, m: int, width: int) -> int:
    return max(0, min(i * m // n - width // 2, m + 1 - width))


@jit
def _score_shared_words(
    source: np.ndarray,
    target: np.ndarray,
    stems: np.ndarray,
    keys: np.ndarray,
    masks: np.ndarray,
    shared: np.ndarray,
) -> None:
    """Set `shared[j, i % 64]` to the lexical evidence for source sentence i and target sentence j.

    Each target word divides its weight among the source sentences that contain a candidate for it.
    """
    # The table size depends only on this row, so hash collisions do not depend on the batch.
    size = 64
    while size < 64 * (source[-1] - source[0]):
        size *= 2
    slot_mask, sentences = np.uint64(size - 1), min(len(source) - 1, _MASK_BITS)
    for i in range(len(source) - 1):
        for token in range(source[i], source[i + 1]):
            for candidate in range(len(stems)):
                masks[stems[candidate, token] & slot_mask] |= np.uint64(1) << np.uint64(i % _MASK_BITS)
    masks[0] = 0
    for j in range(len(target) - 1):
        for bit in range(sentences):
            shared[j, bit] = 0
        for token in range(target[j], target[j + 1]):
            mask, match_count = masks[keys[token] & slot_mask], 0
            if mask:
                for bit in range(sentences):
                    match_count += mask >> np.uint64(bit) & np.uint64(1) > 0
                for bit in range(sentences):
                    if mask >> np.uint64(bit) & np.uint64(1):
                        shared[j, bit] += _SHARED_WORD_WEIGHT / match_count**2
    for token in range(source[0], source[-1]):
        for candidate in range(len(stems)):
            masks[stems[candidate, token] & slot_mask] = 0
