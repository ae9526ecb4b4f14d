"""The dates that a run covers, and the input and output paths of each."""

import re
from collections.abc import Sequence
from datetime import date, timedelta
from itertools import islice
from statistics import median_high

from qe_core.base.errors import QEError
from qe_pipelines.outputs.partitions import SCHEMA_PARTITION_DATE
from qe_pipelines.outputs.results import (
    MANIFEST_FILE,
    get_partition_directory,
    list_partition_dates,
    read_result,
)
from qe_pipelines.readers import ReadOptions, selects_night
from qe_pipelines.storage.locations import Location

_PLACEHOLDER = re.compile(r"\{night(?::([^}]*))?\}")
MAX_PARTITION_COUNT = 3_660
_VOLUME_HISTORY_LENGTH = 14


def parse_date_range(text: str, today: date) -> list[date]:
    """
    >>> [night.day for night in parse_date_range("2027-01-30..yesterday", today=date(2027, 2, 2))]
    [30, 31, 1]
    """
    aliases = {"today": today, "yesterday": today - timedelta(1)}
    try:
        bounds = [aliases.get(bound) or date.fromisoformat(bound) for bound in text.split("..", 1)]
    except ValueError:
        raise QEError(
            f"--night {text} is not a date. Write 2027-01-31, yesterday, today or 2027-01-01..2027-01-31."
        ) from None
    day_count = (bounds[-1] - bounds[0]).days + 1
    if not 0 < day_count <= MAX_PARTITION_COUNT:
        raise QEError(f"--night {text} must begin with the earlier date, and span ten years at most.")
    if bounds[0] <= SCHEMA_PARTITION_DATE:
        raise QEError(f"--night {text} must be later than {SCHEMA_PARTITION_DATE}.")
    return [bounds[0] + timedelta(days) for days in range(day_count)]


def validate_placeholders(inputs: Sequence[str], dates: Sequence[date | None], options: ReadOptions) -> None:
    has_placeholder = any(map(_PLACEHOLDER.search, inputs))
    if has_placeholder and dates == [None]:
        raise QEError("The input contains {night}, but no night is given. Add --night yesterday, or a date.")
    if len(dates) > 1 and not (has_placeholder or selects_night(inputs, options)):
        raise QEError(
            "Every night would read the same input. Put {night} in its name, or :night in the query."
        )


def expand_placeholders(inputs: Sequence[str], partition_date: date | None) -> list[str]:
    """
    >>> expand_placeholders(["a/{night}.csv", "b/{night:%Y/%m}"], date(2027, 1, 31))
    ['a/2027-01-31.csv', 'b/2027/01']
    """
    return [_PLACEHOLDER.sub(lambda match: format(partition_date, match[1] or ""), uri) for uri in inputs]


def list_earlier_results(output: Location, partition_date: date | None) -> list[str]:
    """Return the URIs of the directories that may contain a preceding result."""
    if partition_date is None:
        return [output.uri]
    earlier = (other for other in list_partition_dates(output) if other < partition_date)
    return [get_partition_directory(output, other).uri for other in earlier]


def is_superseded(output: Location, partition_date: date | None) -> bool:
    """Return whether a later partition is complete, as it is during a backfill."""
    later = (other for other in list_partition_dates(output) if partition_date and other > partition_date)
    return any(get_partition_directory(output, other).child(MANIFEST_FILE).exists() for other in later)


def get_usual_row_count(output: Location, partition_date: date | None) -> int:
    """Return the median row count of recent results, or that of the result being replaced if it is larger.

    Results without rows are left out. With no other result, the count is 0.
    """

    def read_row_count(uri: str) -> int:
        result = read_result(Location.from_uri(uri))
        return result.manifest["rows"] if result else 0

    earlier = filter(None, map(read_row_count, reversed(list_earlier_results(output, partition_date))))
    replaced = get_partition_directory(output, partition_date) if partition_date else output
    return max(
        median_high(list(islice(earlier, _VOLUME_HISTORY_LENGTH)) or [0]), read_row_count(replaced.uri)
    )
