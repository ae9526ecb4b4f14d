"""Longest-match search for a fixed set of phrases, in scripts with or without spaces."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from qe_core.arrays.jit import jit
from qe_core.text import characters, scanner
from qe_core.text.characters import DIGIT, IGNORED, MARK, UNSPACED
from qe_core.text.tokens import Tokens

# Spelling variants that do not distinguish phrases: separators, alef with hamza, and Cyrillic yo.
_VARIANTS = {" ": "-\u00a0\u202f\u2009", "ا": "أإآ", "е": "ё", "ं": "ँ"}
# Marks that writers often omit: Arabic vowel signs and the Devanagari nukta.
_OPTIONAL_MARKS = "".join(map(chr, range(0x64B, 0x653))) + "\u093c"
MAX_SUFFIX_LENGTH = 30
_FIRST_HANGUL = 0xAC00
_UNKNOWN, _SKIPPED = 0, 1  # reserved symbols of the trie's alphabet


class PhraseMatches(NamedTuple):
    """Non-overlapping matches in text order. `starts` and `ends` index `Tokens.chars`."""

    starts: np.ndarray
    ends: np.ndarray  # before any suffix
    phrase_indices: np.ndarray
    suffix_lengths: np.ndarray  # letters between the match and the end of its word
    offsets: np.ndarray  # row `i` has the matches `offsets[i]:offsets[i + 1]`


def normalize_phrases(phrases: Sequence[str]) -> list[str]:
    """Return the phrases in the form that `PhraseIndex` requires: lower case, without spelling variants."""
    chars, _ = characters.column_to_code_points(pa.array(["\n".join(phrases)]))
    text = characters.to_string(characters.map_code_points(characters.get_character_tables().lower, chars))
    table = {ord(variant): plain for plain, variants in _VARIANTS.items() for variant in variants}
    return text.translate(table | dict.fromkeys(map(ord, "\0" + _OPTIONAL_MARKS))).split("\n")


class PhraseIndex:
    """A trie of phrases. A match starts at a token, after a digit, or directly after another match.

    >>> from qe_core.text.tokens import tokenize
    >>> PhraseIndex(["day", "万"], [1, 0]).find(tokenize(["2days, today, 3万"])).starts.tolist()
    [1, 15]
    """

    def __init__(self, phrases: Sequence[str], max_suffix_lengths: Sequence[int]) -> None:
        """Index normalized `phrases`. Each may be followed by its `max_suffix_lengths` letters."""
        alphabet = {char: symbol for symbol, char in enumerate(sorted(set("".join(phrases))), _SKIPPED + 1)}
        self._symbols = np.full(len(characters.get_character_tables().lower), _UNKNOWN, np.uint16)
        self._symbols[characters.to_code_points("\0" + _OPTIONAL_MARKS)] = _SKIPPED
        for char, symbol in alphabet.items():
            self._symbols.put(characters.to_code_points(char + _VARIANTS.get(char, "")), symbol, mode="clip")
        prefixes = dict.fromkeys(phrase[:end] for phrase in phrases for end in range(1, len(phrase) + 1))
        nodes = {prefix: node for node, prefix in enumerate(("", *prefixes))}
        self._children = np.zeros((len(nodes), len(alphabet) + 2), np.int32)
        parents, symbols = [nodes[each[:-1]] for each in prefixes], [alphabet[each[-1]] for each in prefixes]
        self._children[parents, symbols] = np.arange(1, len(nodes))
        self._phrase_indices = np.full(len(nodes), -1, np.int32)
        self._phrase_indices[[nodes[phrase] for phrase in phrases]] = np.arange(len(phrases))
        self._max_suffix_lengths = np.array(max_suffix_lengths, np.int64)

    def find(self, tokens: Tokens) -> PhraseMatches:
        """Search the text of `tokens`, except links, paths, mentions and code."""
        matches, offsets = np.empty((len(tokens.chars), 4), np.int32), np.zeros(len(tokens) + 1, np.int64)
        columns = tokens.lower, tokens.classes, tokens.starts, tokens.ends, tokens.kinds, tokens.offsets
        trie = self._symbols, self._children, self._phrase_indices, self._max_suffix_lengths
        _find_phrases(*columns, *trie, matches, offsets)
        starts, ends, phrase_indices, suffix_lengths = matches[: offsets[-1]].T.copy()
        return PhraseMatches(starts, ends, phrase_indices, suffix_lengths, offsets)


@jit
def _find_phrases(
    lower: np.ndarray,
    classes: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    kinds: np.ndarray,
    token_offsets: np.ndarray,
    symbols: np.ndarray,
    children: np.ndarray,
    phrase_indices: np.ndarray,
    max_suffix_lengths: np.ndarray,
    matches: np.ndarray,
    offsets: np.ndarray,
) -> None:
    count, match_end = 0, -1
    for row in range(len(offsets) - 1):
        for token in range(token_offsets[row], token_offsets[row + 1]):
            stop, kind = ends[token_offsets[row + 1] - 1], kinds[token]
            for start in range(max(starts[token], match_end), ends[token]):
                if start < match_end:
                    continue
                if start != starts[token] and start != match_end:
                    if kind == scanner.WORD:
                        break
                    if classes[start] != UNSPACED and (
                        classes[start - 1] != DIGIT or classes[start] == DIGIT
                    ):
                        continue
                # The tokenizer leaves unspaced text that follows an address inside the address's token.
                if kind >= scanner.LINK and classes[start] != UNSPACED:
                    continue
                node, index = 0, start
                while index < stop:
                    symbol = symbols[min(lower[index], len(symbols) - 1)]
                    if symbol != _SKIPPED:
                        node = children[node, symbol]
                    if node == 0:
                        break
                    index += 1
                    phrase = phrase_indices[node]
                    if phrase >= 0:
                        suffix_length = _measure_suffix(lower, classes, index, stop)
                        if suffix_length <= max_suffix_lengths[phrase]:
                            matches[count, 0], matches[count, 1] = start, index
                            matches[count, 2], matches[count, 3] = phrase, suffix_length
                            match_end = index
                if match_end > start:
                    count += 1
        offsets[row + 1] = count


@jit
def _measure_suffix(lower: np.ndarray, classes: np.ndarray, start: int, stop: int) -> int:
    """Count the letters from `start` to the end of the word, or exceed the limit inside a numeral."""
    if start < stop and classes[start - 1] == DIGIT == classes[start]:
        return MAX_SUFFIX_LENGTH + 1
    end = start
    # A Korean particle after a Latin symbol, as in "15MB의", is a separate word.
    if classes[start - 1] <= IGNORED and not (lower[start - 1] < 0x80 and lower[start] >= _FIRST_HANGUL):
        while (
            end < min(stop, start + MAX_SUFFIX_LENGTH + 1) and classes[end] <= MARK and classes[end] != DIGIT
        ):
            end += 1
    return end - start
