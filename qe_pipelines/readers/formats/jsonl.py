"""JSON Lines: one object per line. Any other JSON file is passed to `json_document`."""

from functools import partial

import pyarrow as pa

from qe_core.base.schema import READ_ERROR
from qe_pipelines.readers.column_types import unify_schemas
from qe_pipelines.readers.formats import json_document
from qe_pipelines.readers.formats.byte_ranges import ByteRange, ByteRangeBuilder
from qe_pipelines.readers.formats.text_file import TextFile, split_lines
from qe_pipelines.readers.records import build_json_table, parse_json_object
from qe_pipelines.readers.source import ReadOptions
from qe_pipelines.readers.splits import CorruptInputError, InputSplit, SourcePlan, chunk_records
from qe_pipelines.storage.locations import Location


def plan_splits(file: Location, options: ReadOptions) -> SourcePlan:
    """Parse the whole file, because any line may add a field."""
    text_file = TextFile.open(file, options.encoding)
    if json_document.is_document(text_file.sample):
        return json_document.plan_splits(text_file, options)
    ranges, schema, splits, valid_count = ByteRangeBuilder(text_file), pa.schema([]), [], 0
    for lines in chunk_records(text_file.read_lines()):
        content = b"".join(lines)
        byte_range = ranges.add([content])
        table = _parse_lines(content, byte_range, options)
        if len(table):
            schema = unify_schemas([schema, table.schema])
            valid_count += table[READ_ERROR].null_count
            read = partial(_read_split, byte_range, options)
            splits.append(InputSplit(len(table), byte_range.size, byte_range.digest, read))
    if splits and not valid_count and len(schema) <= 2:
        cause = splits[0].read()[READ_ERROR][0]
        raise CorruptInputError(f"{file} is not JSON Lines: {cause} Write one object per line, or one array.")
    return SourcePlan(schema, splits)


def _read_split(byte_range: ByteRange, options: ReadOptions) -> pa.Table:
    return _parse_lines(byte_range.read(), byte_range, options)


def _parse_lines(content: bytes, byte_range: ByteRange, options: ReadOptions) -> pa.Table:
    lines = [item for item in enumerate(split_lines(content), byte_range.first_line) if item[1].strip()]
    return build_json_table(
        [parse_json_object(line.removeprefix("\ufeff")) for _, line in lines],
        options.columns,
        lambda row: f"Line {lines[row][0]} of {byte_range.file.location.name}",
        lambda row: lines[row][1],
    )
