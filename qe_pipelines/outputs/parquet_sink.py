"""The Parquet directory of a stream, which stores each message once however often it is delivered.

The files are their own record of what is done: their footers give offset ranges, and a message within a
range is looked up by id and digest. Consumers deduplicate and write while they hold the directory's lock.
"""

import random
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

import pyarrow as pa
import pyarrow.parquet as pq

from qe_pipelines.outputs.compaction import compact_directory
from qe_pipelines.outputs.staging import make_foreign_file_error, prepare_output_directory
from qe_pipelines.outputs.stream_files import (
    DELETED_DIGEST,
    DIGEST_COLUMN,
    MESSAGE_ID_COLUMN,
    STREAM_FILE_PATTERN,
    OffsetRanges,
    get_offset_ranges,
    make_file_name,
    ranges_overlap,
    read_ranges,
    write_stream_file,
)
from qe_pipelines.outputs.stream_schema import SCHEMA_FILE, extend_schema
from qe_pipelines.storage.commit_journal import INCOMPLETE_MARKER, STAGING_DIRECTORY, replay_journal
from qe_pipelines.storage.locations import Location, wrap_write_errors
from qe_pipelines.storage.lock import LOCK_FILE, LockedError, lock_directory

LOCK_TIMEOUT_SECONDS = 10


class ParquetSink:
    def __init__(self, directory: Location) -> None:
        prepare_output_directory(directory)
        for name in directory.list_entries():
            is_visible = name[0] not in "._" and (name.endswith(".parquet") or "=" in name)
            is_stream_file = STREAM_FILE_PATTERN.fullmatch(name) or name in (INCOMPLETE_MARKER, SCHEMA_FILE)
            if is_visible and not is_stream_file:
                raise make_foreign_file_error(directory, name)
        self.directory = directory
        self._ranges_by_file: dict[str, OffsetRanges] = {}
        self._refresh_index()  # refuses a later format before the stream takes a message
        with wrap_write_errors(directory):
            directory.child(LOCK_FILE).touch()
            directory.child(STAGING_DIRECTORY).make_directory()

    def drop_duplicates(self, table: pa.Table) -> pa.Table:
        """Return the rows that are not stored yet, each once. It is final only under the lock."""
        ids = table[MESSAGE_ID_COLUMN].to_pylist()
        ranges = get_offset_ranges(ids)
        self._refresh_index()
        keys: set[tuple[str, int]] = set()
        for name, file_ranges in self._ranges_by_file.items():
            if ranges_overlap(ranges, file_ranges):
                with suppress(FileNotFoundError):  # compacted since the listing
                    keys.update(_read_keys(self.directory.child(name), ids))
        # The content of a deleted message is unknown, so it matches any stored row with its id.
        keys |= {(message_id, DELETED_DIGEST) for message_id, _ in keys}
        row_mask = []
        for key in zip(ids, table[DIGEST_COLUMN].to_pylist(), strict=True):
            row_mask.append(key not in keys)
            keys.add(key)
        return table if all(row_mask) else table.filter(pa.array(row_mask))

    def write_batch(self, table: pa.Table) -> None:
        """Durably store the rows that no consumer has stored. Raise `LockedError` on a lock timeout."""
        with self._lock() as validate_lock:
            if len(table := self.drop_duplicates(table)):
                table = extend_schema(self.directory, table)
                name, ranges = make_file_name(), get_offset_ranges(table[MESSAGE_ID_COLUMN].to_pylist())
                validate_lock()
                write_stream_file(self.directory.child(name), table, ranges)
                self._ranges_by_file[name] = ranges

    def compact_files(self) -> None:
        with self._lock() as validate_lock:
            compact_directory(self.directory, validate_lock)

    @contextmanager
    def _lock(self) -> Iterator[Callable[[], None]]:
        deadline, backoff_seconds = time.monotonic() + LOCK_TIMEOUT_SECONDS, 0.005
        with wrap_write_errors(self.directory), ExitStack() as stack:
            while True:
                try:
                    validate_lock = stack.enter_context(lock_directory(self.directory))
                    break
                except LockedError:
                    if time.monotonic() > deadline:
                        raise
                    time.sleep(random.uniform(0, backoff_seconds))
                    backoff_seconds *= 1.5
            replay_journal(self.directory)  # completes a compaction that a crash interrupted
            yield validate_lock

    def _refresh_index(self) -> None:
        self._ranges_by_file = {
            name: ranges
            for name in filter(STREAM_FILE_PATTERN.fullmatch, self.directory.list_entries())
            if (ranges := self._ranges_by_file.get(name) or read_ranges(self.directory.child(name)))
        }


def _read_keys(file: Location, ids: list[str]) -> Iterator[tuple[str, int]]:
    columns, filters = [MESSAGE_ID_COLUMN, DIGEST_COLUMN], [(MESSAGE_ID_COLUMN, "in", ids)]
    table = pq.read_table(file.path, columns=columns, filters=filters, filesystem=file.filesystem)
    return zip(*table.to_pydict().values(), strict=True)
