"""The flagged rows of a stored result, as lines of JSON or CSV."""

import csv
import io
from collections.abc import Iterator, Sequence

import pyarrow as pa

from qe_pipelines.outputs.formatting import (
    escape_cell,
    format_finding,
    format_value,
    to_json_lines,
    to_python_rows,
)
from qe_pipelines.outputs.scored_dataset import ScoredDataset, is_flagged


def iter_flagged_rows(scored: ScoredDataset, flags: Sequence[str] = ()) -> Iterator[pa.Table]:
    """Yield the `review` and `fail` rows in stored order; with `flags`, only those that have one of them."""
    for rows in scored.iter_batches(scored.dataset.schema.names):
        flagged = rows.filter(is_flagged(rows))
        if flags and len(flagged):
            flagged = flagged.filter(
                [not set(flags).isdisjoint(row) for row in flagged["qe_flags"].to_pylist()]
            )
        yield flagged


def format_json_lines(batches: Iterator[pa.Table]) -> Iterator[str]:
    for rows in batches:
        yield "".join(f"{line}\n" for line in to_json_lines(rows))


def format_csv(batches: Iterator[pa.Table], column_names: Sequence[str]) -> Iterator[str]:
    """Yield CSV for a spreadsheet: it has a byte order mark, and no cell can run as a formula."""
    yield "\ufeff" + _format_csv_rows([list(map(escape_cell, column_names))])
    for rows in batches:
        yield _format_csv_rows(
            [[_format_cell(*item) for item in row.items()] for row in to_python_rows(rows)]
        )


def _format_cell(name: str, value: object) -> str:
    if isinstance(value, int | float):
        return str(value)
    if isinstance(value, list) and name in ("qe_flags", "qe_findings"):
        value = " | ".join(dict.fromkeys(value if name == "qe_flags" else map(format_finding, value)))
    return escape_cell(format_value(value))


def _format_csv_rows(rows: list[list[str]]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer).writerows(rows)
    return buffer.getvalue()
