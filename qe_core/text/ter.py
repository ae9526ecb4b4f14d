"""Translation edit rate (Snover et al. 2006): the edits that turn a hypothesis into its reference.

Finding the best shifts is NP-complete, so TER is defined by its search: take the shift that helps most
until none does. The limits and tie-breaks here are sacrebleu's, so the counts are the same. They also keep
time and memory linear in the length of a segment.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from qe_core.arrays import ragged
from qe_core.arrays.jit import jit
from qe_core.base.text_columns import cast_to_text
from qe_core.text.tokens import tokenize

# The edit operation on a hypothesis token. A token that is shifted and substituted counts as substituted.
KEPT, SUBSTITUTED, DELETED, SHIFTED = range(4)

MAX_SHIFT_LENGTH = 10
MAX_SHIFT_DISTANCE = 50
MAX_SHIFT_CANDIDATES = 1000
BEAM_WIDTH = 25
_UNREACHABLE = 1 << 29


@dataclass(frozen=True)
class Edits:
    # One entry for each pair.
    insertions: np.ndarray  # reference tokens that the hypothesis lacks
    deletions: np.ndarray  # hypothesis tokens that the reference lacks
    substitutions: np.ndarray
    shifts: np.ndarray  # phrases moved
    reference_lengths: np.ndarray
    # One entry for each hypothesis token.
    operations: np.ndarray  # KEPT, SUBSTITUTED, DELETED or SHIFTED
    reference_indices: np.ndarray  # the index of the aligned token in the flat references; -1 if deleted

    @property
    def total(self) -> np.ndarray:
        return self.insertions + self.deletions + self.substitutions + self.shifts

    @property
    def rate(self) -> np.ndarray:
        """Edits for each reference token, which may exceed 1. Any text against an empty reference is 1."""
        lengths = self.reference_lengths
        return np.where(lengths > 0, ragged.safe_divide(self.total, lengths), self.total > 0)


def compute_edits(
    hypotheses: np.ndarray, offsets: np.ndarray, references: np.ndarray, reference_offsets: np.ndarray
) -> Edits:
    """Compare each group of token hashes in `hypotheses` with the corresponding group of `references`.

    >>> mt, edited = tokenize(["a car red stops"]), tokenize(["A red car stopped"])
    >>> compute_edits(mt.hashes, mt.offsets, edited.hashes, edited.offsets).rate
    array([0.5])
    """
    operations, aligned = np.zeros(len(hypotheses), np.uint8), np.full(len(hypotheses), -1)
    shifts = np.zeros(len(offsets) - 1, np.int64)
    _compute_all_edits(hypotheses, offsets, references, reference_offsets, operations, aligned, shifts)
    lengths, deletions = np.diff(reference_offsets), ragged.segment_count(operations == DELETED, offsets)
    insertions = lengths - np.diff(offsets) + deletions
    substitutions = ragged.segment_count(operations == SUBSTITUTED, offsets)
    return Edits(insertions, deletions, substitutions, shifts, lengths, operations, aligned)


def compute_hter(targets: pa.ChunkedArray, post_edits: pa.ChunkedArray) -> np.ndarray:
    """Return each target's case-insensitive TER against its post-edit, clipped to 1; NaN without one."""
    mt, edited = (tokenize(cast_to_text(texts).fill_null("")) for texts in (targets, post_edits))
    rate = compute_edits(mt.hashes, mt.offsets, edited.hashes, edited.offsets).rate
    return np.where(edited.lengths > 0, np.minimum(rate, 1), np.nan)


@jit
def _compute_all_edits(
    hypotheses: np.ndarray,
    offsets: np.ndarray,
    references: np.ndarray,
    reference_offsets: np.ndarray,
    operations: np.ndarray,
    aligned: np.ndarray,
    shifts: np.ndarray,
) -> None:
    for pair in range(len(shifts)):
        first, size = offsets[pair], offsets[pair + 1] - offsets[pair]
        if size == 0:
            continue
        reference = references[reference_offsets[pair] : reference_offsets[pair + 1]]
        words, origins = hypotheses[first : first + size].copy(), np.arange(first, first + size)
        matches, anchors = np.empty(size, np.int64), np.empty(len(reference) + 1, np.int64)
        band = _make_band(size, len(reference))
        costs = np.full(band[size, 2] + band[size, 1] + 1, _UNREACHABLE, np.int32)
        for column in range(band[0, 1]):
            costs[band[0, 2] + column] = column
        trials = filled_row = 0
        while True:
            _fill_costs(words, reference, band, costs, filled_row, size)
            _backtrace(words, reference, band, costs, matches, anchors)
            low, middle, high, leftward, trials = _find_best_shift(
                words, reference, band, costs, matches, anchors, trials
            )
            if low == high:
                break
            for index in range(middle if leftward else low, high if leftward else middle):
                operations[origins[index]] = SHIFTED
            _swap_spans(words, low, middle, high)
            _swap_spans(origins.view(np.uint64), low, middle, high)
            shifts[pair] += 1
            filled_row = low
        for index in range(size):
            if matches[index] < 0:
                operations[origins[index]] = DELETED
            else:
                aligned[origins[index]] = reference_offsets[pair] + matches[index]
                if words[index] != reference[matches[index]]:
                    operations[origins[index]] = SUBSTITUTED


@jit
def _make_band(rows: int, columns: int) -> np.ndarray:
    """Return each edit matrix row's first column, end column and storage offset of column 0.

    Only cells near the diagonal are stored, with one unreachable cell between rows.
    """
    band, slope = np.empty((rows + 1, 3), np.int64), columns / rows
    radius = int(np.ceil(slope / 2 + BEAM_WIDTH)) if slope > 2 * BEAM_WIDTH else BEAM_WIDTH
    stored = 1
    for row in range(rows + 1):
        first = max(int(row * slope) - radius, 0)
        end = min(int(max(row, 1) * slope) + radius, columns + 1)
        band[row, 0], band[row, 1], band[row, 2] = first, end, stored - first
        stored += end - first + 1
    return band


@jit
def _fill_costs(
    words: np.ndarray,
    reference: np.ndarray,
    band: np.ndarray,
    costs: np.ndarray,
    filled_row: int,
    last_row: int,
) -> None:
    """Fill the Levenshtein matrix from row `filled_row + 1` to `last_row`."""
    for row in range(filled_row + 1, last_row + 1):
        first, end, current, above = band[row, 0], band[row, 1], band[row, 2], band[row - 1, 2]
        word, cost, overlap_end = words[row - 1], _UNREACHABLE, min(end, band[row - 1, 1] + 1)
        if first == 0:
            cost = costs[current] = row
            first = 1
        for column in range(first, overlap_end):
            corner = costs[np.uint64(above + column - 1)] + (word != reference[np.uint64(column - 1)])
            cost = min(cost + 1, min(corner, costs[np.uint64(above + column)] + 1))
            costs[np.uint64(current + column)] = cost
        for column in range(overlap_end, end):
            cost += 1
            costs[current + column] = cost


@jit
def _backtrace(
    words: np.ndarray,
    reference: np.ndarray,
    band: np.ndarray,
    costs: np.ndarray,
    matches: np.ndarray,
    anchors: np.ndarray,
) -> None:
    """Backtrace the cheapest path.

    Sets `matches[i]` to the reference index of word i, or -1, and `anchors[n]` to the number of words
    aligned with the first n reference tokens.
    """
    row, column = len(words), len(reference)
    anchors[0] = 0
    while row > 0 or column > 0:
        paired = dropped = False
        if row > 0:
            cost, end, above = costs[band[row, 2] + column], band[row - 1, 1], band[row - 1, 2] + column
            if 0 < column <= end:
                paired = cost == costs[above - 1] + (words[row - 1] != reference[column - 1])
            dropped = not paired and column < end and cost == costs[above] + 1
        if paired or dropped:
            matches[row - 1] = column - 1 if paired else -1
        if not dropped:
            anchors[column] = row
            column -= 1
        row -= paired or dropped


@jit
def _find_best_shift(
    words: np.ndarray,
    reference: np.ndarray,
    band: np.ndarray,
    costs: np.ndarray,
    matches: np.ndarray,
    anchors: np.ndarray,
    trials: int,
) -> tuple[int, int, int, bool, int]:
    """Return the adjacent spans to swap (empty if no shift helps), the direction and the trial count."""
    size, scratch = len(words), costs.copy()
    best, choice = (0, MAX_SHIFT_LENGTH + 1, 0, 0), (0, 0, 0, False)
    for start in range(size):
        for goal in range(
            max(start - MAX_SHIFT_DISTANCE, 0), min(start + MAX_SHIFT_DISTANCE + 1, len(reference))
        ):
            misplaced = unmatched = False
            for length in range(1, min(MAX_SHIFT_LENGTH, size - start, len(reference) - goal) + 1):
                word, token = start + length - 1, goal + length - 1
                if words[word] != reference[token] or start < anchors[goal + 1] <= word + 1:
                    break
                aligned_word = anchors[token + 1] - 1
                misplaced |= matches[word] < 0 or reference[matches[word]] != words[word]
                unmatched |= (
                    aligned_word < 0
                    or matches[aligned_word] != token
                    or words[aligned_word] != reference[token]
                )
                if not (misplaced and unmatched):
                    continue
                for gap in range(goal, token + 2):
                    destination = anchors[gap]
                    if gap > goal and destination == anchors[gap - 1]:
                        continue
                    trials += 1
                    if trials >= MAX_SHIFT_CANDIDATES:
                        return 0, 0, 0, False, trials
                    if destination < start:
                        low, middle, high = destination, start, word + 1
                    else:
                        # A destination inside the phrase is an index into the text without the phrase.
                        low, middle = start, word + 1
                        high = destination if destination > middle else min(destination + length, size)
                    gain = _compute_gain(words, reference, band, costs, scratch, low, middle, high)
                    if (gain, length, -start, -destination) > best:
                        best, choice = (
                            (gain, length, -start, -destination),
                            (low, middle, high, destination < start),
                        )
    return choice[0], choice[1], choice[2], choice[3], trials


@jit
def _compute_gain(
    words: np.ndarray,
    reference: np.ndarray,
    band: np.ndarray,
    costs: np.ndarray,
    scratch: np.ndarray,
    low: int,
    middle: int,
    high: int,
) -> int:
    """Return the number of edits that a swap saves. Rows before `low` keep their costs."""
    for cell in range(band[low, 2] + band[low, 0], band[low, 2] + band[low, 1]):
        scratch[cell] = costs[cell]
    _swap_spans(words, low, middle, high)
    _fill_costs(words, reference, band, scratch, low, len(words))
    _swap_spans(words, low, low + high - middle, high)
    return costs[-2] - scratch[-2]


@jit
def _swap_spans(values: np.ndarray, low: int, middle: int, high: int) -> None:
    """Swap `values[low:middle]` and `values[middle:high]` with three reversals."""
    for first, end in ((low, middle), (middle, high), (low, high)):
        for step in range((end - first) // 2):
            values[first + step], values[end - 1 - step] = values[end - 1 - step], values[first + step]
