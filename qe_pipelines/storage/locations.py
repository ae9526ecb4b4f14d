"""Files and directories on local disk or object storage, through Arrow's file systems."""

import os
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import pyarrow as pa
from pyarrow import fs

from qe_core.base.atomic import TEMPORARY_NAME as TEMPORARY_NAME
from qe_core.base.atomic import sync_path, write_atomically
from qe_core.base.errors import QEError


@cache
def _connect(bucket: str, options: str) -> tuple[fs.FileSystem, str]:
    """Return the file system and the bucket's path within it."""
    if not bucket:
        return fs.LocalFileSystem(), ""
    try:
        return fs.FileSystem.from_uri(f"{bucket}?{options}" if options else bucket)
    except (pa.ArrowException, OSError) as error:
        cause = str(error).replace(options, "") if options else error
        raise QEError(
            f"Cannot reach {bucket}: {cause}. Use a path, or an s3://, gs:// or abfs:// URI."
        ) from None


@dataclass(frozen=True)
class Location:
    """A picklable path or URI. `str(location)` contains no credential."""

    key: str  # absolute, within the bucket if there is one
    bucket: str = ""  # such as s3://exports
    options: str = field(default="", repr=False)  # the URI's query, which may hold a token

    @classmethod
    def from_uri(cls, path_or_uri: str | Path | Location) -> Location:
        if isinstance(path_or_uri, Location):
            return path_or_uri
        text = str(path_or_uri).removeprefix("file://")
        if "://" not in text:
            return cls(os.path.normpath(Path(text).expanduser().absolute()))
        uri = urlsplit(text, allow_fragments=False)
        if ":" in uri.netloc and "@" in text:
            raise QEError(
                "A URI holds a secret key, which would show in process lists and logs. "
                "Give it in the environment, such as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
            )
        return cls(uri.path.rstrip("/"), f"{uri.scheme}://{uri.netloc}", uri.query)

    def __str__(self) -> str:
        return self.bucket + self.key

    @property
    def uri(self) -> str:
        """The inverse of `from_uri`. It may contain a token, so do not log it."""
        return f"{self}?{self.options}" if self.options else str(self)

    @property
    def is_local(self) -> bool:
        return not self.bucket

    @property
    def filesystem(self) -> fs.FileSystem:
        return _connect(self.bucket, self.options)[0]

    @property
    def path(self) -> str:
        return _connect(self.bucket, self.options)[1].rstrip("/") + self.key

    @property
    def name(self) -> str:
        return posixpath.basename(self.key)

    @property
    def parent(self) -> Location:
        return replace(self, key=posixpath.dirname(self.key))

    def child(self, name: str) -> Location:
        return replace(self, key=f"{self.key.rstrip('/')}/{name}")

    def get_info(self) -> fs.FileInfo:
        return self.filesystem.get_file_info(self.path)

    def exists(self) -> bool:
        return self.get_info().type != fs.FileType.NotFound

    def is_directory(self) -> bool:
        return self.get_info().type == fs.FileType.Directory

    def list_entries(self, *, recursive: bool = False) -> dict[str, fs.FileInfo]:
        """Return the entries by relative path, sorted. A missing directory has none."""
        entries = self.filesystem.get_file_info(fs.FileSelector(self.path, True, recursive))
        return {
            info.path[len(self.path) :].lstrip("/"): info
            for info in sorted(entries, key=lambda entry: entry.path)
        }

    def make_directory(self) -> None:
        if self.is_local:
            Path(self.key).mkdir(parents=True, exist_ok=True)

    def touch(self) -> None:
        """Create the file. Unlike `write_bytes`, this keeps an existing inode and any lock on it."""
        if self.is_local:
            Path(self.key).touch()
        else:
            self.write_bytes(b"")

    def read_bytes(self) -> bytes:
        with self.filesystem.open_input_stream(self.path, compression=None) as file:
            return file.read()

    def write_bytes(self, content: bytes | pa.Buffer) -> None:
        """Write the file atomically and durably."""
        if not self.is_local:
            with self.filesystem.open_output_stream(self.path, compression=None) as upload:
                upload.write(content)
            return
        with write_atomically(Path(self.key)) as temporary_path:
            temporary_path.write_bytes(content)

    def sync_directory(self) -> None:
        """Make this directory's entries durable."""
        if self.is_local:
            sync_path(Path(self.key))

    def move_to(self, destination: Location) -> None:
        try:
            self.filesystem.move(self.path, destination.path)
        except NotImplementedError:  # Azure Blob Storage without a hierarchical namespace
            destination.write_bytes(self.read_bytes())
            self.delete()

    def remove_if_empty(self) -> None:
        if self.is_local:
            with suppress(OSError):
                Path(self.key).rmdir()

    def delete(self) -> None:
        with suppress(FileNotFoundError):
            self.filesystem.delete_file(self.path)


@contextmanager
def wrap_write_errors(location: Location) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise QEError(
            f"Cannot write to {location} ({error.strerror or error}). "
            "Check its permissions and free disk space, or change --output."
        ) from None
