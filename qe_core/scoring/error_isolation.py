"""Isolates a row that makes scoring raise, so that the other rows are still scored."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from qe_core.base.errors import QEError
from qe_core.base.schema import SIDES, Finding
from qe_core.scoring.batching import Batch, Columns

_FATAL_ERRORS = (QEError, OSError, MemoryError, ImportError)
_CONTROL_TEXT = "This is a test."
_MAX_CAUSE_CHARS = 200


def run_with_bisection(
    function: Callable[[Batch], Columns], batch: Batch
) -> Iterator[tuple[np.ndarray, Columns]]:
    """Yield row indices and their results. If `function` raises, bisect `batch` to find the bad rows."""
    try:
        columns = function(batch)
    except BaseException as error:
        if batch.rejections or not _is_row_error(error):
            raise
        cause = repr(error)[:_MAX_CAUSE_CHARS]
    else:
        yield batch.row_indices, columns
        return
    if middle := len(batch.row_indices) // 2:
        for half in (slice(middle), slice(middle, None)):
            yield from run_with_bisection(
                function, replace(batch, row_indices=batch.row_indices[half], table=batch.table[half])
            )
    else:
        # An error that does not depend on the row's text is raised here.
        function(replace(batch, table=_make_control_row(batch.table)))
        message = f"Scoring failed on this row with {cause}."
        rejected = replace(batch, rejections=[Finding(0, "bad_row", "source", 0, 0, message)])
        yield batch.row_indices, function(rejected)


def _is_row_error(error: BaseException) -> bool:
    if isinstance(error, Exception):
        return not isinstance(error, _FATAL_ERRORS)
    # A panic in a Rust library, such as the Markdown parser. Its class cannot be imported.
    return type(error).__name__ == "PanicException"


def _make_control_row(row: pa.Table) -> pa.Table:
    """Return a row of the same columns with fixed values. "1" is valid as text and as a number."""

    def make_control_value(name: str, value: object) -> object:
        if isinstance(value, list):
            return ["1"] * len(value)
        return _CONTROL_TEXT if name in SIDES else "1"

    return pa.table({name: [make_control_value(name, value)] for name, (value,) in row.to_pydict().items()})
