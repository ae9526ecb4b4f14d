"""Replaces a set of files in a directory as one transaction, on storage that has no transactions.

The journal is written first, so the next lock holder can replay it after a crash. During the replay the
directory contains a marker that is not valid Parquet, so a reader fails instead of reading a mixture.
"""

import json
import re
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor

from qe_core.base.atomic import TEMPORARY_NAME
from qe_pipelines.storage.locations import Location

STAGING_DIRECTORY = "_work"
JOURNAL_FILE = f"{STAGING_DIRECTORY}/swap.json"
INCOMPLETE_MARKER = "INCOMPLETE.parquet"
_MARKER_TEXT = b"forum-qe has not finished writing this directory. If it is not running, run it again.\n"
_STAGED_NAME = re.compile(rf"[0-9a-f]{{16}}\.\w+|{TEMPORARY_NAME.pattern}")
IO_THREAD_COUNT = 16  # object storage has high latency but allows concurrent requests


def mark_incomplete(directory: Location) -> None:
    directory.child(INCOMPLETE_MARKER).write_bytes(_MARKER_TEXT)


def commit_files(
    directory: Location, parts: Mapping[str, str], final_files: Mapping[str, str], obsolete: Collection[str]
) -> None:
    """Move `parts`, then `final_files` in order, then delete `obsolete`. The caller holds the lock.

    Both mappings go from a name in the staging directory to a name in `directory`.
    """
    plan = {"parts": parts, "last": final_files, "obsolete": sorted(obsolete)}
    directory.child(JOURNAL_FILE).write_bytes(json.dumps(plan).encode())
    replay_journal(directory)


def replay_journal(directory: Location) -> None:
    """Apply the journal if there is one. This is idempotent."""
    journal, staging = directory.child(JOURNAL_FILE), directory.child(STAGING_DIRECTORY)
    if not journal.exists():
        return
    plan, staged_files = json.loads(journal.read_bytes()), staging.list_entries()

    def move_file(names: tuple[str, str]) -> None:
        if names[0] in staged_files:
            staging.child(names[0]).move_to(directory.child(names[1]))

    if not directory.child(INCOMPLETE_MARKER).exists():
        mark_incomplete(directory)
    with ThreadPoolExecutor(IO_THREAD_COUNT) as executor:
        list(executor.map(move_file, plan["parts"].items()))
        for names in plan["last"].items():
            move_file(names)
        directory.sync_directory()
        list(executor.map(Location.delete, map(directory.child, plan["obsolete"])))
    directory.child(INCOMPLETE_MARKER).delete()
    directory.sync_directory()
    journal.delete()


def clear_staging_directory(directory: Location, keep: Collection[str] = ()) -> None:
    """Delete the files whose names this program generates, except those in `keep`."""
    staging = directory.child(STAGING_DIRECTORY)
    for name in staging.list_entries():
        if _STAGED_NAME.fullmatch(name) and name not in keep:
            staging.child(name).delete()


def remove_staging_directory(directory: Location) -> None:
    clear_staging_directory(directory)
    directory.child(STAGING_DIRECTORY).remove_if_empty()
