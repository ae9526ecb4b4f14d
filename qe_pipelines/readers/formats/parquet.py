"""Parquet."""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from qe_pipelines.readers import splits
from qe_pipelines.readers.formats.parquet_sizes import Extent, measure_row_groups
from qe_pipelines.readers.source import ReadOptions
from qe_pipelines.readers.splits import InputSplit, SourcePlan
from qe_pipelines.storage.locations import Location

_MAX_BATCH_SIZE = 1024


@dataclass(frozen=True)
class _RowGroups:
    """Consecutive row groups, which are decoded as one stream."""

    file: Location
    version: tuple[int, int]
    indices: range
    batch_size: int


def plan_splits(file: Location, options: ReadOptions) -> SourcePlan:
    version, planned_splits = _get_file_version(file), []
    with _open_parquet(file) as parquet:
        schema, footer = _get_schema(parquet), pa.BufferOutputStream()
        parquet.metadata.write_metadata_file(footer)
    digest = hashlib.sha256(footer.getvalue()).hexdigest()
    for indices, extents in _merge_row_groups(file, parquet.metadata):
        ranges = list(_divide_extents(extents))
        batch_size = min(
            _MAX_BATCH_SIZE, *(math.ceil(rows * splits.SPLIT_BYTES / max(size, 1)) for rows, size in ranges)
        )
        row_groups, start = _RowGroups(file, version, indices, batch_size), 0
        for row_count, byte_count in ranges:
            read = partial(_read_split, row_groups, start, start + row_count)
            fingerprint = f"{digest} {version} {indices} {start} {row_count}"
            planned_splits.append(InputSplit(row_count, byte_count, fingerprint, read))
            start += row_count
    return SourcePlan(schema, planned_splits)


def _get_schema(parquet: pq.ParquetFile) -> pa.Schema:
    """Spark's INT96 timestamps are instants, which Arrow reads without a time zone."""
    int96_paths = {column.path for column in parquet.schema if column.physical_type == "INT96"}
    return pa.schema(
        field.with_type(pa.timestamp("us", "UTC")) if field.name in int96_paths else field
        for field in parquet.schema_arrow
    )


def _merge_row_groups(file: Location, metadata: pq.FileMetaData) -> Iterator[tuple[range, list[Extent]]]:
    """Merge small row groups up to the split size. Yield their indices and their extents."""
    first_index = row_count = byte_count = 0
    for index, extents in enumerate(measure_row_groups(metadata, partial(_open_parquet, file, metadata))):
        group_rows, group_bytes = sum(rows for rows, _ in extents), sum(size for _, size in extents)
        is_full = row_count + group_rows > splits.SPLIT_ROWS or byte_count + group_bytes > splits.SPLIT_BYTES
        if row_count and is_full:
            yield range(first_index, index), [(row_count, byte_count)]
            first_index, row_count, byte_count = index, 0, 0
        if len(extents) > 1 and is_full:
            yield range(index, index + 1), extents
            first_index = index + 1
        else:
            row_count, byte_count = row_count + group_rows, byte_count + group_bytes
    if row_count:
        yield range(first_index, metadata.num_row_groups), [(row_count, byte_count)]


def _divide_extents(extents: list[Extent]) -> Iterator[Extent]:
    """Divide each extent evenly into ranges of the split size."""
    for row_count, byte_count in extents:
        split_count = math.ceil(max(row_count / splits.SPLIT_ROWS, byte_count / splits.SPLIT_BYTES))
        step = math.ceil(row_count / split_count)
        for start in range(0, row_count, step):
            size = min(step, row_count - start)
            yield size, byte_count * size // row_count


def _get_file_version(file: Location) -> tuple[int, int]:
    info = file.get_info()
    return info.size, info.mtime_ns


def _open_parquet(
    file: Location, metadata: pq.FileMetaData | None = None, read_dictionary: list[str] | None = None
) -> pq.ParquetFile:
    return pq.ParquetFile(
        file.path,
        filesystem=file.filesystem,
        metadata=metadata,
        read_dictionary=read_dictionary,
        buffer_size=1 << 20,  # without it, Arrow holds a whole column of a row group in memory
        pre_buffer=False,
        page_checksum_verification=True,
        coerce_int96_timestamp_unit="us",  # nanoseconds overflow after 2262, and Spark cannot read them
    )


def _read_split(row_groups: _RowGroups, start: int, stop: int) -> pa.Table:
    def iter_batches() -> Iterator[pa.RecordBatch]:
        with _open_parquet(row_groups.file) as parquet:
            for index in row_groups.indices:
                yield from parquet.iter_batches(row_groups.batch_size, [index], use_threads=False)

    batches = splits.cursors.read_range(row_groups, start, stop, iter_batches)
    if _get_file_version(row_groups.file) != row_groups.version:
        raise splits.make_modified_error(row_groups.file)
    if sum(map(len, batches)) != stop - start:
        raise OSError("it holds fewer rows than its footer says")
    return pa.Table.from_batches(batches)
