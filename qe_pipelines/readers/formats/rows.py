"""Converts the rows of a CSV file or worksheet to a table."""

from collections.abc import Callable, Sequence

import pyarrow as pa

from qe_core.base.schema import SIDES
from qe_pipelines.readers.formats.header import Header
from qe_pipelines.readers.formats.shifted_rows import find_shifted_rows
from qe_pipelines.readers.records import TableBuilder

type Cells = list[str] | None  # None if the row's quoting is invalid

_HINT = "Quote a cell that holds a delimiter, a quote or a line break"


def build_table(
    rows: Sequence[Cells],
    header: Header,
    describe_row: Callable[[int], str],
    get_raw_text: Callable[[int], str],
    *,
    has_unknown_neighbors: bool = False,
) -> pa.Table:
    """Return a text column for each heading. A rejected row has `get_raw_text(row)` as its only cell.

    `has_unknown_neighbors` says that a broken row may precede or follow `rows`.
    """
    builder, width = TableBuilder(len(rows), describe_row), len(header.names)
    padded_rows: list[list] = [cells or [] for cells in rows]
    errors = find_shifted_rows(padded_rows, header, has_unknown_neighbors)
    for row, cells in enumerate(padded_rows):
        if row in errors:
            builder.mark_invalid(row, f"{errors[row]}. {_HINT}")
            padded_rows[row] = [None] * width
            padded_rows[row][header.indices["source"]] = get_raw_text(row)
        elif len(cells) != width:
            padded_rows[row] = [*cells, *[None] * width][:width]
    text_indices = [header.indices[side] for side in SIDES]
    for index, values in enumerate(zip(*padded_rows, strict=True)):
        if index in text_indices:
            builder.add_text(header.names[index], values)
        elif index in header.indices.values():
            builder.add_text(header.names[index], [(value and value.strip()) or None for value in values])
        else:
            builder.add_text(header.names[index], [value or None for value in values])
    return builder.build_table()
