"""Unifies the column types of all sources into one schema."""

import json
from collections.abc import Iterable
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from qe_pipelines.readers.columns import LIST_COLUMNS


def normalize_type(data_type: pa.DataType) -> pa.DataType:
    """Map Arrow's string representations to `string`, and a dictionary to its value type."""
    if pa.types.is_dictionary(data_type):
        return normalize_type(data_type.value_type)
    return pa.string() if data_type in (pa.large_string(), pa.string_view()) else data_type


def unify_schemas(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """Return the union of the columns. A column with incompatible types becomes text."""
    data_types: dict[str, pa.DataType] = {}
    for schema in schemas:
        for field in schema:
            data_type = normalize_type(field.type)
            if data_types.setdefault(field.name, data_type) != data_type:
                candidates = [pa.schema({"": candidate}) for candidate in (data_types[field.name], data_type)]
                try:
                    unified = pa.unify_schemas(candidates, promote_options="permissive")
                    data_types[field.name] = unified.types[0]
                except pa.ArrowException:
                    data_types[field.name] = pa.string()
    return pa.schema(data_types)


def to_text_or_json(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, default=str)


def parse_text_list(text: str | None) -> list[str] | None:
    """Parse a JSON list of strings. Any other text is a list of one item.

    >>> parse_text_list('["a", "b"]'), parse_text_list("[quote]a[/quote]"), parse_text_list("")
    (['a', 'b'], ['[quote]a[/quote]'], None)
    """
    if not text:
        return None
    with suppress(ValueError, RecursionError):
        items = json.loads(text)
        if isinstance(items, list) and all(isinstance(item, str) for item in items):
            return [escape_surrogates(item) for item in items]
    return [escape_surrogates(text)]


def escape_surrogates(text: str) -> str:
    """Replace lone surrogates with backslash escapes, so that the text encodes as UTF-8."""
    return text.encode("utf-8", "backslashreplace").decode()


def get_column_type(name: str, data_type: pa.DataType) -> pa.DataType:
    """Return the output type of an input column."""
    if name in LIST_COLUMNS and normalize_type(data_type) == pa.string():
        return pa.list_(pa.string())
    return data_type


def cast_to_schema(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """Select, order and cast the columns to match `schema`. Missing columns are null."""
    columns = dict(zip(table.schema.names, table.columns, strict=True))

    def cast_column(field: pa.Field) -> pa.Array | pa.ChunkedArray:
        if (values := columns.get(field.name)) is None:
            return pa.nulls(len(table), field.type)
        if values.type == field.type:
            return values
        if field.name in LIST_COLUMNS and normalize_type(values.type) == pa.string():
            return pa.array(map(parse_text_list, values.to_pylist()), field.type)
        if not pa.types.is_nested(values.type):
            return values.cast(options=pc.CastOptions(field.type, allow_invalid_utf8=True))
        items = values.to_pylist()
        return pa.array(map(to_text_or_json, items) if field.type == pa.string() else items, field.type)

    return pa.table([cast_column(field) for field in schema], schema=schema)
