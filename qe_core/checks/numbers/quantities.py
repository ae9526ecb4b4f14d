"""What the terms around an amount make of it: a measure, a time of day, a year or a percentage."""

import re
from collections.abc import Hashable

from qe_core.checks.numbers.context import RowContext, TermMatch
from qe_core.checks.numbers.mention import NumberMention, get_times
from qe_core.checks.numbers.units import PRIME, get_durations

_MINUTES = re.compile(r" ?([0-5]?\d)(?![\d.,]\d|\d)")
_MAX_PERIOD_GAP_CHARS = 6  # "sabah saat 5", "朝の5時"
_MAX_FRACTION_GAP_CHARS = 13  # "two years and a half"


def add_context(mention: NumberMention, amounts: set[float], context: RowContext) -> NumberMention:
    """Return `mention` with the unit and the other values that its neighboring terms give it."""
    previous, following = context.get_previous(mention.start), context.get_next(mention.end, True)
    units = set(following.term.units) if following else set()
    if following and (following.start > mention.end or (previous and PRIME in previous.term.units)):
        units.discard(PRIME)  # an ordinary quotation mark
    start, end = (
        mention.start,
        following.end + following.suffix_length if following and units else mention.end,
    )
    if previous and (leading := {unit for unit in previous.term.units if unit.isupper() or unit == "level"}):
        units, start = units | leading, previous.start
    for amount in amounts:
        mention.values.update(
            get_durations(amount, units, context.lexicon.settings.get("inclusive_days", False))
        )
        if previous and previous.term.era_offset:
            mention.values.add(amount + previous.term.era_offset)
        if following and amount < 100 and following.term.roles & {"percent", "discount"}:
            percent = amount * 10 if amount < 10 else amount
            mention.values.update(
                {percent, 100 - percent} if "discount" in following.term.roles else {percent}
            )
        if amount < 1 and any(map(str.isupper, units)):
            mention.values.add(round(amount * 100, 4))  # cents
    return mention._replace(units=frozenset(units), unit_span=(start, end))


def is_hour_marker(match: TermMatch | None) -> bool:
    return match is not None and ("clock" in match.term.roles or "duration-hour" in match.term.units)


def parse_minutes(end: int, context: RowContext) -> tuple[int, int] | None:
    """Return the minutes and the end of a time whose hour ends at `end`, as in "3時30分" and "3 Uhr 30"."""
    marker = context.get_next(end)
    if not marker or "clock" not in marker.term.roles:
        return None
    if minutes := _MINUTES.match(context.text, marker.end):
        unit = context.get_next(minutes.end())
        if len(minutes[1]) == 2 or (unit and "duration-minute" in unit.term.units):
            return int(minutes[1]), minutes.end()
    return None


def find_period(start: int, end: int, context: RowContext) -> TermMatch | None:
    """Return the day period that qualifies the time at `start:end`, such as "pm" or "午後"."""
    following = context.get_next(end)
    while following and not following.term.hours and _continues_time(following):
        following = context.get_next(following.end + following.suffix_length)
    if following and following.term.hours:
        return following
    if context.lexicon.settings.get("period_first"):
        for position in range(start, max(0, start - _MAX_PERIOD_GAP_CHARS), -1):
            if (previous := context.get_previous(position)) and previous.term.hours:
                return previous
    return None


def _continues_time(match: TermMatch) -> bool:
    return is_hour_marker(match) or "duration-minute" in match.term.units or "half" in match.term.roles


def get_period_times(hour: int, minute: int, period: TermMatch | None) -> set[Hashable]:
    """Return the times that `hour` can mean in `period`, or on either clock if they contradict each other."""
    hours = period.term.hours & {hour % 12, hour % 12 + 12} if period and hour <= 12 else set()
    return {("time", each, minute) for each in hours} or get_times(hour, minute)


def find_fraction(start: int, end: int, context: RowContext) -> TermMatch | None:
    """Return a word for a half or a quarter that is near the number at `start:end`."""
    first, stop = max(0, start - _MAX_FRACTION_GAP_CHARS), end + _MAX_FRACTION_GAP_CHARS + 1
    if context.fractions:
        for position in (*range(start - 1, first - 1, -1), *range(end, stop)):
            if match := context.fractions.get(position):
                return match
    return None


def get_fraction_values(number: int, start: int, fraction: TermMatch, context: RowContext) -> set[Hashable]:
    """Return what `number` can mean together with `fraction`, as in "halb zehn" and "two and a half"."""
    if "half" not in fraction.term.roles:
        return get_times(number, 15) | get_times(number - 1 or 12, 45) | get_times(number - 1 or 12, 15)
    if fraction.start < start and context.lexicon.settings.get("half_to_hour"):
        return get_times(number - 1 or 12, 30)
    return get_times(number, 30) | {number + 0.5}
