"""The Parquet files of a stream. Each footer has the first and last offset of every log in the file."""

import hashlib
import re
import secrets
from collections.abc import Iterable
from datetime import UTC, datetime

import pyarrow as pa

from qe_pipelines.storage.locations import Location
from qe_pipelines.storage.parts import read_part_metadata, write_part
from qe_pipelines.storage.versions import validate_format_version

FORMAT_VERSION = 1
MESSAGE_ID_COLUMN, DIGEST_COLUMN = "message_id", "message_digest"
EXTRA_COLUMN = "extra"  # a JSON object of the message's fields that are not input columns
STREAM_FILE_PATTERN = re.compile(r"stream-\d{8}T\d{12}-[0-9a-f]{8}\.parquet")
TARGET_FILE_BYTES = 8 << 20  # a smaller file may be merged with others

type Offset = list[int]
type OffsetRanges = dict[str, list[Offset]]  # first and last, by log


def compute_digest(timestamp: int, content: bytes) -> int:
    digest = hashlib.blake2b(b"%d %s" % (timestamp, content), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)


DELETED_DIGEST = compute_digest(0, b"")  # of a message that was deleted between delivery and scoring


def make_file_name() -> str:
    return f"stream-{datetime.now(UTC):%Y%m%dT%H%M%S%f}-{secrets.token_hex(4)}.parquet"


def get_offset_ranges(ids: Iterable[str]) -> OffsetRanges:
    """
    >>> get_offset_ranges(["posts/9-1", "posts/10-0", "posts/9-0"])
    {'posts': [[9, 0], [10, 0]]}
    """
    offsets_by_log: dict[str, list[Offset]] = {}
    for id in ids:
        log, _, offset = id.rpartition("/")
        offsets_by_log.setdefault(log, []).append(list(map(int, offset.split("-"))))
    return {log: [min(offsets), max(offsets)] for log, offsets in offsets_by_log.items()}


def merge_ranges(all_ranges: Iterable[OffsetRanges]) -> OffsetRanges:
    merged: OffsetRanges = {}
    for ranges in all_ranges:
        for log, (first, last) in ranges.items():
            known = merged.get(log, [first, last])
            merged[log] = [min(known[0], first), max(known[1], last)]
    return merged


def ranges_overlap(left: OffsetRanges, right: OffsetRanges) -> bool:
    return any(
        log in right and first <= right[log][1] and right[log][0] <= last
        for log, (first, last) in left.items()
    )


def write_stream_file(file: Location, table: pa.Table, ranges: OffsetRanges) -> None:
    write_part(file, table, lambda: {"format": FORMAT_VERSION, "ranges": ranges})


def read_ranges(file: Location) -> OffsetRanges | None:
    """Return None if `file` is missing or corrupt."""
    if (footer := read_part_metadata(file)) is None:
        return None
    validate_format_version(footer.metadata, FORMAT_VERSION, file)
    return footer.metadata["ranges"]
