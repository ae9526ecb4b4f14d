"""The word lists of each supported language, one TOML file a language. README.md describes the lists.

Entries are separated by whitespace and match in any case. In an entry, `_` joins the words of a phrase,
`*` at either end stands for any letters, and `…` for up to 40 characters of the same sentence.
"""

import re
import tomllib
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import regex

from qe_core.arrays.hashing import HashIndex
from qe_core.base.languages import SUPPORTED_LANGUAGES, UNKNOWN_LANGUAGE, get_base_language
from qe_core.base.memoization import cached_on
from qe_core.text import characters
from qe_core.text.tokens import Tokens, hash_words

_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]")
_OPERATORS = {"_": r"\s", "*": r"\w*", "…": r"[^.!?。\n]{0,40}?", "'": "['’]"}


def is_supported(language: str) -> bool:
    return get_base_language(language) in SUPPORTED_LANGUAGES


def get_entries(language: str) -> dict[str, Any]:
    """Return the contents of the file for `language`, or an empty dict if it has none."""
    return _load_file(get_base_language(language)) if is_supported(language) else {}


@lru_cache(maxsize=1024)
def get_words(language: str, name: str) -> tuple[str, ...]:
    return tuple(get_entries(language).get(name, "").split())


@cached_on("tokens")
def match_word_list(tokens: Tokens, language: str, name: str) -> np.ndarray:
    """Mark the tokens at which an entry of the list `name` of `language` starts."""
    spaced_words = get_entries(language).get(name, "")
    if _has_only_single_tokens(spaced_words):
        return match_words(tokens, spaced_words)
    text, mask = characters.to_string(tokens.lower), np.zeros(len(tokens.starts), bool)
    # Rows are adjacent in the batch's text, so each is searched as a separate string.
    pattern, starts = compile_phrases((language,), name), []
    for row in np.flatnonzero(tokens.lengths).tolist():
        start, end = tokens.starts[tokens.offsets[row]], tokens.ends[tokens.offsets[row + 1] - 1]
        starts += [start + match.start() for match in pattern.finditer(text[start:end])]
    mask[np.searchsorted(tokens.starts, starts, "right") - 1] = True
    return mask


def match_words(tokens: Tokens, spaced_words: str) -> np.ndarray:
    """Mark the tokens that equal one of `spaced_words`, ignoring case."""
    return _build_index(spaced_words).find(tokens.hashes) >= 0


def make_pattern(languages: tuple[str, ...], *names: str) -> str:
    """Return a pattern for the `regex` module that matches any entry of the lists `names` of `languages`."""
    # Indexed by whether a word boundary must precede the entry.
    alternatives: tuple[list[str], list[str]] = [], []
    for entry in _collect_entries(languages, names):
        is_spaced = not _UNSPACED.search(entry)
        separator = "" if is_spaced else r"\s?"  # some engines return Chinese and Japanese in tokens
        body = separator.join(_OPERATORS.get(char) or regex.escape(char) for char in entry.lstrip("*"))
        ends_word = is_spaced and regex.match(r"\w", entry[-1])
        alternatives[is_spaced and entry[0].isalpha()].append(body + r"\b" * bool(ends_word))
    anywhere, at_word_start = ("|".join(group) or "(?!)" for group in alternatives)
    return rf"(?:\b(?:{at_word_start})|{anywhere})"


@lru_cache(maxsize=1024)
def compile_phrases(languages: tuple[str, ...], *names: str) -> regex.Pattern[str]:
    return regex.compile(make_pattern(languages, *names), regex.IGNORECASE)


@lru_cache(maxsize=1024)
def make_prefilter(languages: tuple[str, ...], *names: str) -> str:
    """Return an RE2 pattern that matches wherever `make_pattern` does: each entry's longest literal part."""
    parts = (max(re.split("[*…]", entry), key=len) for entry in _collect_entries(languages, names))
    literals = (re.escape(part).replace("_", r"[\s\pZ]").replace("'", "['’]") for part in parts)
    return f"(?i:{'|'.join(dict.fromkeys(literals))})"


def _collect_entries(languages: tuple[str, ...], names: tuple[str, ...]) -> list[str]:
    """Return the distinct entries, longest first. An unknown language stands for all supported ones."""
    languages = SUPPORTED_LANGUAGES if UNKNOWN_LANGUAGE in languages else languages
    entries = (entry for language in languages for name in names for entry in get_words(language, name))
    return sorted(dict.fromkeys(entries), key=len, reverse=True)


@cache
def _has_only_single_tokens(spaced_words: str) -> bool:
    return not regex.search(rf"[_*…]|{_UNSPACED.pattern}\S", spaced_words)


@cache
def _load_file(language: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(f"{language}.toml").read_text("utf-8"))


@cache
def _build_index(spaced_words: str) -> HashIndex:
    return HashIndex(hash_words(dict.fromkeys(spaced_words.split())))
