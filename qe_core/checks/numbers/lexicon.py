"""Each language's number words, units and calendar names, from CLDR and `supplement.toml`."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qe_core.base.languages import get_base_language
from qe_core.checks.numbers.units import CURRENCIES, MEASUREMENT_UNITS
from qe_core.text.phrases import MAX_SUFFIX_LENGTH, PhraseIndex, normalize_phrases

if TYPE_CHECKING:
    from babel import Locale

# The hours that a day period can include. They are wider than CLDR's, because usage varies.
_PERIOD_HOURS = {
    "am": range(12),
    "pm": range(12, 24),
    "morning": range(13),
    "afternoon": range(11, 21),
    "evening": (*range(15, 24), 0),
    "night": (*range(18, 24), *range(7)),
}
_FIXED_TIMES = {"midnight": {0, 12, 24, ("time", 0, 0)}, "noon": {12, ("time", 12, 0)}}
_SPELLED_NUMBERS = (*range(101), *range(200, 1000, 100))
_PLURAL_SAMPLES = (1, 2, 5, 11, 100, 1.5)  # one number of each CLDR plural category
_MIN_INFLECTED_CHARS = 4  # a shorter phrase with a suffix is usually another word
_FINAL_VOWELS = tuple("aeiouyáéěíýůàаеиіоуыьюяїй")
_NUMERAL = re.compile(r"[\d\u200e\u200f]+(?:[.,٫]\d+)?")
_CASELESS_SYLLABLES = re.compile("[\u3000-\ud7ff]")  # Han, kana and Hangul
_UNAMBIGUOUS_WEEKDAY = re.compile("[\u3000-\ud7ff]{2}| \\d")  # 周二, 火曜 and Thứ 3, but not "Sat" or "mar"


@dataclass(slots=True)
class Term:
    """Everything that one phrase can mean."""

    cardinal: int | None = None
    scale: int = 0
    implied_values: set[Hashable] = field(default_factory=set)  # can confirm a number, but not contradict one
    units: set[str] = field(default_factory=set)  # CLDR unit names and currency codes
    hours: set[int] = field(default_factory=set)  # of a day period
    calendar: tuple[str, int] | None = None  # ("month", 1 to 12), ("weekday", 0 to 6), ("hour", 0 or 12)
    year_quarter: int = 0
    era_offset: int = 0
    roles: set[str] = field(default_factory=set)  # "clock", "half", "quarter", "percent" or "discount"


@dataclass(frozen=True, eq=False)
class Lexicon:
    language: str  # without region or script
    index: PhraseIndex
    terms: list[Term]  # parallel to the phrases of `index`
    decimal_marks: str  # the marks that can be decimal in an ambiguous numeral such as 1,500
    is_complete: bool  # whether a number that is written in words is likely to be recognized
    settings: dict[str, Any]  # the language's section of the supplement


@cache
def _load_supplement() -> dict[str, dict[str, Any]]:
    return tomllib.loads(Path(__file__).with_name("supplement.toml").read_text("utf-8"))


def load_lexicon(language: str) -> Lexicon:
    """Return the lexicon of `language`. One that CLDR lacks has only the international symbols."""
    return _build_lexicon(get_base_language(language))


@lru_cache(maxsize=64)
def _build_lexicon(language: str) -> Lexicon:
    from babel import Locale, localedata

    settings = _load_supplement().get(language, {}) if language != "all" else {}
    names = filter(localedata.exists, (language, *settings.get("locales", "").split()))
    locales = list(map(Locale.parse, names))
    entries = [entry for locale in locales for entry in (*_read_locale(locale), *_spell_numbers(str(locale)))]
    entries += (*_read_section(_load_supplement()["all"]), *_read_section(settings))
    terms = _merge_entries(entries, settings)
    index = PhraseIndex(list(terms), [_get_max_suffix(*item, settings) for item in terms.items()])
    marks = {locale.number_symbols["latn"]["decimal"] for locale in locales[:1]} or {".", ","}
    if language == "es":  # Latin America mostly uses the decimal point
        marks.add(".")
    is_complete = bool(settings) and not settings.get("is_partial")
    return Lexicon(language, index, list(terms.values()), "".join(sorted(marks)), is_complete, settings)


# A phrase, a field of `Term`, and its value.
type _Entry = tuple[str, str, Any]


def _merge_entries(entries: list[_Entry], settings: dict[str, Any]) -> dict[str, Term]:
    terms: dict[str, Term] = defaultdict(Term)
    excluded = {"", *settings.get("excluded", "").split()}
    phrases = normalize_phrases([phrase.strip().removesuffix(".") for phrase, _, _ in entries])
    prefixes = ("", *settings.get("prefixes", "").split())
    stems: list[_Entry] = []
    for phrase, (_, name, value) in zip(phrases, entries, strict=True):
        for prefix in prefixes if phrase not in excluded else ():
            _set_meaning(terms[prefix + phrase], name, value)
        if settings.get("stems") and len(phrase) > _MIN_INFLECTED_CHARS and phrase.endswith(_FINAL_VOWELS):
            stem = phrase[: -2 if phrase.endswith(("ий", "ій")) else -1]
            stems.append((stem, "implied_values", {value}) if name == "cardinal" else (stem, name, value))
    for stem, name, value in stems:
        _set_meaning(terms[stem], name, value)
    return terms


def _set_meaning(term: Term, name: str, value: Any) -> None:
    if isinstance(current := getattr(term, name), set):
        current.update(value)
    elif not current:
        setattr(term, name, value)


def _get_max_suffix(phrase: str, term: Term, settings: dict[str, Any]) -> int:
    is_number = term.cardinal is not None or term.implied_values or (term.scale and len(phrase) > 3)
    if settings.get("compounds") and len(phrase) > 2 and (is_number or term.calendar or "half" in term.roles):
        return MAX_SUFFIX_LENGTH
    is_long = len(phrase) >= _MIN_INFLECTED_CHARS - bool(is_number) * (settings.get("max_suffix", 0) > 1)
    return settings.get("max_suffix", 0) if is_long or _CASELESS_SYLLABLES.search(phrase) else 0


def _read_locale(locale: Locale) -> Iterator[_Entry]:
    for context in ("format", "stand-alone"):
        for month, name in locale.months[context]["wide"].items():
            yield name, "calendar", ("month", month)
            yield name, "implied_values", {month}
            yield locale.months[context]["abbreviated"][month], "implied_values", {month}
        for weekday, name in locale.days[context]["wide"].items():
            yield name, "calendar", ("weekday", weekday)
            yield name.removesuffix("-feira"), "calendar", ("weekday", weekday)  # colloquial Portuguese
            for short_name in (locale.days[context]["abbreviated"][weekday], name.removesuffix("日")):
                if _UNAMBIGUOUS_WEEKDAY.search(short_name):
                    yield short_name, "calendar", ("weekday", weekday)
    for quarter, name in locale.quarters["format"]["abbreviated"].items():
        if re.fullmatch(r"[^\W\d]\d", name):
            yield name, "year_quarter", quarter
    for context, width in product(("format", "stand-alone"), ("wide", "abbreviated")):
        for period, name in locale.day_periods[context][width].items():
            if period in _FIXED_TIMES:
                yield name, "implied_values", _FIXED_TIMES[period]
                yield name, "calendar", ("hour", 12 if period == "noon" else 0)
            elif context == "format" and (len(name) > 1 or _CASELESS_SYLLABLES.match(name)):
                yield name, "hours", _PERIOD_HOURS[period.rstrip("12")]
    for patterns in (each for width in locale.compact_decimal_formats.values() for each in width.values()):
        for magnitude, pattern in patterns.items():
            if (name := re.sub(r"[0']", "", pattern.pattern).strip()) and "0" in pattern.pattern:
                yield name, "scale", int(magnitude) // 10 ** (pattern.pattern.count("0") - 1)
    yield from _read_units(locale)


def _read_units(locale: Locale) -> Iterator[_Entry]:
    from babel.numbers import get_currency_name
    from babel.units import format_unit

    samples = {locale.plural_form(count): count for count in _PLURAL_SAMPLES}.values()
    for unit in MEASUREMENT_UNITS:
        for text in {
            format_unit(n, unit, width, None, locale) for n in samples for width in ("long", "short")
        }:
            name = _NUMERAL.split(text)[-1].strip()
            if unit not in text and (len(name.rstrip(".")) > 1 or _CASELESS_SYLLABLES.match(name)):
                yield name, "units", {unit}
    for code in CURRENCIES:
        names = {code, *(get_currency_name(code, count, locale) for count in (None, *samples))}
        # People omit the country from "US dollars", and CLDR does not say which word that is.
        words = {word for name in names for word in re.split(r"[\s-]", name) if len(word) > 2}
        yield from ((name, "units", {code}) for name in names | words)


def _spell_numbers(locale_name: str) -> Iterator[_Entry]:
    from unicode_rbnf import RbnfEngine

    with suppress(ValueError):  # CLDR has no spelling rules for the locale
        engine = RbnfEngine.for_language(locale_name)
        names = [name for name, rules in engine.rulesets.items() if not rules.is_private]
        names = [name for name in names if re.match("spellout-(?!.*(?:year|days|verbose|financial))", name)]
        for number in _SPELLED_NUMBERS:
            for name, text in engine.format_number(number, ruleset_names=names).text_by_ruleset.items():
                if _NUMERAL.search(text):
                    continue
                yield (text, "implied_values", {number}) if "ordinal" in name else (text, "cardinal", number)


def _read_section(section: dict[str, Any]) -> Iterator[_Entry]:
    groups: list[_Entry] = [
        *(
            (section.get(role, ""), "roles", {role})
            for role in ("clock", "half", "quarter", "percent", "discount")
        ),
        *((text, "implied_values", {int(key)}) for key, text in section.get("implied", {}).items()),
        *((section.get(name, ""), "implied_values", values) for name, values in _FIXED_TIMES.items()),
        *((text, "scale", int(key)) for key, text in section.get("scales", {}).items()),
        *((text, "era_offset", int(key)) for key, text in section.get("eras", {}).items()),
        *((text, "units", key.split()) for key, text in section.get("units", {}).items()),
        *((text, "hours", _PERIOD_HOURS[key]) for key, text in section.get("periods", {}).items()),
    ]
    for text, name, value in groups:
        yield from ((phrase.replace("_", " "), name, value) for phrase in text.split())
