"""A number in a text, with every value that it can stand for."""

from collections.abc import Hashable
from typing import NamedTuple


class NumberMention(NamedTuple):
    """Two mentions agree if a value of one is a value or an alternative value of the other.

    A value is an amount, the text of a version or code, or a tagged tuple such as ("time", 15, 30).
    """

    start: int
    end: int
    values: set[Hashable]
    alternative_values: set[Hashable]
    parts: tuple[float, ...] = ()  # it also agrees with all of these together, such as the fields of a date
    is_required: bool = True  # a translation cannot omit or add it
    units: frozenset[str] = frozenset()
    unit_span: tuple[int, int] = (0, 0)  # the number together with its unit
    template: str = ""  # of a code: its text with every digit as 0


def get_times(hour: float, minute: float) -> set[Hashable]:
    """Return the times of day that an hour can mean, on the 12-hour clock too."""
    return {("time", hour % 24, minute), ("time", (hour + 12 * (hour <= 12)) % 24, minute)}
