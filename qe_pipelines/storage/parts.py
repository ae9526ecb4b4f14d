"""Parquet part files with JSON metadata in their footer."""

import json
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from qe_pipelines.storage.locations import Location, wrap_write_errors

_METADATA_KEY = b"forum-qe"


class PartMetadata(NamedTuple):
    row_count: int
    metadata: dict[str, Any]


def write_part(file: Location, table: pa.Table, get_metadata: Callable[[], Mapping[str, Any]]) -> None:
    """Write `table`. `get_metadata` runs after encoding, so it can include the encoding time."""
    # Statistics and dictionaries of whole posts cost time and help no query.
    indexed = [name for name in table.schema.names if name not in ("source", "target")]
    content = pa.BufferOutputStream()
    with pq.ParquetWriter(
        content,
        table.schema,
        use_dictionary=indexed,
        write_statistics=indexed,
        write_page_checksum=True,
        coerce_timestamps="us",  # Spark refuses a file with nanosecond timestamps
        allow_truncated_timestamps=True,
    ) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({_METADATA_KEY: json.dumps(get_metadata())})
    with wrap_write_errors(file.parent):
        file.write_bytes(content.getvalue())


def read_part_metadata(file: Location) -> PartMetadata | None:
    """Return None if the file is missing, corrupt or written by another program."""
    try:
        footer = pq.read_metadata(file.path, filesystem=file.filesystem)
    except FileNotFoundError, pa.ArrowInvalid:
        return None
    encoded = (footer.metadata or {}).get(_METADATA_KEY)
    return encoded and PartMetadata(footer.num_rows, json.loads(encoded))
