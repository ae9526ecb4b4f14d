"""Keeps a directory of date partitions readable as one table.

Parquet readers take a dataset's schema from the file that sorts first. When the partitions' schemas differ,
a file without rows that sorts before all of them holds their union, so no partition is ever rewritten.
"""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import date
from functools import lru_cache
from itertools import count
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from qe_pipelines.outputs.results import (
    Result,
    find_results,
    get_partition_directory,
    list_partition_dates,
    open_result,
)
from qe_pipelines.readers.column_types import unify_schemas
from qe_pipelines.storage import commit_journal as journal
from qe_pipelines.storage.locations import Location
from qe_pipelines.storage.lock import LockedError, lock_directory
from qe_pipelines.storage.parts import write_part

SCHEMA_PARTITION_DATE = date(1970, 1, 1)
_MAX_EXACT_FLOAT = 2**53


def list_files(location: str | Path | Location) -> list[str]:
    """Return the Parquet files of one result, or of every night, for any Parquet reader.

    The list comes from the manifests, so it is complete during a run and after a crash. Its first file has
    every column, in a type that holds all of that column's values.

    Args:
        location: The `--output` of `qe score`, or the directory of one night.
    """
    root = Location.from_uri(location)
    results = find_results(root) or [open_result(root)]
    files = [file for result in results for file in _get_parts(result)]
    return list(map(str, [*filter(Location.exists, [_get_schema_file(root)]), *files]))


def rename_conflicting_columns(root: Location, partition_date: date, schema: pa.Schema) -> dict[str, str]:
    """Return a new name for each column of `schema` that no reader could combine with the other partitions.

    Numbers widen and other scalars become text, but a list or a struct cannot be read as a scalar.
    """
    others = (result for result in find_results(root) if result.night != partition_date)
    stored = unify_schemas(set(_read_schemas(map(_get_parts, others))))

    def is_compatible(name: str, data_type: pa.DataType) -> bool:
        types = [data_type, stored.field(name).type if name in stored.names else pa.null()]
        unified = unify_schemas(pa.schema({name: each}) for each in types).types[0]
        return pa.types.is_nested(unified) or not any(map(pa.types.is_nested, types))

    new_names = {}
    for field in schema:
        if not is_compatible(field.name, field.type):
            names = (name for index in count(2) if (name := f"{field.name}_{index}") not in schema.names)
            new_names[field.name] = next(name for name in names if is_compatible(name, field.type))
    return new_names


def update_schema_file(root: Location, staged_files: Sequence[Location] = ()) -> None:
    """Make the schema file cover every committed partition, and `staged_files`, which are about to be one."""
    file = _get_schema_file(root)
    stored = _read_schema(file)
    # A run for another date may commit concurrently, so repeat until the union stops changing.
    while True:
        schema = _compute_union([*map(_get_parts, find_results(root)), *filter(None, [staged_files])])
        if schema == stored:
            return
        if (stored := schema) is None:
            file.delete()
            file.parent.remove_if_empty()
        else:
            file.parent.make_directory()
            write_part(file, stored.empty_table(), dict)


def recover_partitions(root: Location) -> None:
    """Complete interrupted commits, and delete staged files that a recursive glob would read as results."""
    directories = [get_partition_directory(root, day) for day in list_partition_dates(root)]

    def recover_directory(directory: Location) -> None:
        names = directory.child(journal.STAGING_DIRECTORY).list_entries()
        if any(name.endswith((".json", ".parquet")) for name in names):
            with suppress(LockedError), lock_directory(directory):  # a lock holder recovers by itself
                journal.replay_journal(directory)
                staged = directory.child(journal.STAGING_DIRECTORY).list_entries()
                journal.clear_staging_directory(
                    directory, {name for name in staged if ".parquet" not in name}
                )

    with ThreadPoolExecutor(journal.IO_THREAD_COUNT) as executor:
        list(executor.map(recover_directory, directories))


def _get_schema_file(root: Location) -> Location:
    return get_partition_directory(root, SCHEMA_PARTITION_DATE).child("columns.parquet")


def _get_parts(result: Result) -> list[Location]:
    return list(map(result.location.child, result.manifest["parts"]))


def _compute_union(partitions: Sequence[Sequence[Location]]) -> pa.Schema | None:
    """Return the union of the partitions' schemas, or None if they are all the same."""
    schemas = list(dict.fromkeys(_read_schemas(partitions)))
    if len(schemas) < 2:
        return None
    union = unify_schemas(schemas)
    integer_names = {field.name for schema in schemas for field in schema if pa.types.is_integer(field.type)}
    for index, field in enumerate(union):
        if field.name in integer_names and pa.types.is_floating(field.type):
            is_exact = not any(_has_large_integer(file, field.name) for files in partitions for file in files)
            union = union.set(index, field.with_type(pa.float64() if is_exact else pa.string()))
    return union


def _read_schemas(partitions: Iterable[Sequence[Location]]) -> list[pa.Schema]:
    """Return each partition's schema. One that is corrupt or being replaced is left out."""
    with ThreadPoolExecutor(journal.IO_THREAD_COUNT) as executor:
        return list(filter(None, executor.map(_read_schema, (files[0] for files in partitions))))


def _read_schema(file: Location) -> pa.Schema | None:
    with suppress(FileNotFoundError, pa.ArrowInvalid):
        return pq.read_schema(file.path, filesystem=file.filesystem).remove_metadata()
    return None


@lru_cache(100_000)  # a part's name is a fingerprint of its content
def _has_large_integer(file: Location, name: str) -> bool:
    """Return whether the column `name` has an integer that a float would round."""
    with suppress(FileNotFoundError, pa.ArrowInvalid):
        footer = pq.read_metadata(file.path, filesystem=file.filesystem)
        groups = map(footer.row_group, range(footer.num_row_groups))
        columns = (group.column(index) for group in groups for index in range(group.num_columns))
        ranges = (
            column.statistics
            for column in columns
            if column.path_in_schema == name and column.physical_type == "INT64"
        )
        return any(
            stats and stats.has_min_max and max(-stats.min, stats.max) > _MAX_EXACT_FLOAT for stats in ranges
        )
    return False
