"""Limits BLAS to one thread during scoring. The matrices are small, so more threads only spin."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_get_controller = cache(ThreadpoolController)
_lock, _active_limit, _user_count = threading.Lock(), ExitStack(), 0


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """The limit is process-wide, so overlapping calls share it and the last to end restores the setting."""
    global _user_count
    with _lock:
        if not _user_count:
            _active_limit.enter_context(_get_controller().limit(limits=1, user_api="blas"))
        _user_count += 1
    try:
        yield
    finally:
        with _lock:
            _user_count -= 1
            if not _user_count:
                _active_limit.close()
