"""Compaction of a stream's small files, by one consumer at a time."""

import secrets
from collections.abc import Callable

import pyarrow as pa
import pyarrow.parquet as pq

from qe_pipelines.outputs.stream_files import (
    STREAM_FILE_PATTERN,
    TARGET_FILE_BYTES,
    make_file_name,
    merge_ranges,
    read_ranges,
    write_stream_file,
)
from qe_pipelines.storage.commit_journal import (
    STAGING_DIRECTORY,
    clear_staging_directory,
    commit_files,
)
from qe_pipelines.storage.locations import TEMPORARY_NAME, Location


def compact_directory(directory: Location, validate_lock: Callable[[], None]) -> None:
    """Merge small files, and delete what killed writers left. The caller holds the directory's lock."""
    clear_staging_directory(directory)
    sizes = {}
    for name, info in directory.list_entries().items():
        if STREAM_FILE_PATTERN.fullmatch(name) and info.size < TARGET_FILE_BYTES:
            sizes[name] = info.size
        elif TEMPORARY_NAME.fullmatch(name):
            directory.child(name).delete()
    names = select_files_to_compact(sizes)
    ranges_by_file = {name: ranges for name in names if (ranges := read_ranges(directory.child(name)))}
    if len(ranges_by_file) < 2:
        return
    tables = [_read_table(directory.child(name)) for name in ranges_by_file]
    staged_name = f"{secrets.token_hex(8)}.staged"  # a recursive glob for *.parquet must not match it
    staged_file = directory.child(STAGING_DIRECTORY).child(staged_name)
    merged = pa.concat_tables(tables, promote_options="permissive")
    write_stream_file(staged_file, merged, merge_ranges(ranges_by_file.values()))
    validate_lock()
    commit_files(directory, {staged_name: make_file_name()}, {}, obsolete=ranges_by_file)


def select_files_to_compact(sizes: dict[str, int]) -> list[str]:
    """Select the smallest files. Only files of similar size merge, which limits write amplification.

    >>> select_files_to_compact({"a": 5_000_000, "b": 9_000, "c": 20_000})
    ['b', 'c']
    """
    selected, total = list[str](), 0
    for name in sorted(sizes, key=sizes.__getitem__):
        if total >= TARGET_FILE_BYTES or (selected and sizes[name] > max(2 * total, TARGET_FILE_BYTES // 16)):
            break
        selected.append(name)
        total += sizes[name]
    return sorted(selected)


def _read_table(file: Location) -> pa.Table:
    with pq.ParquetFile(file.path, filesystem=file.filesystem) as parquet:
        return parquet.read(use_threads=False).replace_schema_metadata()
