"""Units and currencies: which conflict, and which conversions explain a different number."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator

from qe_core.checks.numbers.mention import NumberMention

CURRENCIES = ("USD", "CAD", "AUD", "EUR", "GBP", "JPY", "CNY", "TWD", "KRW", "INR", "RUB", "UAH", "PLN",
              "CZK", "SEK", "NOK", "DKK", "CHF", "TRY", "BRL", "MXN", "IDR", "VND", "AED", "SAR")  # fmt: skip
PRIME = "prime"  # a quotation mark, which may mean feet or inches
# The sizes of each imperial unit in the metric units that replace it.
_METRIC_FACTORS = {
    PRIME: (0.3048, 30.48, 2.54, 25.4),
    "length-mile": (1.609, 1609, 0.1609),
    "speed-mile-per-hour": (1.609,),
    "speed-knot": (1.852,),
    "length-yard": (0.9144,),
    "length-foot": (0.3048, 30.48),
    "length-inch": (2.54, 25.4),
    "mass-pound": (0.4536, 453.6),
    "mass-ounce": (28.35,),
    "mass-stone": (6.35,),
    "volume-gallon": (3.785, 4.546),
    "volume-pint": (0.5, 500),
    "volume-cup": (0.24, 240),
    "area-acre": (0.4047, 4047),
    "area-square-foot": (0.0929,),
    "area-square-mile": (2.59,),
}
_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86400, "week": 604800}
_MONTHS = {"month": 1, "quarter": 3, "year": 12, "decade": 120, "century": 1200}
_FAHRENHEIT = {"temperature-fahrenheit", "temperature-generic", "angle-degree"}
_LEVEL = "level"  # floors and school grades, which countries count from different starts
CONVERTIBLE_UNITS = {*_METRIC_FACTORS, *_FAHRENHEIT, _LEVEL}
MEASUREMENT_UNITS = (
    *(unit for unit in _METRIC_FACTORS if unit != PRIME),
    *_FAHRENHEIT,
    *(f"duration-{name}" for name in (*_SECONDS, *_MONTHS)),
    *(f"digital-{prefix}byte" for prefix in ("kilo", "mega", "giga", "tera")),
    *(f"frequency-{prefix}hertz" for prefix in ("", "kilo", "mega", "giga")),
    *(f"length-{prefix}meter" for prefix in ("", "kilo", "centi", "milli")),
    *(f"mass-{prefix}gram" for prefix in ("", "kilo", "milli")),
    "speed-kilometer-per-hour",
    "temperature-celsius",
    "concentr-percent",  # so that "pour cent" is not read as 100
)
# Converted values are rounded, and those with few significant digits more so.
_PRECISE_TOLERANCE, _ROUNDED_TOLERANCE, _DEGREES_TOLERANCE = 0.02, 0.18, 1.5
_NEVER_CONFLICT = {PRIME, _LEVEL, "temperature-generic", "angle-degree", "length-yard"}
_WEEKS_IN_DAYS = {8: 1, 15: 2}  # when both ends are counted, as in "quinze jours"


def get_durations(amount: float, units: Iterable[str], counts_inclusively: bool = False) -> set[Hashable]:
    """Return `amount` in base units, so that 24 months equals two years."""
    durations: set[Hashable] = set()
    for unit in units:
        name = unit.removeprefix("duration-")
        if name in _SECONDS:
            durations.add(("seconds", amount * _SECONDS[name]))
        elif name in _MONTHS:
            durations.add(("months", amount * _MONTHS[name]))
        if name == "week":
            durations.add(("weeks", amount))
        elif name == "day" and counts_inclusively and amount in _WEEKS_IN_DAYS:
            durations.add(("weeks", _WEEKS_IN_DAYS[int(amount)]))
    return durations


def find_changed_units(
    source: list[NumberMention], target: list[NumberMention]
) -> Iterator[tuple[NumberMention, NumberMention]]:
    """Yield the pairs with the same amount and different units of one dimension: 500 MB and 500 GB."""
    source_groups, target_groups = _group_by_amount(source), _group_by_amount(target)
    for amount, actual in target_groups.items():
        expected = source_groups.get(amount, {})
        lost = [units for units in expected if all(map(units.isdisjoint, actual))]
        for units, mention in actual.items():
            if all(map(units.isdisjoint, expected)):
                dimensions = _get_dimensions(units)
                yield from [(expected[old], mention) for old in lost if dimensions & _get_dimensions(old)][:1]


def _group_by_amount(mentions: list[NumberMention]) -> dict[float, dict[frozenset[str], NumberMention]]:
    groups: dict[float, dict[frozenset[str], NumberMention]] = defaultdict(dict)
    for mention in mentions:
        for amount in _get_amounts(mention) if mention.units else ():
            start, end = mention.unit_span
            groups[amount].setdefault(mention.units, mention._replace(start=start, end=end))
    return groups


def _get_dimensions(units: frozenset[str]) -> set[str]:
    return {"currency" if unit.isupper() else unit.partition("-")[0] for unit in units - _NEVER_CONFLICT}


def drop_unit_conversions(
    mentions: list[NumberMention], others: list[NumberMention], unmatched_others: list[NumberMention]
) -> list[NumberMention]:
    """Return the `mentions` that no conversion to or from one of `others` explains.

    A mention with the unit of one of `unmatched_others` is a changed number, not a conversion.
    """
    imperial = [other for other in others if other.units & CONVERTIBLE_UNITS]
    unmatched_units = {unit for other in unmatched_others for unit in other.units} - _NEVER_CONFLICT
    remaining = []
    for mention in mentions:
        if mention.units & unmatched_units:
            remaining.append(mention)
        elif any(_is_conversion(other, mention) for other in imperial):
            continue
        elif not mention.units & CONVERTIBLE_UNITS:
            remaining.append(mention)
        elif not any(_is_conversion(mention, other) for other in others):
            # 5 feet 10 inches is one number in meters, but a temperature has no parts.
            is_required = mention.is_required and bool(mention.units & _FAHRENHEIT)
            remaining.append(mention._replace(is_required=is_required))
    return remaining


def _is_conversion(imperial: NumberMention, metric: NumberMention) -> bool:
    pairs = [(before, after) for before in _get_amounts(imperial) for after in _get_amounts(metric)]
    if _LEVEL in imperial.units:
        return any(abs(before - after) == 1 for before, after in pairs)
    if imperial.units & _FAHRENHEIT:
        return any(abs(abs(before - 32) / 1.8 - after) <= _DEGREES_TOLERANCE for before, after in pairs)
    factors = [factor for unit in imperial.units - metric.units for factor in _METRIC_FACTORS.get(unit, ())]
    return any(_is_rounded_from(after, before * factor) for before, after in pairs for factor in factors)


def _is_rounded_from(value: float, exact: float) -> bool:
    digits = f"{value:g}".replace(".", "").strip("0")
    is_rounded = len(digits) == 1 or (len(digits) == 2 and (digits[1] == "5" or value < 10))
    return abs(value - exact) <= max(0.5, value * (_ROUNDED_TOLERANCE if is_rounded else _PRECISE_TOLERANCE))


def _get_amounts(mention: NumberMention) -> list[float]:
    return [value for value in mention.values if isinstance(value, int | float)]
