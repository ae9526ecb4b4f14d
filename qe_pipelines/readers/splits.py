"""Splits: row ranges of an input that can be read independently, in any process."""

import threading
import zlib
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyarrow as pa

from qe_core.base.errors import QEError

SPLIT_BYTES = 4 << 20
SPLIT_ROWS = 16_384


class CorruptInputError(QEError):
    """One source cannot be read. The other sources are still processed."""


@dataclass(frozen=True)
class InputSplit:
    row_count: int
    byte_count: int  # uncompressed
    fingerprint: str  # changes when the rows do
    read: Callable[[], pa.Table]  # must be picklable


class SourcePlan(NamedTuple):
    """One source's schema, under its own column names, and its splits in order."""

    schema: pa.Schema
    splits: list[InputSplit]
    validate_unchanged: Callable[[], None] | None = None  # raises if rows were added after planning


def chunk_records[T](records: Iterable[T], get_size: Callable[[Any], int] = len) -> Iterator[list[T]]:
    """Group records into chunks of at most `SPLIT_ROWS` rows and about `SPLIT_BYTES` bytes."""
    chunk: list[T] = []
    size = 0
    for record in records:
        chunk.append(record)
        size += get_size(record)
        if size >= SPLIT_BYTES or len(chunk) == SPLIT_ROWS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


@contextmanager
def wrap_read_errors(source: object) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise CorruptInputError(
            f"{source} is not valid text. Export it again, or check --encoding."
        ) from None
    except (pa.ArrowException, OSError, EOFError, zlib.error) as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise CorruptInputError(f"{source} cannot be read ({cause}). Export or copy it again.") from None


def make_modified_error(source: object) -> CorruptInputError:
    return CorruptInputError(f"{source} changed while it was being read. Run again once it is complete.")


class _CursorCache(threading.local):
    """Keeps sequential streams, such as gzip files and row groups, open between splits.

    A worker reads splits in order, so it decodes such a stream once instead of once per split.
    """

    MAX_OPEN_STREAMS = 2  # the two sides of line-aligned text

    def __init__(self) -> None:
        self.streams: dict[Hashable, tuple[int, Any, Iterator]] = {}

    def read_range(
        self, stream_key: Hashable, start: int, stop: int, open_blocks: Callable[[], Iterator]
    ) -> list:
        """Return items `start` to `stop` of a stream of byte blocks or record batches."""
        position, block, remaining = self.streams.pop(stream_key, (stop + 1, None, iter(())))
        if position > start:
            position, block, remaining = 0, b"", open_blocks()
        slices = []
        while block is not None:
            if position + len(block) > start:
                slices.append(block[max(start - position, 0) : stop - position])
            if position + len(block) >= stop:
                self.streams[stream_key] = position, block, remaining
                break
            position, block = position + len(block), next(remaining, None)
        while len(self.streams) > self.MAX_OPEN_STREAMS:
            del self.streams[next(iter(self.streams))]
        return slices


cursors = _CursorCache()
