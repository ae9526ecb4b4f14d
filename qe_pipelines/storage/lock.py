"""An exclusive lock on a directory that is released, or expires, when its holder is killed."""

import fcntl
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from qe_core.base.errors import QEError
from qe_pipelines.storage.locations import Location

LOCK_FILE = "_qe.lock"  # never deleted: it also marks the directory as our output
LEASE_SECONDS = 60
_LEASE_DIRECTORY = "_qe.leases"


class LockedError(QEError):
    """Another process is writing to the directory."""


def lock_directory(directory: Location) -> AbstractContextManager[Callable[[], None]]:
    """Lock `directory`. The context value is a function that raises `LockedError` if the lock is lost."""
    return _acquire_file_lock(directory) if directory.is_local else _acquire_lease(directory)


@contextmanager
def _acquire_file_lock(directory: Location) -> Iterator[Callable[[], None]]:
    with Path(directory.child(LOCK_FILE).key).open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise LockedError(
                f"Another run is writing to {directory}. Wait for it, or choose another directory."
            ) from None
        yield lambda: None


@contextmanager
def _acquire_lease(directory: Location) -> Iterator[Callable[[], None]]:
    """Write a lease object, then list the others.

    Listing is strongly consistent, so at least one of two concurrent writers detects the other.
    """
    leases, name = directory.child(_LEASE_DIRECTORY), uuid.uuid4().hex
    lease, released, renewed_at = leases.child(name), threading.Event(), time.time()

    def is_fresh() -> bool:
        return time.time() - renewed_at < LEASE_SECONDS * 3 / 4

    def renew_lease() -> None:
        nonlocal renewed_at
        while not released.wait(LEASE_SECONDS / 6) and is_fresh():
            with suppress(OSError):
                started_at = time.time()
                lease.write_bytes(b"held")
                renewed_at = started_at if is_fresh() else renewed_at

    def validate_lease() -> None:
        if not is_fresh():
            raise LockedError(
                f"This run lost its lease on {directory}, and another run may hold it. Run it again."
            )

    directory.child(LOCK_FILE).touch()
    lease.write_bytes(b"held")
    renewal_thread = threading.Thread(target=renew_lease, daemon=True)
    renewal_thread.start()
    try:
        other_leases = leases.list_entries()
        now = other_leases.pop(name).mtime_ns  # the object store's clock, like the other timestamps
        if any(now - other.mtime_ns < LEASE_SECONDS * 1e9 for other in other_leases.values()):
            raise LockedError(
                f"Another run is writing to {directory}. Wait for it. "
                f"If it was killed, its lease expires within {LEASE_SECONDS} seconds."
            )
        for expired in other_leases:
            leases.child(expired).delete()
        yield validate_lease
    finally:
        released.set()
        renewal_thread.join()
        with suppress(OSError):  # the lease expires anyway
            lease.delete()
