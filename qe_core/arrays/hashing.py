"""64-bit hashes of words and n-grams, so that lookups need no Python strings.

Models store these hashes: changing `hash_spans` or `combine_hashes` changes the model format.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from qe_core.arrays import ragged
from qe_core.arrays.jit import jit

_SEED = np.uint64(0xCBF29CE484222325)
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_SHIFT = np.uint64(32)


def hash_spans(chars: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Hash each span `chars[start:end]` of code points, skipping zeros."""
    hashes = np.empty(len(starts), np.uint64)
    _hash_spans(chars, starts, ends, hashes)
    return hashes


def combine_hashes(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the order-dependent hash of each pair of hashes."""
    mixed = first * _MULTIPLIER
    return (mixed ^ (mixed >> _SHIFT)) + second


class UniqueHashes(NamedTuple):
    values: np.ndarray  # ascending
    counts: np.ndarray
    example_indices: np.ndarray  # the input index of one occurrence of each value
    inverse_indices: np.ndarray  # the index in `values` of each input hash


def count_unique(hashes: np.ndarray) -> UniqueHashes:
    """Like `np.unique`, but sorts only the distinct hashes."""
    encoded = pa.array(hashes).dictionary_encode()
    values = encoded.dictionary.to_numpy()
    order = np.argsort(values)
    inverse, examples = np.argsort(order)[encoded.indices.to_numpy()], np.empty(len(values), np.int64)
    examples[inverse] = np.arange(len(inverse))
    return UniqueHashes(values[order], np.bincount(inverse, minlength=len(values)), examples, inverse)


def mark_duplicates(hashes: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Mark each hash that occurs earlier in its group."""
    return find_in_groups(hashes, offsets, hashes, offsets) != np.arange(len(hashes))


def find_in_groups(
    hashes: np.ndarray, offsets: np.ndarray, others: np.ndarray, other_offsets: np.ndarray
) -> np.ndarray:
    """Return each hash's first index in the corresponding group of `others`, or -1."""
    max_length = int(np.diff(other_offsets).max(initial=0))
    indices = np.empty(len(hashes), np.int64)
    _find_in_groups(
        hashes, offsets, others, other_offsets, np.full(8 << max_length.bit_length(), -1), indices
    )
    return indices


def compare_group_sets(
    hashes: np.ndarray, offsets: np.ndarray, others: np.ndarray, other_offsets: np.ndarray
) -> np.ndarray:
    """Mark the groups whose set of hashes differs from that of the corresponding group of `others`."""
    missing = ragged.segment_count(find_in_groups(hashes, offsets, others, other_offsets) < 0, offsets)
    return (
        missing
        + ragged.segment_count(find_in_groups(others, other_offsets, hashes, offsets) < 0, other_offsets)
        > 0
    )


class HashIndex:
    """An open-addressing table for vectorized lookups in a fixed set of hashes."""

    def __init__(self, keys: np.ndarray) -> None:
        self.keys = np.array(keys, np.uint64)
        # The load factor is at most 1/4, because most lookups miss and a miss ends at an empty slot.
        self._slots = np.full(1 << (4 * len(keys) + 1).bit_length(), -1, np.int32)
        _probe_slots(self.keys, self._slots, self.keys, np.empty(len(keys), np.int32), True)

    def __len__(self) -> int:
        return len(self.keys)

    def find(self, hashes: np.ndarray) -> np.ndarray:
        """Return each hash's index in `keys`, or -1."""
        indices = np.empty(len(hashes), np.int32)
        _probe_slots(self.keys, self._slots, np.ascontiguousarray(hashes), indices, False)
        return indices


@jit
def _hash_spans(chars: np.ndarray, starts: np.ndarray, ends: np.ndarray, hashes: np.ndarray) -> None:
    for span in range(len(starts)):
        state = _SEED
        for index in range(np.uint64(starts[span]), np.uint64(ends[span])):
            if chars[index]:
                state = (state ^ np.uint64(chars[index])) * _MULTIPLIER
                state ^= state >> _SHIFT
        hashes[span] = state


@jit
def _probe_slots(
    keys: np.ndarray, slots: np.ndarray, hashes: np.ndarray, indices: np.ndarray, insert: bool
) -> None:
    slot_mask = np.uint64(len(slots) - 1)
    for index in range(len(hashes)):
        slot = hashes[index] & slot_mask
        while slots[slot] >= 0 and keys[slots[slot]] != hashes[index]:
            slot = (slot + np.uint64(1)) & slot_mask
        if insert and slots[slot] < 0:
            slots[slot] = index
        indices[index] = slots[slot]


@jit
def _find_in_groups(
    hashes: np.ndarray,
    offsets: np.ndarray,
    others: np.ndarray,
    other_offsets: np.ndarray,
    slots: np.ndarray,
    indices: np.ndarray,
) -> None:
    """A slot that points before the current group counts as empty, so the table is never cleared."""
    slot_mask, one = np.uint64(len(slots) - 1), np.uint64(1)
    for group in range(len(offsets) - 1):
        first = other_offsets[group]
        for index in range(first, other_offsets[group + 1]):
            slot = others[index] & slot_mask
            while slots[slot] >= first and others[slots[slot]] != others[index]:
                slot = (slot + one) & slot_mask
            if slots[slot] < first:
                slots[slot] = index
        for index in range(offsets[group], offsets[group + 1]):
            slot = hashes[index] & slot_mask
            while slots[slot] >= first and others[slots[slot]] != hashes[index]:
                slot = (slot + one) & slot_mask
            indices[index] = slots[slot] if slots[slot] >= first else -1
