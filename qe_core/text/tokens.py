"""Tokenization of a text column into flat arrays, for both training and scoring."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import pyarrow as pa

from qe_core.arrays import ragged
from qe_core.arrays.hashing import combine_hashes, hash_spans, mark_duplicates
from qe_core.arrays.jit import jit
from qe_core.text import characters, scanner

STEM_LENGTH = 5


@dataclass(frozen=True)
class Tokens:
    """Tokens in groups: rows, sentences or segments. Group `i` is tokens `offsets[i]:offsets[i + 1]`.

    >>> tokenize(["It's on https://example.org/a, v1.2 :)"]).join_tokens()
    ["it 's on https://example.org/a , v1.2 :)"]
    """

    # One entry for each character of the batch.
    chars: np.ndarray
    lower: np.ndarray
    classes: np.ndarray
    # One entry for each token. Positions index `chars`.
    starts: np.ndarray
    ends: np.ndarray
    kinds: np.ndarray  # scanner.WORD, scanner.NUMBER, ...
    hashes: np.ndarray  # of the lower-cased token
    stems: np.ndarray  # hash of a word's first letters without accents; other tokens count whole
    # One entry for each group.
    offsets: np.ndarray
    row_starts: np.ndarray  # where the group's row starts in `chars`
    # Derived results, such as vocabulary ids. They are valid for this grouping only.
    cache: dict = field(default_factory=dict, repr=False, compare=False)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def lengths(self) -> np.ndarray:
        """Tokens in each group."""
        return ragged.offsets_to_lengths(self.offsets)

    @cached_property
    def char_lengths(self) -> np.ndarray:
        """Characters in each token."""
        return self.ends - self.starts

    @cached_property
    def group_indices(self) -> np.ndarray:
        """The group of each token."""
        return ragged.get_parent_indices(self.offsets)

    @cached_property
    def relative_positions(self) -> np.ndarray:
        """The position of each token within its group, from 0 to 1."""
        return (np.arange(len(self.starts)) - self.offsets[self.group_indices] + 0.5) / self.lengths[
            self.group_indices
        ]

    @cached_property
    def char_trigrams(self) -> tuple[np.ndarray, np.ndarray]:
        """Hashes of each word's phonetic character trigrams, and each token's offsets into them."""
        trigrams, bounds = (
            np.empty(int(self.char_lengths.sum()), np.uint64),
            np.zeros(len(self.starts) + 1, np.int64),
        )
        _hash_trigrams(
            self.lower,
            characters.get_character_tables().phonetic,
            self.starts,
            self.ends,
            self.kinds,
            trigrams,
            bounds,
        )
        return trigrams[: bounds[-1]], bounds

    def count(self, mask: np.ndarray) -> np.ndarray:
        """Count the true values of `mask` in each group."""
        return ragged.segment_count(mask, self.offsets)

    def sum(self, values: np.ndarray) -> np.ndarray:
        return ragged.segment_sum(values, self.offsets)

    def mean(self, values: np.ndarray) -> np.ndarray:
        return ragged.segment_mean(values, self.offsets)

    def hash_ngrams(self, order: int) -> tuple[np.ndarray, np.ndarray]:
        """The hashes of every group's n-grams, and their offsets."""
        if order == 1:
            return self.hashes, self.offsets
        if ("ngrams", order) not in self.cache:
            size = len(self.hashes)
            hashes, inside = self.hashes, np.ones(size, bool)
            for step in range(1, order):
                hashes = combine_hashes(hashes[:-1], self.hashes[step:])
                inside[self.offsets[1:][self.lengths >= step] - step] = False
            offsets = ragged.lengths_to_offsets(np.maximum(self.lengths - order + 1, 0))
            self.cache["ngrams", order] = hashes[inside[: len(hashes)]], offsets
        return self.cache["ngrams", order]

    def get_token_text(self, token: int) -> str:
        """Return one token in its original case."""
        text = characters.to_string(self.chars[self.starts[token] : self.ends[token]])
        return text.replace(characters.FILLER, "")

    def get_group_texts(self) -> list[str]:
        """Return each group's text in its original case, with markup masked."""
        return [
            characters.to_string(self.chars[self.starts[first] : self.ends[stop - 1]]) if first < stop else ""
            for first, stop in pairwise(self.offsets)
        ]

    def mark_distinct(self) -> np.ndarray:
        """Mark the first occurrence of each distinct token in each group."""
        return ~mark_duplicates(self.hashes, self.offsets)

    def get_span(self, group: int, first: int, last: int) -> tuple[int, int]:
        """Return the character span in the original row of the tokens `first` to `last`, inclusive."""
        row_start = self.row_starts[group]
        return int(self.starts[first] - row_start), int(self.ends[last] - row_start)

    def join_tokens(self, backward: bool = False, cased: bool = False) -> list[str]:
        """Join each group's tokens with spaces: reversed if `backward`, in lower case unless `cased`."""
        joined = np.empty(int(self.char_lengths.sum()) + len(self.starts) + len(self), np.uint32)
        chars = np.where(self.lower == 0, self.lower, self.chars) if cased else self.lower
        size = _join_tokens(chars, self.starts, self.ends, self.offsets, backward, joined)
        return characters.to_string(joined[:size]).split("\n")[:-1]

    def get_words(self, tokens: np.ndarray) -> list[str]:
        """Return the lower-case text of the tokens at these indices."""
        return self._select_tokens(
            tokens, np.arange(len(tokens) + 1), self.row_starts[self.group_indices[tokens]]
        ).join_tokens()

    def regroup(self, offsets: np.ndarray, parents: np.ndarray) -> Tokens:
        """Split the groups at `offsets`. `parents` gives the current group of each new group."""
        return replace(self, offsets=offsets, row_starts=self.row_starts[parents], cache={})

    def take(self, groups: np.ndarray) -> Tokens:
        tokens, offsets = ragged.concatenate_ranges(self.offsets[groups], self.offsets[groups + 1])
        return self._select_tokens(tokens, offsets, self.row_starts[groups])

    def _select_tokens(self, tokens: np.ndarray, offsets: np.ndarray, row_starts: np.ndarray) -> Tokens:
        columns = (self.starts, self.ends, self.kinds, self.hashes, self.stems)
        starts, ends, kinds, hashes, stems = (column[tokens] for column in columns)
        return Tokens(
            self.chars, self.lower, self.classes, starts, ends, kinds, hashes, stems, offsets, row_starts
        )


def tokenize(texts: pa.Array | pa.ChunkedArray | list[str]) -> Tokens:
    """Return one group of tokens for each text. `texts` must have no nulls."""
    if isinstance(texts, list):
        texts = pa.array(texts, pa.large_string())
    elif isinstance(texts, pa.ChunkedArray):
        texts = texts.cast(pa.large_string()).combine_chunks()
    chars, rows = characters.column_to_code_points(texts)
    chars = np.concatenate([chars, np.full(scanner.LOOK_AHEAD, ord(" "), np.uint32)])
    tables = characters.get_character_tables()
    lower, classes = (
        characters.map_code_points(tables.lower, chars),
        characters.lookup_code_points(tables.classes, chars),
    )

    starts, ends = np.empty(len(chars), np.int64), np.empty(len(chars), np.int64)
    kinds, offsets = np.empty(len(chars), np.uint8), np.zeros(len(rows), np.int64)
    scanner.scan_tokens(chars, lower, classes, rows, starts, ends, kinds, offsets)
    count = offsets[-1]
    starts, ends, kinds = starts[:count].copy(), ends[:count].copy(), kinds[:count].copy()

    stem_ends = np.empty_like(ends)
    _find_stem_ends(lower, starts, ends, kinds, stem_ends)
    stems = hash_spans(characters.map_code_points(tables.unaccented, chars), starts, stem_ends)
    hashes = hash_spans(lower, starts, ends)
    return Tokens(chars, lower, classes, starts, ends, kinds, hashes, stems, offsets, rows[:-1])


def hash_words(words: Iterable[str]) -> np.ndarray:
    """Hash each word as a single token, for comparison with `Tokens.hashes`."""
    chars, offsets = characters.column_to_code_points(pa.array(list(words), pa.large_string()))
    return hash_spans(
        characters.map_code_points(characters.get_character_tables().lower, chars), offsets[:-1], offsets[1:]
    )


@jit
def _find_stem_ends(
    lower: np.ndarray, starts: np.ndarray, ends: np.ndarray, kinds: np.ndarray, stem_ends: np.ndarray
) -> None:
    for token in range(len(starts)):
        end = ends[token]
        if kinds[token] == scanner.WORD and end - starts[token] > STEM_LENGTH:
            end, letters = starts[token], 0
            while letters < STEM_LENGTH and end < ends[token]:
                letters += lower[end] != 0
                end += 1
        stem_ends[token] = end


@jit
def _hash_trigrams(
    lower: np.ndarray,
    phonetic: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    kinds: np.ndarray,
    trigrams: np.ndarray,
    bounds: np.ndarray,
) -> None:
    size = 0
    for token in range(len(starts)):
        if kinds[token] == scanner.WORD and ends[token] - starts[token] > 3:
            first = second = 0
            for index in range(starts[token], ends[token]):
                third = int(phonetic[min(lower[index], len(phonetic) - 1)])
                if third and third != second:
                    trigrams[size] = (first * 40503 + second) * 2654435761 + third * 97
                    size += first > 0
                    first, second = second, third
        bounds[token + 1] = size


@jit
def _join_tokens(
    chars: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    offsets: np.ndarray,
    backward: bool,
    joined: np.ndarray,
) -> int:
    size = 0
    for group in range(len(offsets) - 1):
        first, stop = offsets[group], offsets[group + 1]
        for step in range(stop - first):
            token = stop - 1 - step if backward else first + step
            for index in range(np.uint64(starts[token]), np.uint64(ends[token])):
                joined[np.uint64(size)] = chars[index]
                size += chars[index] != 0
            joined[size] = 32
            size += 1
        size -= stop > first
        joined[size] = 10
        size += 1
    return size
