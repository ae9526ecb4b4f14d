"""Excel workbooks. Every visible worksheet that has a header is read, with the same rules as CSV."""

import logging
from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise

import pyarrow as pa

from qe_core.base.csv_header import MAX_HEADER_LINE
from qe_core.base.errors import QEError
from qe_core.base.schema import READ_ERROR, SIDES
from qe_core.base.workbooks import read_worksheets
from qe_pipelines.readers.columns import MissingColumnError, canonicalize_names
from qe_pipelines.readers.formats.header import Header, score_header
from qe_pipelines.readers.formats.rows import build_table
from qe_pipelines.readers.formats.shifted_rows import has_leading_space
from qe_pipelines.readers.formats.text_file import open_bytes
from qe_pipelines.readers.source import ReadOptions
from qe_pipelines.readers.splits import CorruptInputError, SourcePlan, chunk_records
from qe_pipelines.readers.spool import spool_tables
from qe_pipelines.storage.locations import Location

_logger = logging.getLogger(__name__)


def plan_splits(file: Location, options: ReadOptions) -> SourcePlan:
    with open_bytes(file) as stream:
        content = stream.read()
    return spool_tables(_read_tables(content, file, options))


def _read_tables(content: bytes, file: Location, options: ReadOptions) -> Iterator[pa.Table]:
    known_names: list[str] = []
    skipped: dict[str, MissingColumnError] = {}
    try:
        for title, rows in read_worksheets(content, file):
            first_rows = list(islice(rows, MAX_HEADER_LINE))
            if not any(map(any, first_rows)):
                continue
            index = max(
                range(len(first_rows)), key=lambda row: min(score_header(first_rows[row], options), 1)
            )
            try:
                cells = _trim_row(first_rows[index])
                header = Header.from_cells(canonicalize_names(cells, known_names), file, options)
            except MissingColumnError as error:
                skipped[title] = error
                continue
            known_names += header.names
            yield pa.schema((name, pa.string()) for name in (*header.names, READ_ERROR)).empty_table()
            numbered_rows = enumerate(map(_trim_row, chain(first_rows[index + 1 :], rows)), index + 2)
            data_rows = (row for row in numbered_rows if header.is_data_row(row[1]) and row[1] != cells)
            for chunk in chunk_records(data_rows, lambda row: sum(map(len, row[1])) + len(row[1])):
                yield _build_table(chunk, header, f"sheet {title!r} of {file.name}")
    except QEError as error:
        raise CorruptInputError(str(error)) from None
    if skipped and not known_names:
        raise next(iter(skipped.values()))
    for title in skipped:
        _logger.warning("Skipped the sheet %r of %s, which has no source and target columns.", title, file)


def _trim_row(cells: Iterable[str]) -> list[str]:
    trimmed = list(cells)
    while trimmed and not trimmed[-1]:
        trimmed.pop()
    return trimmed


def _build_table(numbered_rows: list[tuple[int, list[str]]], header: Header, sheet_name: str) -> pa.Table:
    """A worksheet stores no empty trailing cells. A row stays short if the next seems to continue it."""
    width, min_width = len(header.names), 1 + max(header.indices[side] for side in SIDES)
    rows = [
        cells
        if len(cells) < min_width and has_leading_space(following)
        else cells + [""] * (width - len(cells))
        for cells, following in pairwise([*(cells for _, cells in numbered_rows), []])
    ]
    return build_table(
        rows,
        header,
        lambda row: f"Row {numbered_rows[row][0]} of {sheet_name}",
        lambda row: "\t".join(numbered_rows[row][1]),
    )
