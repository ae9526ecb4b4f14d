"""The columns of a stream's directory, which grow as messages bring new fields.

Parquet readers take their schema from the first file by name. That is SCHEMA_FILE, which has every column
and no row, so an old file cannot hide a new column.
"""

import json

import pyarrow as pa
import pyarrow.parquet as pq

from qe_core.base.errors import QEError
from qe_pipelines.outputs.stream_files import EXTRA_COLUMN, STREAM_FILE_PATTERN
from qe_pipelines.readers.column_types import escape_surrogates, to_text_or_json
from qe_pipelines.storage.locations import Location

SCHEMA_FILE = "schema.parquet"
MAX_COLUMN_COUNT, MAX_NAME_CHARS = 200, 64  # any other field is only in EXTRA_COLUMN


def is_field_name(name: str) -> bool:
    """Whether a message's field `name` may become a field of its result."""
    is_reserved = name.casefold().startswith("qe_")
    return 0 < len(name) <= MAX_NAME_CHARS and name.isprintable() and not is_reserved


def extend_schema(directory: Location, table: pa.Table) -> pa.Table:
    """Return `table` with a text column per field in EXTRA_COLUMN, and with the directory's other columns.

    New columns are added to SCHEMA_FILE. The caller holds the directory's lock.
    """
    file = directory.child(SCHEMA_FILE)
    is_stored = file.exists()
    names = [SCHEMA_FILE] if is_stored else filter(STREAM_FILE_PATTERN.fullmatch, directory.list_entries())
    schemas = [pq.read_schema(directory.child(name).path, filesystem=file.filesystem) for name in names]
    schema = unify_schemas(directory, [*schemas, table.schema])
    extras = table[EXTRA_COLUMN].to_pylist() if EXTRA_COLUMN in table.schema.names else []
    records: list[dict] = [json.loads(extra) if extra else {} for extra in extras]
    # DuckDB and Spark ignore the case of column names, so only the first spelling gets a column.
    spellings = {name.casefold(): name for name in schema.names}
    columns = dict(zip(table.schema.names, table.columns, strict=True))
    for name in dict.fromkeys(name for record in records for name in record):
        if is_field_name(name) and name.casefold() not in spellings and len(schema) < MAX_COLUMN_COUNT:
            spellings[name.casefold()] = name
            schema = schema.append(pa.field(name, pa.string()))
        if is_field_name(name) and name in schema.names and name not in columns:
            texts = (to_text_or_json(record.get(name)) for record in records)
            columns[name] = pa.array([text and escape_surrogates(text) for text in texts], pa.string())
    if not is_stored or schema.names != schemas[0].names:
        content = pa.BufferOutputStream()
        pq.write_table(schema.empty_table(), content)
        file.write_bytes(content.getvalue())
    return pa.table(
        [columns.get(field.name, pa.nulls(len(table), field.type)) for field in schema], schema=schema
    )


def unify_schemas(directory: Location, schemas: list[pa.Schema]) -> pa.Schema:
    try:
        return pa.unify_schemas(schemas, promote_options="permissive").remove_metadata()
    except pa.ArrowException as error:
        raise QEError(f"{directory} has a column of another type: {error}. Use a new directory.") from None
