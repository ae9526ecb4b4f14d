"""Numbers written in words, and words that can stand for a number."""

import re
from collections.abc import Hashable, Iterator

from qe_core.checks.numbers import quantities
from qe_core.checks.numbers.context import RowContext, TermMatch
from qe_core.checks.numbers.mention import NumberMention, get_times
from qe_core.checks.numbers.units import get_durations

_ROMAN = re.compile(r"([IVX](?<![a-zA-Z\d].)[IVX]*+)(?:e|ème|th)?(?![a-zA-Z])")
_ROMAN_UNITS = ("", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX")
_ROMAN_VALUES = {"X" * (value // 10) + _ROMAN_UNITS[value % 10]: value for value in range(1, 40)}
_CONJUNCTIONS = ("", "and", "et", "y", "e", "und", "en", "och", "و")
_MAX_WORDS = 20  # in one number
_MIN_SCALE_CHARS = 3  # a shorter ASCII scale, such as "k", counts only after a numeral
_FRACTION_VALUES: dict[str, set[Hashable]] = {"half": {0.5, 1.5, 50}, "quarter": {0.25, 15, 25, 45, 75}}


def parse_number_words(context: RowContext) -> list[NumberMention]:
    """Return the spelled-out numbers. Only plain cardinals have values; the rest have alternatives."""
    mentions = [_parse_run(run, context) for run in _group_runs(context)]
    for match in context.matches:
        implied = set(match.term.implied_values)
        if match.term.units and not _follows_number(match, context):
            implied |= get_durations(1, match.term.units)  # "an hour"
            if "duration-hour" in match.term.units:
                implied |= get_times(1, 0)  # Russian "в час"
        if match.term.implied_values and (unit := context.get_next(match.end + match.suffix_length)):
            numbers = [value for value in match.term.implied_values if isinstance(value, int)]
            implied.update(*(get_durations(number, unit.term.units) for number in numbers))
        if match.start in context.fractions:
            implied |= _parse_fraction(match)
        if implied:
            mentions.append(NumberMention(match.start, match.end, set(), implied, is_required=False))
    for roman in _ROMAN.finditer(context.text):
        if roman[1] in _ROMAN_VALUES:
            mentions.append(NumberMention(*roman.span(), set(), {_ROMAN_VALUES[roman[1]]}, is_required=False))
    if (pattern := context.lexicon.settings.get("dual")) and (dual := re.search(pattern, context.text)):
        mentions.append(NumberMention(*dual.span(), set(), {2}, is_required=False))
    return mentions


def _follows_number(match: TermMatch, context: RowContext) -> bool:
    previous = context.get_previous(match.start)
    is_after_digit = context.text[max(0, match.start - 2) : match.start].rstrip(" -")[-1:].isdigit()
    return is_after_digit or (previous is not None and (previous.term.cardinal or 0) > 1)


def _parse_fraction(match: TermMatch) -> set[Hashable]:
    values = set().union(*(_FRACTION_VALUES.get(role, ()) for role in match.term.roles))
    if "half" in match.term.roles:
        values |= {("seconds", 1800), ("months", 6), ("seconds", 5400), ("months", 18)}
    return values


def _group_runs(context: RowContext) -> Iterator[list[TermMatch]]:
    """Group the adjacent number words."""
    run: list[TermMatch] = []
    for match in context.matches:
        term, written = match.term, context.text[match.start : match.end]
        is_scale = term.scale and (len(written) >= _MIN_SCALE_CHARS or not written.isascii())
        if term.cardinal is None and not is_scale and (written[0].isdigit() or not _get_ordinals(match)):
            continue
        if (
            len(written) == 1
            and match.suffix_length
            and not run
            and match.end not in context.matches_by_start
        ):
            continue  # the first syllable of another Korean word
        gap = context.text[run[-1].end : match.start].strip(" -") if run else ""
        if run and (gap not in _CONJUNCTIONS or len(run) == _MAX_WORDS):
            yield run
            run = []
        run.append(match)
    if run:
        yield run


def _get_ordinals(match: TermMatch) -> list[int]:
    return [] if match.term.calendar else [v for v in match.term.implied_values if isinstance(v, int)]


def _parse_run(run: list[TermMatch], context: RowContext) -> NumberMention:
    start, end = run[0].start, run[-1].end
    total = current = 0
    # The run may be several numbers, so each word and each prefix of the run is an alternative.
    alternatives: set[Hashable] = set()
    for match in run:
        scale = match.term.scale
        if not scale:
            value = min(_get_ordinals(match)) if match.term.cardinal is None else match.term.cardinal
            alternatives.add(value)
            current += value
        elif scale == 100 and current < 100:
            current = max(current, 1) * scale
        else:
            total, current = apply_scale(total, current, scale), 0
        alternatives.add(total + current)
    number = total + current
    if len(run) == 4 == end - start:  # a year digit by digit: 二〇一八
        alternatives.add(sum((match.term.cardinal or 0) * 10**power for power, match in enumerate(run[::-1])))
    is_exact = not run[-1].suffix_length and all(m.term.cardinal is not None or m.term.scale for m in run)
    # "One" is also an article in most languages.
    is_cardinal = is_exact and number > 1 and any(match.term.cardinal for match in run)
    if run[0].term.scale and quantities.find_fraction(start, start, context):  # "half a million"
        alternatives |= {number * 0.5, number * 1.5, number * 0.25}
    elif 1 <= number <= 24:
        period = quantities.find_period(start, end, context)
        if fraction := quantities.find_fraction(start, end, context):
            alternatives |= quantities.get_fraction_values(number, start, fraction, context)
            is_cardinal = False
        else:
            alternatives |= quantities.get_period_times(number, 0, period) if period else get_times(number, 0)
    mention = quantities.add_context(NumberMention(start, end, {number}, alternatives), {number}, context)
    alternatives |= mention.values
    return mention._replace(values=mention.values if is_cardinal else set(), is_required=False)


def apply_scale[Number: (int, float)](total: Number, current: Number, scale: int) -> Number:
    """Return the sum so far after a scale word, which multiplies `current` and the smaller part of `total`.

    >>> apply_scale(apply_scale(100_000_000, 2, 1000), 500, 10_000)  # 1億2千500万
    125000000
    """
    smaller = total % scale
    return total - smaller + ((smaller + current) or 1) * scale
