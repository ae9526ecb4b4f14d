"""Two text files in which line n of one translates line n of the other."""

from functools import partial
from itertools import islice

import pyarrow as pa

from qe_core.base.errors import QEError
from qe_core.base.schema import READ_ERROR, SIDES
from qe_pipelines.readers.formats.byte_ranges import ByteRange, ByteRangeBuilder
from qe_pipelines.readers.formats.text_file import TextFile, split_lines
from qe_pipelines.readers.records import TableBuilder
from qe_pipelines.readers.source import ReadOptions
from qe_pipelines.readers.splits import InputSplit, SourcePlan, chunk_records
from qe_pipelines.storage.locations import Location


def plan_splits(source_file: Location, target_file: Location, options: ReadOptions) -> SourcePlan:
    source, target = (
        TextFile.open(file, options.encoding, is_table=False) for file in (source_file, target_file)
    )
    first_line = source.sample.partition("\n")[0].strip()
    if "\t" in first_line and first_line == target.sample.partition("\n")[0].strip():
        raise QEError(
            f"{source_file} and {target_file} start with the same tab-separated line, like two tables. "
            "Name their text columns with --column source=NAME --column target=NAME."
        )
    source_ranges, target_ranges = ByteRangeBuilder(source), ByteRangeBuilder(target)
    target_lines, splits, is_truncated = target.read_lines(), [], False
    for chunk in chunk_records(source.read_lines()):
        target_chunk = list(islice(target_lines, len(chunk)))
        is_truncated |= len(target_chunk) < len(chunk)
        if row_count := len(target_chunk):
            left, right = source_ranges.add(chunk[:row_count]), target_ranges.add(target_chunk)
            read = partial(_read_split, left, right, row_count)
            splits.append(InputSplit(row_count, left.size + right.size, left.digest + right.digest, read))
    if is_truncated or next(target_lines, None):
        _validate_line_counts(source, target)
    return SourcePlan(pa.schema(dict.fromkeys((*SIDES, READ_ERROR), pa.string())), splits)


def _validate_line_counts(source: TextFile, target: TextFile) -> None:
    """Compare the line counts, ignoring blank lines at the end of a file."""
    source_count, target_count = (
        max((number for number, line in enumerate(file.read_lines(), 1) if line.strip()), default=0)
        for file in (source, target)
    )
    if source_count != target_count:
        raise QEError(
            f"{source.location} has {source_count:,} lines and {target.location} has {target_count:,}. "
            "Line-aligned files need one line each for every segment; "
            "blank lines count, and only \\n ends one."
        )


def _read_split(source: ByteRange, target: ByteRange, row_count: int) -> pa.Table:
    file_names = f"{source.file.location.name} or {target.file.location.name}"
    builder = TableBuilder(row_count, lambda row: f"Line {source.first_line + row} of {file_names}")
    for name, byte_range in zip(SIDES, (source, target), strict=True):
        builder.add_text(name, split_lines(byte_range.read()) or [""])
    return builder.build_table()
