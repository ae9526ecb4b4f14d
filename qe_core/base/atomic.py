"""Atomic, durable creation of a local file or directory."""

import ctypes
import os
import re
import shutil
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

TEMPORARY_NAME = re.compile(r"\.[0-9a-f]{32}\.draft")  # what a killed writer leaves behind
_AT_FDCWD, _EXCHANGE_FLAG = -100, 2


@contextmanager
def write_atomically(destination: Path, *, directory: bool = False, overwrite: bool = True) -> Iterator[Path]:
    """Yield a temporary sibling of `destination`, and rename it there if the block raises nothing.

    Args:
        destination: The final path. Its parent must exist.
        directory: Create the temporary path as an empty directory. Otherwise the caller creates a file.
        overwrite: If false, a directory that a concurrent writer has put at `destination` is kept.
    """
    temporary_path = destination.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        if directory:
            temporary_path.mkdir()
        yield temporary_path
        for path in (*temporary_path.rglob("*"), temporary_path):
            sync_path(path)
        try:
            temporary_path.replace(destination)
        except OSError:
            if not (directory and destination.is_dir()):
                raise
            if overwrite:
                _exchange_directories(temporary_path, destination)
        sync_path(destination.parent)
    finally:
        if directory:
            shutil.rmtree(temporary_path, ignore_errors=True)
        else:
            temporary_path.unlink(missing_ok=True)


def sync_path(path: Path) -> None:
    """Flush a file's content, or a directory's entries, to disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _exchange_directories(new: Path, old: Path) -> None:
    """Swap two directories in one system call, or by three renames on file systems that lack it (NFS)."""
    libc = ctypes.CDLL(None)
    if sys.platform == "darwin":
        status = libc.renamex_np(bytes(new), bytes(old), _EXCHANGE_FLAG)
    else:
        rename = getattr(libc, "renameat2", None)
        status = rename(_AT_FDCWD, bytes(new), _AT_FDCWD, bytes(old), _EXCHANGE_FLAG) if rename else -1
    if status:
        backup = old.with_name(f".{old.name}.{uuid.uuid4().hex}.backup")
        try:
            old.rename(backup)
            new.rename(old)
        finally:
            if backup.exists():
                backup.rename(new if old.exists() else old)
