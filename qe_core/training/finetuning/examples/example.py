"""A training example: two sequences of words, each word with an error label."""

import math
import re
from dataclasses import dataclass
from typing import NamedTuple

from qe_core.base.languages import UNKNOWN_LANGUAGE
from qe_core.resources.neural.cross_encoder.tokenizer import SubwordTokenizer

UNKNOWN = math.nan
SYNTHETIC_GROUP = "synthetic"
UNSPACED_LANGUAGES = frozenset({"ja", "th", "zh"})
# `\w` omits the combining marks of Latin, Hebrew, Arabic and the Indic scripts.
_LETTER = r"[\w\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff\u200c]"
_WORD = re.compile(rf"({_LETTER}+(?:['’]{_LETTER}+)?|\S)(\s*)")


class Word(NamedTuple):
    text: str
    space: str = " "  # the whitespace that follows
    label: float = 0.0  # the probability that the word is in an error span, or UNKNOWN


@dataclass
class Example:
    """`major`, `severity` and `meaning` are the targets of `SENTENCE_OUTPUTS`; each may be UNKNOWN."""

    source: list[Word]
    target: list[Word]
    group: str = SYNTHETIC_GROUP  # examples of one group share a label scale
    major: float = UNKNOWN
    severity: float = UNKNOWN
    meaning: float = UNKNOWN
    kind: str | None = None
    weight: float = 1.0  # the expected number of times that an epoch samples the example
    languages: tuple[str, str] = (UNKNOWN_LANGUAGE, UNKNOWN_LANGUAGE)


def split_words(text: str, language: str, tokenizer: SubwordTokenizer) -> list[Word]:
    """Split `text` into words and punctuation marks, or into subwords if `language` has no spaces."""
    if language not in UNSPACED_LANGUAGES:
        return [Word(word, space) for word, space in _WORD.findall(text)]
    return [
        Word(word, " " * text[end : end + 1].isspace())
        for start, end in tokenizer.encode(text).offsets
        if (word := text[start:end].strip())
    ]


def join_words(words: list[Word]) -> str:
    return "".join([word.text + word.space for word in words])


def set_labels(words: list[Word], label: float) -> list[Word]:
    return [Word(word.text, word.space, label) for word in words]


def concatenate_words(first: list[Word], second: list[Word], language: str) -> list[Word]:
    if not first:
        return list(second)
    return [*first[:-1], first[-1]._replace(space="" if language in ("ja", "zh") else " "), *second]


def copy_case(text: str, original: str) -> str:
    return text[:1].upper() + text[1:] if original[:1].isupper() else text
