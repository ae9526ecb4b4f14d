"""Consistent reads of a directory that a stream is writing and compacting."""

import json
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds

from qe_core.base.errors import QEError
from qe_pipelines.outputs.stream_files import STREAM_FILE_PATTERN, TARGET_FILE_BYTES, read_ranges
from qe_pipelines.outputs.stream_schema import unify_schemas
from qe_pipelines.storage.commit_journal import JOURNAL_FILE
from qe_pipelines.storage.locations import Location

MAX_ATTEMPTS = 100


def open_stream(path: str | Path | Location) -> ds.Dataset:
    """Return every row that `qe stream` has written to `path`, each once, with the columns of all files.

    Files that compaction may remove are read into memory. Larger ones never change, and are read lazily.
    No lock is taken, and a compaction that a crash interrupted is not an obstacle.
    """
    directory = Location.from_uri(path)
    fragments: dict[str, ds.Fragment] = {}
    try:
        previous_sizes = _list_files(directory)
        for _ in range(MAX_ATTEMPTS):
            sizes = _list_files(directory)
            with suppress(FileNotFoundError):
                for name in sizes.keys() - fragments.keys():
                    fragments[name] = _open_fragment(directory.child(name), sizes[name])
                names = sorted(sizes.keys() - _find_replaced_files(directory, sizes))
                # A listing is not atomic. It is complete if no file was removed around it.
                if previous_sizes.keys() <= sizes.keys() <= _list_files(directory).keys():
                    return _make_dataset(directory, [fragments[name] for name in names])
            previous_sizes = sizes
    except (pa.ArrowException, OSError) as error:
        raise QEError(f"Cannot read the rows in {directory}: {error}") from error
    raise QEError(f"Files were removed from {directory} during each of {MAX_ATTEMPTS} reads. Try again.")


def _list_files(directory: Location) -> dict[str, int]:
    entries = directory.list_entries().items()
    return {name: info.size for name, info in entries if STREAM_FILE_PATTERN.fullmatch(name)}


def _open_fragment(file: Location, size: int) -> ds.Fragment:
    read_ranges(file)  # refuses a later format
    if size < TARGET_FILE_BYTES:
        return ds.ParquetFileFormat().make_fragment(pa.py_buffer(file.read_bytes()))
    return ds.ParquetFileFormat().make_fragment(file.path, file.filesystem)


def _find_replaced_files(directory: Location, sizes: dict[str, int]) -> list[str]:
    """Return the inputs of an unfinished compaction, if its output is among the files in `sizes`."""
    try:
        journal = json.loads(directory.child(JOURNAL_FILE).read_bytes())
    except FileNotFoundError:
        return []
    return journal["obsolete"] if sizes.keys() >= set(journal["parts"].values()) else []


def _make_dataset(directory: Location, fragments: list[ds.Fragment]) -> ds.Dataset:
    if not fragments:
        raise QEError(f"{directory} holds no finished scores. Give the --output of qe stream.")
    schema = unify_schemas(directory, [fragment.physical_schema for fragment in fragments])
    return ds.FileSystemDataset(fragments, schema, ds.ParquetFileFormat())
