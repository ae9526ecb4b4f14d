"""Array operations that find the rows whose numbers may differ, so that only those are parsed."""

import zlib
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from qe_core.arrays import ragged
from qe_core.arrays.hashing import combine_hashes, find_in_groups
from qe_core.arrays.jit import jit
from qe_core.checks.numbers.lexicon import Lexicon, load_lexicon
from qe_core.checks.numbers.units import CURRENCIES
from qe_core.data.posts import Side
from qe_core.text.characters import DIGIT, SPACE
from qe_core.text.phrases import PhraseMatches
from qe_core.text.scanner import LITERAL, NUMBER
from qe_core.text.tokens import tokenize

_MAX_TERM_GAP_CHARS = 4  # between a numeral and its unit: "5 de dólares"
_MAX_TERMS = 4  # around one numeral: "$5 million a year"
_DOT, _COMMA, _ZERO, _X = map(ord, ".,0x")
_MULTIPLIER = 1_000_003


class RowHashes(NamedTuple):
    """One side's numerals, and sums of hashes for each row."""

    numerals: np.ndarray
    qualifiers: np.ndarray  # for each numeral: 16 bits each for its unit, day period and scale, or 0
    offsets: np.ndarray
    numeral_sums: np.ndarray
    ordered_sums: np.ndarray
    cardinal_counts: np.ndarray
    cardinal_sums: np.ndarray
    calendar_sums: np.ndarray


def find_candidate_rows(source: RowHashes, target: RowHashes, rows_with_markup: np.ndarray) -> list[int]:
    has_same_numerals = source.numeral_sums == target.numeral_sums
    has_same_numbers = (
        source.numeral_sums + source.cardinal_sums == target.numeral_sums + target.cardinal_sums
    )
    differs = ~has_same_numbers & (~has_same_numerals | (source.cardinal_counts == target.cardinal_counts))
    differs[rows_with_markup] |= (source.ordered_sums != target.ordered_sums)[rows_with_markup]
    has_calendar_names = (source.calendar_sums != 0) & (target.calendar_sums != 0)
    differs |= has_calendar_names & (source.calendar_sums != target.calendar_sums)
    if source.qualifiers.any() and target.qualifiers.any():
        (numerals, qualified, offsets), (expected, expected_qualified, expected_offsets) = map(
            _select_qualified, (target, source)
        )
        is_changed = find_in_groups(numerals, offsets, expected, expected_offsets) >= 0
        is_changed &= find_in_groups(qualified, offsets, expected_qualified, expected_offsets) < 0
        differs |= ragged.segment_count(is_changed, offsets) > 0
    return np.flatnonzero(differs).tolist()


def _select_qualified(hashes: RowHashes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Hash each numeral with each qualifier's kind, and with its value. Also return the row offsets."""
    fields = hashes.qualifiers.view(np.uint16)
    indices = np.flatnonzero(fields)
    numerals = hashes.numerals[indices // 4] + (indices % 4).astype(np.uint64)
    return numerals, combine_hashes(numerals, fields[indices]), np.searchsorted(indices // 4, hashes.offsets)


def hash_rows(side: Side, matches: PhraseMatches) -> RowHashes:
    tokens, lexicon = side.tokens, load_lexicon(side.language)
    keys = _hash_terms(lexicon)[:, matches.phrase_indices]
    keys[1:3] *= matches.suffix_lengths == 0
    candidates = np.flatnonzero((tokens.kinds == NUMBER) | (tokens.kinds == LITERAL))
    # "Version 2,5" is not version 2.5, so the marks after that word are not converted.
    is_verbatim = (tokens.stems[candidates - 1] == _get_version_stem()) & (
        candidates > tokens.offsets[np.searchsorted(tokens.offsets, candidates, "right") - 1]
    )
    hashes, offsets = np.zeros((3, len(candidates)), np.uint64), np.zeros(len(tokens) + 1, np.int64)
    _hash_numerals(
        tokens.lower, tokens.classes, tokens.starts[candidates], tokens.ends[candidates],
        np.searchsorted(candidates, tokens.offsets), is_verbatim, ord(lexicon.decimal_marks[0]),
        matches.starts, matches.ends, matches.offsets, keys[0], hashes, offsets,
    )  # fmt: skip
    numerals, qualifiers, ranks = hashes[:, : offsets[-1]]
    numerals = _mix(numerals)
    numeral_sums = _sum_rows(np.stack([numerals, numerals * ranks]), offsets)
    return RowHashes(numerals, qualifiers, offsets, *numeral_sums, *_sum_rows(keys[1:], matches.offsets))


def _mix(values: np.ndarray) -> np.ndarray:
    mixed = combine_hashes(values, values)
    return combine_hashes(mixed, mixed)


def _sum_rows(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Sum each row's hashes modulo 2**64, which is exact and so independent of the other rows."""
    cumulative = np.zeros((len(values), values.shape[1] + 1), np.uint64)
    np.cumsum(values, axis=1, out=cumulative[:, 1:])
    at_offsets = cumulative.take(offsets, axis=1)
    return at_offsets[:, 1:] - at_offsets[:, :-1]


@lru_cache(maxsize=64)
def _hash_terms(lexicon: Lexicon) -> np.ndarray:
    """Return four keys for each term, or 0 where none applies: qualifier, is cardinal, cardinal, calendar."""
    meanings: list[object] = []
    numbers = []
    for term in lexicon.terms:
        # Terms whose first units are equal cannot conflict, as with "$" and "dollars".
        unit = next(filter(term.units.__contains__, CURRENCIES), None) or min(term.units, default="")
        meanings += unit, sorted(term.hours), term.scale, term.calendar
        numbers.append(max(term.cardinal or 0, term.scale if term.scale > 100 and not term.units else 0))
    # 14 bits, so that the sum of a numeral's qualifiers stays within each field.
    ids = [zlib.crc32(str(meaning).encode()) % 0x3FFF + 1 if meaning else 0 for meaning in meanings]
    fields = np.array(ids, np.uint16).reshape(-1, 4)
    calendar = _mix(fields[:, 3].astype(np.uint64))
    fields[:, 3] = 0
    qualifiers = fields.view(np.uint64).ravel()
    is_cardinal = np.array(numbers) > 1
    cardinals = _mix(np.array([int(f"1{number}") for number in numbers], np.uint64))
    return np.stack([qualifiers, is_cardinal.astype(np.uint64), cardinals * is_cardinal, calendar])


@cache
def _get_version_stem() -> np.uint64:
    return tokenize(["version"]).stems[0]


@jit
def _hash_numerals(
    lower: np.ndarray,
    classes: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    token_offsets: np.ndarray,
    is_verbatim: np.ndarray,
    decimal_mark: int,
    term_starts: np.ndarray,
    term_ends: np.ndarray,
    term_offsets: np.ndarray,
    term_keys: np.ndarray,
    hashes: np.ndarray,
    offsets: np.ndarray,
) -> None:
    """Set each numeral's hash, qualifier and rank. An integer's hash is a 1 followed by its digits."""
    count = 0
    for row in range(len(offsets) - 1):
        token, term, stop = token_offsets[row], term_offsets[row], token_offsets[row + 1]
        while token < stop:
            start, end, verbatim = starts[token], ends[token], is_verbatim[token]
            token += 1
            digit_count, digits_end, is_amount = 0, start, classes[start] == DIGIT and not verbatim
            for index in range(start, end):
                if classes[index] == DIGIT:
                    is_amount &= index == digits_end or (index == digits_end + 1 and lower[index - 1] < 64)
                    digit_count, digits_end = digit_count + 1, index + 1
            if digit_count == 0:
                continue
            if is_amount:
                # Join groups that spaces separate, and drop a suffix: 1 500 and 1500th are 1500.
                is_group = digits_end == end and end - start <= 3
                while is_group and token < stop and starts[token] == end + 1 == ends[token] - 3:
                    if (
                        classes[end] != SPACE
                        or not classes[end + 1] == classes[end + 2] == classes[end + 3] == DIGIT
                    ):
                        break
                    end = digits_end = ends[token]
                    token += 1
                end = digits_end
            value = 1
            for index in range(start, end):
                char = lower[index]
                if is_amount and char == decimal_mark:
                    char = _DOT
                elif is_amount and (classes[index] == SPACE or char in (_DOT, _COMMA)):
                    if index + 4 == end or (
                        index + 4 < end and classes[index + 4] != DIGIT == classes[index + 2]
                    ):
                        continue  # a thousands separator
                    char = _X
                value = value * 10 + char - _ZERO if 0 <= char - _ZERO <= 9 else value * _MULTIPLIER + char
            while term < term_offsets[row + 1] and term_ends[term] + _MAX_TERM_GAP_CHARS < start:
                term += 1
            qualifier = np.uint64(0)
            for following in range(term, min(term + _MAX_TERMS, term_offsets[row + 1])):
                if term_starts[following] > end + _MAX_TERM_GAP_CHARS:
                    break
                qualifier += term_keys[following]
                end = max(end, term_ends[following])
            # A leading zero excludes "pm", even if the other side names no period.
            hashes[0, count] = -value if qualifier and lower[start] == _ZERO else value
            hashes[1, count], hashes[2, count] = qualifier, count - offsets[row] + 1
            count += 1
        offsets[row + 1] = count
