"""The decoded size of Parquet row groups, which the footer understates when values repeat."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from qe_pipelines.readers import splits

_DICTIONARY_ENCODINGS = {"PLAIN_DICTIONARY", "RLE_DICTIONARY"}
_PREFIX_ENCODING = "DELTA_BYTE_ARRAY"
_BLOCK_ROWS = 1024  # the resolution of the measurement
_DECODED_BATCH_SIZE = 64  # divides _BLOCK_ROWS
_MAX_EXPANSION = 4  # even splits are kept if none decodes to more than this many times `SPLIT_BYTES`

type Extent = tuple[int, int]  # consecutive rows: their count, and about their decoded bytes


def measure_row_groups(
    metadata: pq.FileMetaData, open_parquet: Callable[[list[str]], pq.ParquetFile]
) -> Iterator[list[Extent]]:
    """Yield the extents of each row group. `open_parquet` takes the columns to read as dictionaries."""
    with ExitStack() as stack:
        files: dict[bool, pq.ParquetFile] = {}  # opening one costs time in proportion to all its columns

        def get_file(as_dictionary: bool) -> pq.ParquetFile:
            if as_dictionary not in files:
                paths = [column.path for column in metadata.schema if column.physical_type == "BYTE_ARRAY"]
                files[as_dictionary] = stack.enter_context(open_parquet(paths if as_dictionary else []))
            return files[as_dictionary]

        for index in range(metadata.num_row_groups):
            group = metadata.row_group(index)
            block_bytes = [0] * math.ceil(group.num_rows / _BLOCK_ROWS)
            for column_index in range(group.num_columns):
                for row, byte_count in _measure_column(
                    get_file, group.column(column_index), index, column_index
                ):
                    block_bytes[row // _BLOCK_ROWS] += byte_count
            yield _make_extents(group, block_bytes) if block_bytes else []


def _measure_column(
    get_file: Callable[[bool], pq.ParquetFile],
    column: pq.ColumnChunkMetaData,
    group_index: int,
    column_index: int,
) -> Iterator[tuple[int, int]]:
    """Yield the first row and the decoded bytes of each batch in which values may be stored only once."""
    # No value is longer than its column chunk, which rules out small chunks without reading them.
    stored_bytes = column.total_uncompressed_size
    if column.physical_type != "BYTE_ARRAY" or stored_bytes * column.num_values <= splits.SPLIT_BYTES // 64:
        return
    as_dictionary = _PREFIX_ENCODING not in column.encodings
    if as_dictionary and _DICTIONARY_ENCODINGS.isdisjoint(column.encodings):
        return
    is_cheap = as_dictionary and stored_bytes / column.num_values * _BLOCK_ROWS <= splits.SPLIT_BYTES
    batch_size, row, dictionary_size = _BLOCK_ROWS if is_cheap else _DECODED_BATCH_SIZE, 0, 0
    for batch in get_file(as_dictionary).reader.iter_batches(
        batch_size, [group_index], [column_index], False
    ):
        values = _get_leaf_values(batch.column(0))
        if not pa.types.is_dictionary(values.type):
            yield row, values.nbytes
        else:
            yield row, pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0
            # Once a writer's dictionary is full it stores plain values, whose size the footer does give.
            if dictionary_size and len(values.dictionary) != dictionary_size:
                return
            dictionary_size = len(values.dictionary)
        row += len(batch)


def _get_leaf_values(values: pa.Array) -> pa.Array:
    while pa.types.is_nested(values.type):
        values = (
            values.field(values.type.num_fields - 1) if pa.types.is_struct(values.type) else values.values
        )
    return values


def _make_extents(group: pq.RowGroupMetaData, block_bytes: list[int]) -> list[Extent]:
    """Merge blocks up to the split size. A row group that divides evenly is one extent."""
    extents, row_count, byte_count = [], 0, 0
    bytes_per_row = max(group.total_byte_size / group.num_rows, 1)
    for index, measured_bytes in enumerate(block_bytes):
        rows = min(_BLOCK_ROWS, group.num_rows - index * _BLOCK_ROWS)
        size = max(measured_bytes, int(rows * bytes_per_row))
        if row_count and (row_count + rows > splits.SPLIT_ROWS or byte_count + size > splits.SPLIT_BYTES):
            extents.append((row_count, byte_count))
            row_count = byte_count = 0
        row_count, byte_count = row_count + rows, byte_count + size
    extents.append((row_count, byte_count))
    total_bytes = sum(size for _, size in extents)
    even_rows = min(splits.SPLIT_ROWS, splits.SPLIT_BYTES * group.num_rows / total_bytes)
    is_even = all(size / rows * even_rows <= _MAX_EXPANSION * splits.SPLIT_BYTES for rows, size in extents)
    return [(group.num_rows, total_bytes)] if is_even else extents
