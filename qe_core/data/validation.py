"""Validates a table's columns, and finds the rows that cannot be scored."""

from collections.abc import Iterable, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qe_core.base.errors import QEError
from qe_core.base.schema import READ_ERROR, SIDES, Finding
from qe_core.base.text_columns import TEXT_TYPES, cast_to_text, flatten_text_entries

MAX_TEXT_CHARS = 250_000  # for each side
TEXT_COLUMNS = (*SIDES, "source_lang", "target_lang", "system")


def validate_columns(schema: pa.Schema, required: Iterable[str] = ()) -> None:
    """Raise `QEError` unless `schema` has the text columns `source` and `target`, and those in `required`."""
    present = ", ".join(schema.names) or "none"
    for name in (*SIDES, *required):
        if schema.names.count(name) > 1:
            raise QEError(f"The input has two columns named {name!r}. Rename or drop one.")
        if name not in schema.names:
            reason = "" if name in SIDES else ", which the model was trained with"
            raise QEError(
                f"The input has no column {name!r}{reason}. Its columns are: {present}. "
                f"Add it, or name the one to use: --column {name}=YOURS"
            )
    for name in SIDES:
        data_type = schema.field(name).type
        if str(data_type.value_type if pa.types.is_dictionary(data_type) else data_type) not in TEXT_TYPES:
            raise QEError(
                f"Column {name!r} holds {data_type}, not text. Name the text column: --column {name}=YOURS"
            )


def cast_text_columns(table: pa.Table) -> pa.Table:
    """Cast the `TEXT_COLUMNS` of `table` to large strings."""
    for index, name in enumerate(table.column_names):
        if name in TEXT_COLUMNS:
            table = table.set_column(index, name, cast_to_text(table.column(index)))
    return table


def find_invalid_rows(table: pa.Table) -> dict[int, Finding]:
    """Return a finding for each row that cannot be scored. `table` is the output of `cast_text_columns`."""
    findings: dict[int, Finding] = {}
    for side in reversed(SIDES):
        lengths = pc.utf8_length(table[side]).fill_null(-1).to_numpy()
        for row in np.flatnonzero(lengths < 0).tolist():
            findings[row] = Finding(
                row, "bad_row", side, 0, 0, f"The {side} is missing, or is not UTF-8 text."
            )
        for row in np.flatnonzero(lengths > MAX_TEXT_CHARS).tolist():
            message = (
                f"The {side} has {lengths[row]:,} characters; the limit is {MAX_TEXT_CHARS:,}. Split it."
            )
            findings[row] = Finding(row, "too_long", side, 0, int(lengths[row]), message)
    if READ_ERROR in table.column_names:
        for row in pc.indices_nonzero(table[READ_ERROR].is_valid().combine_chunks()).to_pylist():
            findings[row] = Finding(row, "bad_row", "source", 0, 0, str(table[READ_ERROR][row].as_py()))
    return findings


def find_incomplete_rows(table: pa.Table, required: Mapping[str, int]) -> dict[int, Finding]:
    """Return a finding for each row with fewer entries in a column than `required` gives for it."""
    findings: dict[int, Finding] = {}
    for name, entry_count in required.items():
        column = table[name]
        if pa.types.is_floating(column.type):
            is_missing = column.is_null(nan_is_null=True).to_numpy() | (entry_count > 1)
        else:
            is_missing = np.bincount(flatten_text_entries(column)[1], minlength=len(column)) < entry_count
        message = f"This row lacks {name}: the model reads {entry_count} from each row."
        findings |= {
            row: Finding(row, "bad_row", "source", 0, 0, message)
            for row in np.flatnonzero(is_missing).tolist()
        }
    return findings
