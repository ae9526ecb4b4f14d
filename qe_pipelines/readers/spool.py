"""Splits for inputs that can be read only once or only whole: queries, pipes, workbooks and XML.

Their rows are stored as Parquet, whose bytes depend only on the values. The first `MAX_INLINE_BYTES` travel
inside the splits, to any worker. The rest goes to a temporary file, which on Linux has no name and so cannot
outlive the process.
"""

import hashlib
import math
import os
import sys
import tempfile
import weakref
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from qe_core.base.errors import QEError
from qe_pipelines.readers import splits
from qe_pipelines.readers.column_types import unify_schemas
from qe_pipelines.readers.splits import CorruptInputError, InputSplit, SourcePlan

MAX_INLINE_BYTES = 8 << 20


def make_temporary_file() -> IO[bytes]:
    return tempfile.TemporaryFile() if sys.platform == "linux" else tempfile.NamedTemporaryFile()


def get_temporary_path(file: IO[bytes]) -> str:
    """Return a path by which this user's other processes can open a file from `make_temporary_file`."""
    return f"/proc/{os.getpid()}/fd/{file.fileno()}" if sys.platform == "linux" else file.name


class _Spool:
    """Shared by all live splits of this process. The file is deleted with the last of them."""

    def __init__(self) -> None:
        self.byte_count, self.path = 0, ""
        self.file: IO[bytes] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {"path": self.path}

    def append(self, content: bytes) -> _Chunk:
        digest = hashlib.sha256(content).hexdigest()
        self.byte_count += len(content)
        if self.byte_count <= MAX_INLINE_BYTES:
            return _Chunk(self, digest, len(content), content=content)
        try:
            file = self.file or self._create_file()
            offset = file.tell()
            file.write(content)
            file.flush()
        except OSError as error:
            raise QEError(
                f"Cannot buffer the input in {tempfile.gettempdir()}: {error.strerror}. Set TMPDIR elsewhere."
            ) from None
        return _Chunk(self, digest, len(content), offset)

    def _create_file(self) -> IO[bytes]:
        self.file = file = make_temporary_file()
        self.path = get_temporary_path(file)
        weakref.finalize(self, file.close)
        return file


_live_spools = weakref.WeakValueDictionary[int, _Spool]()  # by process id


@dataclass(frozen=True)
class _Chunk:
    spool: _Spool
    digest: str
    size: int
    offset: int = 0
    content: bytes = field(default=b"", repr=False)

    def read(self) -> pa.Table:
        content = self.content
        if not content and Path(self.spool.path).is_file():
            with Path(self.spool.path).open("rb") as file:
                content = os.pread(file.fileno(), self.size, self.offset)
        if hashlib.sha256(content).hexdigest() != self.digest:
            raise CorruptInputError(
                "The input is buffered on the machine that runs the command, and a worker cannot read it. "
                "Use --runner local, or export the input to shared storage as Parquet."
            )
        return pq.ParquetFile(pa.BufferReader(content)).read(use_threads=False)


def spool_tables(tables: Iterable[pa.Table]) -> SourcePlan:
    """Store `tables` one at a time. Fingerprints depend on the content alone, so a repeated read resumes."""
    spool, schema, stored_splits = _live_spools.setdefault(os.getpid(), _Spool()), pa.schema([]), []
    for table in tables:
        if len(set(table.schema.names)) < table.num_columns:
            return SourcePlan(table.schema, [])  # the caller reports the duplicate name
        schema = unify_schemas([schema, table.schema])
        split_count = max(math.ceil(len(table) / splits.SPLIT_ROWS), table.nbytes // splits.SPLIT_BYTES, 1)
        step = max(math.ceil(len(table) / split_count), 1)
        for rows in (table.slice(start, step) for start in range(0, len(table), step)):
            stream = pa.BufferOutputStream()
            pq.write_table(rows, stream, compression="zstd", use_dictionary=False, write_statistics=False)
            chunk = spool.append(stream.getvalue().to_pybytes())
            stored_splits.append(InputSplit(len(rows), rows.nbytes, chunk.digest, chunk.read))
    return SourcePlan(schema, stored_splits)
