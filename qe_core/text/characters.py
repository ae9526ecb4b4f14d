"""Text as arrays of code points, with lookup tables of character classes.

Indices into these arrays equal Python string indices, so spans need no conversion.
"""

import re
import unicodedata
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qe_core.arrays import ragged

# Markup is masked in place, so an index into the masked text is also an index into the post.
FILLER = "\u2060"  # zero width: letters on both sides of it form one word
BREAK = "\u2029"  # ends a paragraph or another block
OBJECT = "\ufffc"  # replaces a protected span, such as code

# The order matters: classes up to MARK continue a word.
LOWER, UPPER, DIGIT, MARK, IGNORED, SPACE, NEWLINE, PUNCTUATION, PICTOGRAPH, UNSPACED, PLACEHOLDER = range(11)

_TABLE_SIZE = 0x20001  # the last entry serves every later code point, nearly all of them ideographs
_BY_CATEGORY = {
    "Lu": UPPER,
    "Lt": UPPER,
    "Nd": DIGIT,
    "Cf": IGNORED,
    "Cc": SPACE,
    "Zl": NEWLINE,
    "Zp": NEWLINE,
}
_BY_MAJOR_CATEGORY = {"L": LOWER, "M": MARK, "Z": SPACE}
_PICTOGRAPH_RANGES = ((0x231A, 0x23FF), (0x2600, 0x27BF), (0x2B00, 0x2BFF), (0x1F000, 0x1FAFF))
# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han.
_UNSPACED_RANGES = ((0x0E00, 0x109F), (0x1780, 0x17FF), (0x3005, 0x30FF), (0x3400, 0x9FFF), (0xF900, 0xFAFF),
             (0xFF66, 0xFF9F), (0x20000, 0x20000))  # fmt: skip
_PLAIN_PUNCTUATION = {"'": "’‘ʼ´‚", '"': "“”„«»", "-": "‐‑–—−"}
_DECOMPOSED = re.compile("[^\u0300-\u036f][\u0300-\u036f]{1,3}")


class CharacterTables(NamedTuple):
    classes: np.ndarray
    lower: np.ndarray  # lower case, with ASCII quotes and dashes; 0 for zero-width characters
    unaccented: np.ndarray  # `lower` without accents
    phonetic: np.ndarray  # `unaccented` with similar-sounding letters merged


@cache
def get_character_tables() -> CharacterTables:
    all_chars = to_string(np.arange(_TABLE_SIZE, dtype=np.uint32))
    categories = pa.array(list(map(unicodedata.category, all_chars))).dictionary_encode()
    category_classes = [
        _BY_CATEGORY.get(name, _BY_MAJOR_CATEGORY.get(name[0], PUNCTUATION))
        for name in categories.dictionary.to_pylist()
    ]
    classes = np.array(category_classes, np.uint8)[categories.indices.to_numpy()]
    for first, last in _PICTOGRAPH_RANGES:
        classes[first : last + 1] = PICTOGRAPH
    for first, last in _UNSPACED_RANGES:
        block = classes[first : last + 1]
        block[block == LOWER] = UNSPACED
    classes[[ord("\n"), ord("\f"), 0x85]] = NEWLINE
    classes[0x200B] = SPACE
    classes[0xFE00:0xFE10] = IGNORED
    classes[ord(OBJECT)] = PLACEHOLDER

    lower = np.arange(_TABLE_SIZE, dtype=np.uint32)
    for point in np.flatnonzero(classes == UPPER):
        lower[point] = ord(all_chars[point].lower()[0])
    for plain, variants in _PLAIN_PUNCTUATION.items():
        lower[to_code_points(variants)] = ord(plain)
        classes[to_code_points(variants)] = PUNCTUATION
    lower[classes == IGNORED] = 0

    unaccented = lower.copy()
    for point in (*range(0xC0, 0x500), *range(0x1E00, 0x2000)):
        unaccented[point] = ord(unicodedata.normalize("NFD", chr(lower[point]))[0])
    phonetic = unaccented.copy()
    for letter, similar_letters in {"c": "kzq", "i": "yj", "\0": "h", "s": "ß"}.items():
        phonetic[np.isin(unaccented, to_code_points(similar_letters))] = ord(letter)
    return CharacterTables(classes, lower, unaccented, phonetic)


def lookup_code_points(table: np.ndarray, chars: np.ndarray) -> np.ndarray:
    return table.take(chars, mode="clip")


def map_code_points(table: np.ndarray, chars: np.ndarray) -> np.ndarray:
    """Map code points through `table`, leaving those beyond its end unchanged."""
    mapped = lookup_code_points(table, chars)
    if len(chars) and chars.max() >= _TABLE_SIZE:
        np.copyto(mapped, chars, where=chars >= _TABLE_SIZE)
    return mapped


def to_code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32).copy()


def to_string(points: np.ndarray) -> str:
    return str(np.ascontiguousarray(points).data, "utf-32-le", "surrogatepass")


def column_to_code_points(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Return the code points of a string column without nulls, and each row's offsets into them."""
    texts = texts.cast(pa.large_string())
    if len(texts) == 0:
        return np.zeros(0, np.uint32), np.zeros(1, np.int64)
    _, offset_buffer, data = texts.buffers()
    first, last = np.frombuffer(offset_buffer, np.int64)[[texts.offset, texts.offset + len(texts)]]
    points = to_code_points(str(memoryview(data)[first:last], "utf-8"))
    if (points - np.uint32(0x300) < 0x70).any():
        points = to_code_points(
            "".join(_DECOMPOSED.sub(_compose_accents, text) for text in texts.to_pylist())
        )
    return points, ragged.lengths_to_offsets(pc.utf8_length(texts).to_numpy())


def _compose_accents(match: re.Match[str]) -> str:
    """Compose a letter and its combining marks (NFC), padded with `FILLER` to the original length."""
    composed = unicodedata.normalize("NFC", match[0])
    return composed.ljust(len(match[0]), FILLER) if len(composed) <= len(match[0]) else match[0]
