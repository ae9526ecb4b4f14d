"""Ranges of whole lines of a text file, which a worker can read and verify on its own."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace

from qe_pipelines.readers import splits
from qe_pipelines.readers.formats.text_file import TextFile


@dataclass(frozen=True)
class ByteRange:
    """Whole lines, addressed by their offset in the file's uncompressed UTF-8 content."""

    file: TextFile
    start: int
    size: int
    first_line: int
    digest: str

    def read(self) -> bytes:
        location = self.file.location
        if self.file.is_seekable:
            with location.filesystem.open_input_file(location.path) as stream:
                content = stream.read_at(self.size, self.start)
        else:
            stream_key, stop = (self.file, location.get_info().mtime_ns), self.start + self.size
            content = b"".join(splits.cursors.read_range(stream_key, self.start, stop, self.file.read_blocks))
        if hashlib.sha256(content).hexdigest() != self.digest:
            raise splits.make_modified_error(location)
        return content


class ByteRangeBuilder:
    """Tracks the offset and line number while a file's content is added in order."""

    def __init__(self, file: TextFile) -> None:
        self.file, self.start, self.line_number = replace(file, sample=""), 0, 1

    def add(self, lines: Iterable[bytes]) -> ByteRange:
        digest = hashlib.sha256(content := b"".join(lines)).hexdigest()
        byte_range = ByteRange(self.file, self.start, len(content), self.line_number, digest)
        self.start += len(content)
        self.line_number += content.count(b"\n")
        return byte_range
