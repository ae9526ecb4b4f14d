"""Rule-based sentence splitting. A false boundary costs little, because alignment merges sentences."""

import sys
from dataclasses import dataclass
from functools import cache

import numpy as np

from qe_core.arrays import ragged
from qe_core.arrays.jit import jit
from qe_core.base.memoization import cached_on
from qe_core.text import characters, scanner
from qe_core.text.tokens import Tokens, hash_words

_ABBREVIATIONS = (
    "mr mrs ms dr prof st vs approx ca cf e.g i.e inc jr sr mt gen gov sen rep fig vol pp "
    "mme mlle mm env av ex p.ex bzw z.b d.h u.a ggf evtl inkl nr vgl "
    "sog hr fr mio mrd sra srta dra ud uds ej pág"
)
_DOT, _CJK_PUNCTUATION_START = ord("."), 0x3000
_BREAK = ord(characters.BREAK)
# Bit flags for the roles of punctuation. A quotation mark both closes and opens.
_STOP, _CLOSE, _OPEN = 1, 2, 4
_PUNCTUATION_BY_ROLE = {_STOP: ".!?…。！？؟।", _CLOSE: "\"')]」』）", _OPEN: "¿¡\"'([「『（-"}


@dataclass(frozen=True)
class Sentences:
    offsets: np.ndarray  # sentence `i` is tokens `offsets[i]:offsets[i + 1]`
    row_indices: np.ndarray  # the row of each sentence
    row_offsets: np.ndarray  # row `i` has sentences `row_offsets[i]:row_offsets[i + 1]`

    def count(self, mask: np.ndarray) -> np.ndarray:
        return ragged.segment_count(mask, self.offsets)


@cached_on("tokens")
def split_sentences(tokens: Tokens) -> Sentences:
    starts = np.flatnonzero(mark_sentence_starts(tokens))
    offsets = np.searchsorted(starts, tokens.offsets)
    return Sentences(np.append(starts, len(tokens.starts)), ragged.get_parent_indices(offsets), offsets)


@cached_on("tokens")
def mark_sentence_starts(tokens: Tokens) -> np.ndarray:
    """Mark the first token of each sentence."""
    is_start, roles = np.zeros(len(tokens.starts), bool), _build_role_table()
    columns = tokens.lower, tokens.classes, tokens.starts, tokens.ends, tokens.kinds, tokens.offsets
    _mark_starts(*columns, tokens.hashes, _hash_abbreviations(), roles, is_start)
    return is_start


@cache
def _build_role_table() -> np.ndarray:
    roles = np.zeros(sys.maxunicode + 1, np.uint8)
    for role, chars in _PUNCTUATION_BY_ROLE.items():
        roles[characters.to_code_points(chars)] |= role
    return roles


@cache
def _hash_abbreviations() -> np.ndarray:
    return hash_words(_ABBREVIATIONS.split())


@jit
def _mark_starts(
    lower: np.ndarray,
    classes: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    kinds: np.ndarray,
    offsets: np.ndarray,
    hashes: np.ndarray,
    abbreviations: np.ndarray,
    roles: np.ndarray,
    is_start: np.ndarray,
) -> None:
    for group in range(len(offsets) - 1):
        first, stop = offsets[group], offsets[group + 1]
        has_word = after_stop = False
        for token in range(first, stop):
            kind, begins = kinds[token], token == first
            role = roles[lower[starts[token]]] if kind == scanner.PUNCTUATION else 0
            is_dot = role and lower[starts[token]] == _DOT and ends[token] - starts[token] == 1
            if is_dot and token > first and starts[token] == ends[token - 1]:
                # An initial, or a number that may be an ordinal or a list item.
                length, previous_kind = ends[token - 1] - starts[token - 1], kinds[token - 1]
                if previous_kind <= scanner.NUMBER and length <= 1 + (previous_kind == scanner.NUMBER):
                    role = 0
                for abbreviation in abbreviations:
                    role *= abbreviation != hashes[token - 1]
            if has_word:
                newlines = 0
                for index in range(ends[token - 1], starts[token]):
                    newlines += (classes[index] == characters.NEWLINE) + (lower[index] == _BREAK)
                spaced = starts[token] > ends[token - 1] or lower[starts[token - 1]] >= _CJK_PUNCTUATION_START
                opens = role & _OPEN and token + 1 < stop and starts[token + 1] <= ends[token] + 1
                # A single newline before a lower-case letter is a wrapped line.
                if newlines > 1 or (newlines and (after_stop or classes[starts[token]] != characters.LOWER)):
                    begins = True
                elif after_stop and spaced and kind != scanner.EMOJI:
                    touches_next = opens and (starts[token + 1] == ends[token] or not role & _CLOSE)
                    begins = kind != scanner.PUNCTUATION or touches_next
            if begins:
                is_start[token] = True
                has_word = after_stop = False
            if kind == scanner.PUNCTUATION:
                after_stop = role & _STOP > 0 or (after_stop and role & _CLOSE > 0)
            elif kind != scanner.EMOJI:
                has_word, after_stop = has_word or kind == scanner.WORD, False
