"""Keeps post text out of the columns that reach metric labels, summaries and `--no-text` output."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from qe_core.base.schema import READ_ERROR
from qe_pipelines.readers.columns import IDENTIFIER_COLUMNS, TAG_COLUMNS

# Two lines; six words; three words and the end of a sentence; or East Asian punctuation.
_SENTENCE = r"\S\s*[\r\n]\s*\S|(\S+\s+){5}\S|(\S+\s+){2}\S*[.!?…](\s|$)|[。！？，]"


def reject_text_in_identifiers(table: pa.Table, describe_row: Callable[[int], str]) -> pa.Table:
    """Mark each row that has a sentence in an identifier column as a read error, and null the sentence.

    Such a row's cells were shifted by whatever wrote the input. Its tags are nulled too, because they may
    hold shorter fragments. `table` must have a `READ_ERROR` column.
    """
    names = [
        name
        for name in IDENTIFIER_COLUMNS
        if (index := table.schema.get_field_index(name)) >= 0 and table.field(index).type == pa.string()
    ]
    for name in names:
        is_text = pc.match_substring_regex(table[name], _SENTENCE).fill_null(False)
        if name in TAG_COLUMNS and pc.any(is_text).as_py():
            is_text = pc.and_not(is_text, pc.is_in(table[name], _find_shared_values(table, name)))
        if not pc.any(is_text).as_py():
            continue
        errors = table[READ_ERROR].to_pylist()
        for row in pc.indices_nonzero(is_text.combine_chunks()).to_pylist():
            errors[row] = errors[row] or (
                f"{describe_row(row)} has a sentence in its {name} column, so its cells may be shifted. "
                "Correct the export, or rename the column if it is meant to hold text."
            )
        table = _replace_column(table, READ_ERROR, pa.array(errors, pa.string()))
        for other in (other for other in names if other == name or other in TAG_COLUMNS):
            table = _replace_column(table, other, pc.if_else(is_text, None, table[other]))
    return table


def _find_shared_values(table: pa.Table, name: str) -> pa.ChunkedArray:
    """Return the values that different posts share. Those are names, however long, and not fragments."""
    sources = table["source"] if table["source"].type == pa.string() else pa.nulls(len(table), pa.string())
    pairs = pa.table({"value": table[name], "source": sources})
    counts = pairs.group_by("value", use_threads=False).aggregate([("source", "count_distinct")])
    return counts["value"].filter(pc.greater(counts["source_count_distinct"], 1))


def _replace_column(table: pa.Table, name: str, values: pa.Array | pa.ChunkedArray) -> pa.Table:
    return table.set_column(table.schema.get_field_index(name), name, values)
