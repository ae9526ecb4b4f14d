"""The scripts that a language is written in, from CLDR's likely subtags and Unicode's script property."""

from functools import cache, lru_cache

import numpy as np
import regex

from qe_core.base.languages import UNKNOWN_LANGUAGE, get_base_language
from qe_core.base.memoization import cached_on
from qe_core.text import characters
from qe_core.text.tokens import Tokens

LATIN, HAN, KANA = ("Latn",), ("Hani",), ("Hira", "Kana")
_COMPOSITE_SCRIPTS = {"Jpan": HAN + KANA, "Kore": ("Hang",), "Hans": HAN, "Hant": HAN}
# Languages with more than one script in common use. A locale must name one for it to be enforced.
_MULTISCRIPT_LANGUAGES = ("az", "bs", "cnr", "kk", "ks", "ku", "mn", "ms", "pa", "sd", "sr", "tt", "ug", "uz")


@lru_cache(maxsize=1024)
def get_script_code(language: str) -> str | None:
    """Return the ISO 15924 code that `language` names or implies, or None if it is not determined.

    >>> [get_script_code(language) for language in ("ru", "zh_TW", "sr_LATN", "sr", "xx")]
    ['Cyrl', 'Hant', 'Latn', None, None]
    """
    import langcodes
    from langcodes.data_dicts import LIKELY_SUBTAGS

    locale, base = langcodes.get(language), get_base_language(language)
    is_determined = base in LIKELY_SUBTAGS and base not in (UNKNOWN_LANGUAGE, *_MULTISCRIPT_LANGUAGES)
    return locale.script or (locale.maximize().script if is_determined else None)


@lru_cache(maxsize=1024)
def get_scripts(language: str) -> tuple[str, ...]:
    """Return the Unicode scripts of `language`, or () if they are not determined."""
    code = get_script_code(language)
    scripts = _COMPOSITE_SCRIPTS.get(code, (code,)) if code else ()
    return scripts if _build_table(scripts).any() else ()


@cached_on("tokens")
def mark_script(tokens: Tokens, scripts: tuple[str, ...]) -> np.ndarray:
    """Mark the tokens whose first or last character belongs to one of `scripts`."""
    return np.logical_or(*_match_ends(tokens, scripts))


@cached_on("tokens")
def mark_foreign_script(tokens: Tokens, scripts: tuple[str, ...], both_ends: bool = True) -> np.ndarray:
    """Mark the tokens of which both ends, or either end, are neither in `scripts` nor script-neutral."""
    first, last = _match_ends(tokens, (*scripts, "Zyyy", "Zinh"))
    return ~(first | last) if both_ends else ~(first & last)


def _match_ends(tokens: Tokens, scripts: tuple[str, ...]) -> list[np.ndarray]:
    ends = (tokens.starts, tokens.ends - 1)
    return [characters.lookup_code_points(_build_table(scripts), tokens.chars[indices]) for indices in ends]


@cache
def _build_table(scripts: tuple[str, ...]) -> np.ndarray:
    table = np.zeros(len(characters.get_character_tables().classes), bool)
    try:
        pattern = regex.compile("[" + "".join(rf"\p{{Script={script}}}" for script in scripts) + "]+")
    except regex.error:  # no script, or a code such as Latf that is not a Unicode script
        return table
    for match in pattern.finditer(characters.to_string(np.arange(len(table), dtype=np.uint32))):
        table[slice(*match.span())] = True
    return table


def is_encodable(text: str, encoding: str) -> bool:
    """Test `text` against a national character set, which distinguishes the variants of the Han script."""
    return text.encode(encoding, "ignore") == text.encode(encoding, "replace")
