"""CSV and TSV, including spreadsheet and database exports. Every column is text, so the id 007 stays 007."""

import csv
import hashlib
import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import NamedTuple

import pyarrow as pa

from qe_core.base.csv_header import MAX_HEADER_LINE
from qe_core.base.schema import READ_ERROR
from qe_pipelines.readers.formats.byte_ranges import ByteRange, ByteRangeBuilder
from qe_pipelines.readers.formats.escapes import convert_spark_line, detect_escapes, unescape_copy_cell
from qe_pipelines.readers.formats.header import Header, find_text_header
from qe_pipelines.readers.formats.rows import Cells, build_table
from qe_pipelines.readers.formats.shifted_rows import is_key
from qe_pipelines.readers.formats.text_file import TextFile, decode_utf8
from qe_pipelines.readers.source import Escapes, ReadOptions
from qe_pipelines.readers.splits import CorruptInputError, InputSplit, SourcePlan, chunk_records
from qe_pipelines.storage.locations import Location

# The csv module ends a row at a lone \r. This surrogate replaces it, and decoding never produces it.
_CR_PLACEHOLDER = "\udc0d"


@dataclass(frozen=True)
class CsvDialect:
    header: Header
    header_line: int
    delimiter: str
    skip_initial_space: bool
    quoted: bool = True
    escapes: Escapes = "none"

    def parse_records(self, lines: Iterable[bytes]) -> Iterator[tuple[Cells, list[bytes]]]:
        """Yield each record's cells, or None if its quoting is invalid, and the lines that it spans."""
        record_lines: list[bytes] = []
        has_lone_cr = False

        def decode_lines() -> Iterator[str]:
            nonlocal has_lone_cr
            for line in lines:
                text = line.decode("utf-8", "surrogateescape")
                if not record_lines:  # concatenated files each bring a byte order mark
                    text = text.removeprefix("\ufeff")
                if "\r" in text and "\r" in (body := text.rstrip("\r\n")):
                    text, has_lone_cr = body.replace("\r", _CR_PLACEHOLDER) + text[len(body) :], True
                if self.escapes == "spark":
                    text = convert_spark_line(text, is_in_quotes=bool(record_lines))
                record_lines.append(line)
                yield text

        reader = csv.reader(
            decode_lines(),
            delimiter=self.delimiter,
            quotechar='"' if self.quoted else None,
            skipinitialspace=self.skip_initial_space,
            strict=True,
        )
        while True:
            try:
                cells = next(reader)
            except csv.Error:
                yield None, record_lines
            except StopIteration:
                return
            else:
                if has_lone_cr:
                    cells = [cell.replace(_CR_PLACEHOLDER, "\r") for cell in cells]
                if self.escapes == "postgres":
                    cells = (
                        [] if cells == ["\\."] else list(map(unescape_copy_cell, cells))
                    )  # \. ends the data
                yield cells, record_lines
            record_lines, has_lone_cr = [], False


class _StrayQuoteError(CorruptInputError):
    """The file violates CSV's quoting rules."""


class _Scan(NamedTuple):
    dialect: CsvDialect
    chunks: list[tuple[ByteRange, int]]  # each with its row count
    irregular_count: int


def plan_splits(file: Location, options: ReadOptions) -> SourcePlan:
    text_file = TextFile.open(file, options.encoding)
    lines = [decode_utf8(line).rstrip("\r\n") for line in islice(text_file.read_lines(), MAX_HEADER_LINE)]
    if not "".join(lines).strip():
        return SourcePlan(pa.schema([]), [])
    line_index, delimiter, cells, _ = find_text_header(lines, options)
    is_spaced = delimiter != "\t" and lines[line_index].count(f"{delimiter} ") == lines[line_index].count(
        delimiter
    )
    dialect = CsvDialect(Header.from_cells(cells, file, options), line_index + 1, delimiter, is_spaced)
    conventions = [options.escapes] if options.escapes else detect_escapes(text_file, delimiter, len(cells))
    dialect, chunks, irregular_count = _scan_with_best_dialect(text_file, dialect, conventions)

    has_unknown_neighbors = irregular_count > 0 and len(chunks) > 1
    if has_unknown_neighbors:  # a split may hold only fragments, but the file's first row starts a record
        records = dialect.parse_records(islice(text_file.read_lines(), dialect.header_line, None))
        first_row = next(cells for cells, _ in records if dialect.header.is_data_row(cells))
        header = replace(dialect.header, has_leading_keys=bool(first_row and is_key(first_row[0])))
        dialect = replace(dialect, header=header)
    digest = hashlib.sha256(ascii((dialect, has_unknown_neighbors)).encode()).hexdigest()
    splits = []
    for byte_range, row_count in chunks:
        read = partial(_read_split, byte_range, dialect, has_unknown_neighbors)
        splits.append(InputSplit(row_count, byte_range.size, f"{byte_range.digest} {digest}", read))
    return SourcePlan(pa.schema((name, pa.string()) for name in (*dialect.header.names, READ_ERROR)), splits)


def _scan_with_best_dialect(file: TextFile, dialect: CsvDialect, conventions: list[Escapes]) -> _Scan:
    """Scan with the convention that leaves the fewest irregular rows."""
    scans, errors = [], []
    for escapes in conventions:
        try:
            scans.append(_scan(file, replace(dialect, escapes=escapes, quoted=escapes != "postgres")))
        except _StrayQuoteError as error:
            errors.append(error)
            continue
        if not scans[-1].irregular_count:
            break
    if scans:
        return min(scans, key=lambda scan: scan.irregular_count)
    if dialect.delimiter != "\t":
        raise errors[0]
    return _scan(file, replace(dialect, quoted=False))  # databases do not quote TSV


def _scan(file: TextFile, dialect: CsvDialect) -> _Scan:
    lines, ranges, row_count, irregular_count = file.read_lines(), ByteRangeBuilder(file), 0, 0
    ranges.add(islice(lines, dialect.header_line))

    def iter_records() -> Iterator[bytes]:
        nonlocal row_count, irregular_count
        line_number, header, width = ranges.line_number, dialect.header, len(dialect.header.cells)
        for cells, record_lines in dialect.parse_records(lines):
            if (cells is None or len(record_lines) > 1) and _has_stray_quote(cells, record_lines, dialect):
                raise _StrayQuoteError(
                    f"Line {line_number} of {file.location} opens a quote that does not close where its cell "
                    'ends. Put the whole cell in quotes and double those inside it ("").'
                )
            line_number += len(record_lines)
            if header.is_data_row(cells):
                row_count += 1
                irregular_count += cells is None or len(cells) != width
            yield b"".join(record_lines)

    chunks = []
    for records in chunk_records(iter_records()):
        byte_range = ranges.add(records)
        if row_count:
            chunks.append((byte_range, row_count))
        row_count = 0
    return _Scan(dialect, chunks, irregular_count)


def _has_stray_quote(cells: Cells, lines: list[bytes], dialect: CsvDialect) -> bool:
    """Whether a quote may have merged several rows. In CSV, an invalid single line is only a bad row."""
    if dialect.delimiter != "\t":
        return cells is None and len(lines) > 1
    return cells is None or all(line.count(b"\t") == len(dialect.header.names) - 1 for line in lines)


def _read_split(byte_range: ByteRange, dialect: CsvDialect, has_unknown_neighbors: bool) -> pa.Table:
    rows, row_lines, line_number = [], [], byte_range.first_line
    for cells, lines in dialect.parse_records(io.BytesIO(byte_range.read())):
        if dialect.header.is_data_row(cells):
            rows.append(cells)
            row_lines.append((line_number, lines))
        line_number += len(lines)
    return build_table(
        rows,
        dialect.header,
        lambda row: f"Line {row_lines[row][0]} of {byte_range.file.location.name}",
        lambda row: decode_utf8(b"".join(row_lines[row][1])).rstrip("\r\n"),
        has_unknown_neighbors=has_unknown_neighbors,
    )
