"""Plain or compressed text files of any encoding, as lines of UTF-8."""

import io
import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import PurePosixPath
from typing import IO

from qe_core.base.decoding import detect_encoding
from qe_pipelines.readers.splits import SPLIT_BYTES, CorruptInputError
from qe_pipelines.storage.locations import Location

_logger = logging.getLogger(__name__)

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
MAX_LINE_BYTES = 64 << 20
SAMPLE_BYTES = 1 << 20
NOT_UTF8 = "is not UTF-8 text. Save the file as UTF-8, or give its --encoding"
_ENDS_IN_CR = re.compile(r"[^\r\n]*+\r++(?!\n)")


def get_format_suffix(file: Location) -> str:
    """Return the suffix that names the format: `.csv` for `posts.CSV.gz`."""
    name = PurePosixPath(file.name.lower())
    return PurePosixPath(name.stem).suffix if name.suffix in COMPRESSIONS else name.suffix


def _get_compression(file: Location) -> str | None:
    return COMPRESSIONS.get(PurePosixPath(file.name.lower()).suffix)


def open_bytes(file: Location) -> io.BufferedReader:
    stream = file.filesystem.open_input_stream(file.path, compression=_get_compression(file))
    return io.BufferedReader(stream, SAMPLE_BYTES)


def decode_utf8(content: bytes) -> str:
    """Invalid bytes become lone surrogates, so that they invalidate only their own row."""
    return content.decode("utf-8-sig", "surrogateescape")


def split_lines(content: bytes) -> list[str]:
    lines = decode_utf8(content).replace("\r\n", "\n").split("\n")
    return lines if lines[-1] else lines[:-1]


@dataclass(frozen=True)
class TextFile:
    """A text file whose content is read as UTF-8 in which only \\n ends a line."""

    location: Location
    encoding: str = "utf-8"
    has_cr_newlines: bool = False  # as Excel's "Macintosh CSV" does
    sample: str = field(default="", repr=False, compare=False)  # the first lines

    @classmethod
    def open(cls, location: Location, encoding: str | None, *, is_table: bool = True) -> TextFile:
        """Detect the encoding, unless it is given, and the line terminator.

        A table's terminator is that of its first line. Free text uses \\r only if it has no \\n.
        """
        with open_bytes(location) as stream:
            content = stream.read(SAMPLE_BYTES)
        if len(content) == SAMPLE_BYTES:
            content = content[: content.rfind(b" ") & ~3] or content  # a truncated character looks corrupt
            content = content.rstrip(bytes(range(0x80, 0x100)))
        if not encoding:
            encoding = detect_encoding(content)
            if not encoding.startswith("utf"):
                _logger.warning("Reading %s as %s. If that is wrong, give --encoding.", location, encoding)
        sample = content.decode(encoding, "replace").removeprefix("\ufeff")
        has_cr_newlines = bool(_ENDS_IN_CR.match(sample)) and (is_table or "\n" not in sample)
        return cls(
            location, encoding, has_cr_newlines, re.sub("\r\n?", "\n", sample) if has_cr_newlines else sample
        )

    @property
    def is_seekable(self) -> bool:
        """Whether offsets in the content are offsets in the stored file."""
        return not (self._is_transcoded or _get_compression(self.location))

    @property
    def _is_transcoded(self) -> bool:
        return self.encoding != "utf-8" or self.has_cr_newlines

    def read_lines(self) -> Iterator[bytes]:
        """Yield each line, including its terminator."""
        with self._open_stream() as stream:
            lines = iter(partial(stream.readline, MAX_LINE_BYTES), stream.read(0))
            for line in map(_encode, lines) if self._is_transcoded else lines:
                if len(line) >= MAX_LINE_BYTES:
                    raise CorruptInputError(
                        f"{self.location} has a line of over {MAX_LINE_BYTES >> 20} MB. Check its format."
                    )
                yield line

    def read_blocks(self) -> Iterator[bytes]:
        """Yield the content in blocks of whole lines."""
        with self._open_stream() as stream:
            while block := stream.read(SPLIT_BYTES) + stream.readline(MAX_LINE_BYTES):
                yield _encode(block) if self._is_transcoded else block

    def read_text(self, max_bytes: int, hint: str) -> str:
        """Return the whole content, or raise `CorruptInputError` with `hint` if it is over `max_bytes`."""
        content = bytearray()
        for block in self.read_blocks():
            content += block
            if len(content) > max_bytes:
                raise CorruptInputError(f"{self.location} is over {max_bytes >> 20} MB. {hint}")
        return content.decode("utf-8-sig", "surrogateescape")

    def _open_stream(self) -> IO:
        stream, newline = open_bytes(self.location), None if self.has_cr_newlines else "\n"
        return (
            io.TextIOWrapper(stream, self.encoding, "surrogateescape", newline)
            if self._is_transcoded
            else stream
        )


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")
