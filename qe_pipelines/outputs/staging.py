"""Collects a run's shards in a staging directory, then replaces the previous result in one transaction."""

import json
import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any

import pyarrow as pa

from qe_core.base.atomic import TEMPORARY_NAME
from qe_core.base.errors import QEError
from qe_pipelines.outputs.results import FORMAT_VERSION, MANIFEST_FILE, PRODUCT, read_result
from qe_pipelines.storage import commit_journal as journal
from qe_pipelines.storage.locations import Location, wrap_write_errors
from qe_pipelines.storage.lock import LOCK_FILE, lock_directory
from qe_pipelines.storage.parts import PartMetadata, read_part_metadata, write_part

# Not ".parquet": DuckDB and Polars search `_work` too, and would read staged shards as part of the result.
SHARD_SUFFIX, ERROR_SUFFIX = ".shard", ".failed"


def prepare_output_directory(directory: Location) -> None:
    """Create `directory`. Raise `QEError` if it contains files and was not written by this program."""
    if directory.get_info().is_file:
        raise QEError(f"{directory} is a file. Give a directory for the output.")
    entries = directory.list_entries(recursive=True)
    files = [name for name, info in entries.items() if info.is_file and name[0] != "."]
    if files and LOCK_FILE not in files and not read_result(directory):
        raise make_foreign_file_error(directory, files[0])
    with wrap_write_errors(directory):
        directory.make_directory()


def make_foreign_file_error(directory: Location, name: str) -> QEError:
    return QEError(f"{directory} contains {name}, which is not this command's output. Use a new directory.")


class StagedOutput:
    """The uncommitted result in a locked `directory`. `shard_ids` are fingerprints, in input order."""

    def __init__(
        self, directory: Location, shard_ids: Sequence[str], validate_lock: Callable[[], None]
    ) -> None:
        self.directory, self.staging_directory = directory, directory.child(journal.STAGING_DIRECTORY)
        self.previous_result = read_result(directory)
        self.completed_shards: dict[str, PartMetadata] = {}
        self._validate_lock = validate_lock
        self._old_parts = set(self.previous_result.manifest["parts"] if self.previous_result else ())
        self._parts = {shard: f"part-{index:06}-{shard}.parquet" for index, shard in enumerate(shard_ids)}

    @classmethod
    @contextmanager
    def open(cls, directory: Location, shard_ids: Sequence[str], *, dated: bool) -> Iterator[StagedOutput]:
        """Lock `directory`, complete an interrupted commit, and find the reusable shards."""
        prepare_output_directory(directory)
        with ExitStack() as stack:
            with wrap_write_errors(directory):
                validate_lock = stack.enter_context(lock_directory(directory))
                journal.replay_journal(directory)
                staging = cls(directory, shard_ids, validate_lock)
                staging._prepare_directory(dated)
            yield staging

    def _prepare_directory(self, dated: bool) -> None:
        for name, info in self.directory.list_entries(recursive=True).items():
            # A reader would include such a file in the result.
            is_visible = info.is_file and name.endswith(".parquet") and name[0] not in "._"
            if is_visible and name not in self._old_parts and name != journal.INCOMPLETE_MARKER:
                raise make_foreign_file_error(self.directory, name)
            if TEMPORARY_NAME.fullmatch(name):
                self.directory.child(name).delete()
        self.staging_directory.make_directory()
        journal.clear_staging_directory(self.directory, keep={shard + SHARD_SUFFIX for shard in self._parts})
        # An empty directory would read as an empty result. A marker in a partition would block the others.
        if not self.previous_result and not dated:
            journal.mark_incomplete(self.directory)
        self.scan_completed_shards()

    @property
    def row_count(self) -> int:
        return sum(shard.row_count for shard in self.completed_shards.values())

    def scan_completed_shards(self) -> None:
        """Add the shards that this run or an earlier one has written to `completed_shards`."""
        staged_files = self.staging_directory.list_entries()

        def read_metadata(shard_id: str) -> PartMetadata | None:
            if shard_id + SHARD_SUFFIX in staged_files:
                return read_part_metadata(self.staging_directory.child(shard_id + SHARD_SUFFIX))
            name = self._parts[shard_id]
            return read_part_metadata(self.directory.child(name)) if name in self._old_parts else None

        missing = [shard_id for shard_id in self._parts if shard_id not in self.completed_shards]
        with ThreadPoolExecutor(journal.IO_THREAD_COUNT) as executor:
            shards = zip(missing, executor.map(read_metadata, missing), strict=True)
            self.completed_shards.update((shard_id, metadata) for shard_id, metadata in shards if metadata)

    def get_shard_file(self, shard_id: str) -> Location:
        """Return the file of a completed shard: a staged one, or else a part of the previous result."""
        staged = self.staging_directory.child(shard_id + SHARD_SUFFIX)
        return staged if staged.exists() else self.directory.child(self._parts[shard_id])

    def replace_shard(self, shard_id: str, table: pa.Table, metadata: dict[str, Any]) -> None:
        self._validate_lock()
        write_part(self.staging_directory.child(shard_id + SHARD_SUFFIX), table, lambda: metadata)
        self.completed_shards[shard_id] = PartMetadata(len(table), metadata)

    def commit(self, metadata: Mapping[str, Any], sidecar_files: Mapping[str, bytes]) -> None:
        """Publish the shards, `sidecar_files` and a manifest that includes `metadata`."""
        parts = {name: self.completed_shards[shard_id].row_count for shard_id, name in self._parts.items()}
        manifest = {"product": PRODUCT, "format": FORMAT_VERSION, **metadata}
        manifest |= {"side_files": list(sidecar_files), "parts": parts}
        contents = {**sidecar_files, MANIFEST_FILE: json.dumps(manifest, indent=1).encode()}
        final_files = {f"{secrets.token_hex(8)}.side": name for name in contents}
        old_sidecars = self.previous_result.manifest["side_files"] if self.previous_result else ()
        obsolete = self._old_parts.union(old_sidecars).difference(parts, contents)
        with wrap_write_errors(self.directory):
            for staged_name, name in final_files.items():
                self.staging_directory.child(staged_name).write_bytes(contents[name])
            self._validate_lock()
            moves = {shard_id + SHARD_SUFFIX: name for shard_id, name in self._parts.items()}
            journal.commit_files(self.directory, moves, final_files, obsolete)
            journal.remove_staging_directory(self.directory)
