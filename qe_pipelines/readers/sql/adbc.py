"""What the ADBC drivers share: streaming a result to Arrow, and their errors."""

import re
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager

import pyarrow as pa
from adbc_driver_manager import Error, dbapi

from qe_core.base.errors import QEError

_DRIVER_PREFIX = re.compile(r"^[A-Z_]+: |\[(libpq|SQLite)\] ")
_QUOTED_DATA = re.compile(r'(: |value )".*', re.DOTALL)  # as in: invalid input syntax for type integer: "..."


@contextmanager
def wrap_database_errors(source: object, secrets: Collection[str] = ()) -> Iterator[None]:
    """Raise `QEError` with the first line of a driver's message, without `secrets` or a row's data."""
    try:
        yield
    except (Error, pa.ArrowException, OSError) as error:
        message = str(error)
        for secret in sorted(filter(None, secrets), key=len, reverse=True):
            message = message.replace(secret, "***")
        cause = _QUOTED_DATA.sub(r"\1(not shown)", _DRIVER_PREFIX.sub("", message).strip().partition("\n")[0])
        cause = " ".join(cause.split()).rstrip(".")
        raise QEError(
            f"Cannot read {source}: {cause}. Check the connection and the query, and run again."
        ) from None


def fetch_tables(cursor: dbapi.Cursor, source: object) -> Iterator[pa.Table]:
    """Yield the result batch by batch, in types that Parquet can store, after one empty table."""
    reader = cursor.fetch_record_batch()
    if not reader.schema:
        raise QEError(f"The query on {source} returns no columns. Write a SELECT statement.")
    for field in reader.schema:
        if pa.types.is_interval(field.type):
            raise QEError(
                f"The column {field.name!r} of {source} is an interval. Cast it to text in the query."
            )
    yield _convert_types(pa.Table.from_batches([], reader.schema))
    for batch in reader:
        yield _convert_types(pa.Table.from_batches([batch]))


def _convert_types(table: pa.Table) -> pa.Table:
    columns = []
    for column in table.columns:
        if isinstance(data_type := column.type, pa.BaseExtensionType):
            column = pa.chunked_array([chunk.storage for chunk in column.chunks], data_type.storage_type)
            if data_type == pa.uuid() or getattr(data_type, "type_name", "") == "uuid":
                column = pa.array(
                    [value and str(uuid.UUID(bytes=value)) for value in column.to_pylist()], pa.string()
                )
        columns.append(column)
    return pa.table(columns, names=table.schema.names)
