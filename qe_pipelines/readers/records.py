"""Converts Python values to Arrow columns. An invalid value invalidates only its own row."""

import json
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from itertools import accumulate, chain
from types import NoneType

import pyarrow as pa

from qe_core.base.schema import READ_ERROR, SIDES
from qe_pipelines.readers.column_types import escape_surrogates, parse_text_list, to_text_or_json
from qe_pipelines.readers.columns import KNOWN_COLUMNS, LIST_COLUMNS, find_column
from qe_pipelines.readers.formats.text_file import NOT_UTF8
from qe_pipelines.readers.splits import CorruptInputError

MAX_KEYS, _MAX_STRUCT_FIELDS = 1_000, 100
MAX_JSON_DEPTH = 500  # below Python's recursion limit, so a parsed value can be serialized again
NOT_AN_OBJECT = "is not a JSON object"
_NON_BRACKETS = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[^"\[\]{}]++')


class TableBuilder:
    """Builds a table with a `READ_ERROR` column. `describe_row(index)` locates a row in an error message."""

    def __init__(self, row_count: int, describe_row: Callable[[int], str]) -> None:
        self.columns: dict[str, pa.Array] = {}
        self.errors: list[str | None] = [None] * row_count
        self.describe_row = describe_row

    def mark_invalid(self, row: int, cause: str) -> None:
        self.errors[row] = self.errors[row] or f"{self.describe_row(row)} {cause}."

    def add_text(self, name: str, values: Sequence[str | None]) -> None:
        try:
            self.columns[name] = pa.array(values, pa.string())
        except UnicodeEncodeError:
            escaped = [value and escape_surrogates(value) for value in values]
            for row in (row for row, value in enumerate(values) if value != escaped[row]):
                self.mark_invalid(row, NOT_UTF8)
            self.columns[name] = pa.array(escaped, pa.string())

    def add_records(self, records: Sequence[Mapping], text_names: Collection[str]) -> None:
        """Add a column per key. Columns in `text_names` must be text; other types are inferred."""
        for key in dict.fromkeys(chain.from_iterable(records)):
            name, values = escape_surrogates(key), [record.get(key) for record in records]
            value_types = set(map(type, values)) - {NoneType}
            if value_types <= {str} and (value_types or key in text_names) and key not in LIST_COLUMNS:
                self.add_text(name, values)
            elif key in LIST_COLUMNS:
                self.add_lists(name, values)
            elif key not in text_names and (array := _infer_array(values, value_types)) is not None:
                self.columns[name] = array
            else:
                self.add_values_as_text(name, values, must_be_text=key in text_names)

    def add_values_as_text(self, name: str, values: list, *, must_be_text: bool) -> None:
        if not set(map(type, values)) <= {str, NoneType}:
            for row, value in enumerate(values):
                if must_be_text and not isinstance(value, str | None):
                    self.mark_invalid(row, f"has a {name} that is not text")
            values = [to_text_or_json(value) for value in values]
        self.add_text(name, values)

    def add_lists(self, name: str, values: list) -> None:
        for row, value in enumerate(values):
            if isinstance(value, list | tuple) and all(isinstance(item, str | None) for item in value):
                values[row] = [item and escape_surrogates(item) for item in value]
            elif isinstance(value, str):
                values[row] = parse_text_list(value)
            elif value is not None:
                self.mark_invalid(row, f"has {name} that are not a list of texts")
                values[row] = [escape_surrogates(to_text_or_json(value) or "")]
        self.columns[name] = pa.array(values, pa.list_(pa.string()))

    def build_table(self) -> pa.Table:
        errors = pa.array([error and escape_surrogates(error) for error in self.errors], pa.string())
        return pa.table({**self.columns, READ_ERROR: errors})


def build_known_columns(records: Sequence[Mapping], describe_row: Callable[[int], str]) -> TableBuilder:
    """Add exactly the `KNOWN_COLUMNS`, so that the schema does not depend on the records."""
    builder = TableBuilder(len(records), describe_row)
    for name in KNOWN_COLUMNS:
        values = [record.get(name) for record in records]
        if name in LIST_COLUMNS:
            builder.add_lists(name, values)
        else:
            builder.add_values_as_text(name, values, must_be_text=name in SIDES)
    return builder


def build_json_table(
    parsed: Sequence[dict | str],
    mapping: Mapping[str, str],
    describe_row: Callable[[int], str],
    get_raw_text: Callable[[int], str],
) -> pa.Table:
    """Build a column for each key, and for each nested field that `mapping` names.

    Args:
        parsed: Objects, or error descriptions. An invalid row keeps `get_raw_text(row)` as its source.
        mapping: The input name of each mapped column.
    """
    objects = [record for record in parsed if isinstance(record, dict)]
    add_nested_fields(objects, mapping)
    keys = list(dict.fromkeys(chain.from_iterable(objects)))
    if len(keys) > MAX_KEYS:
        raise CorruptInputError(
            f"{describe_row(0)} and the next have over {MAX_KEYS:,} different fields. Export fewer."
        )
    text_names = [find_column(name, keys) or name for name in (mapping.get(side, side) for side in SIDES)]
    builder, records = TableBuilder(len(parsed), describe_row), []
    for row, item in enumerate(parsed):
        if isinstance(item, str):
            builder.mark_invalid(row, item)
        records.append({text_names[0]: get_raw_text(row)} if isinstance(item, str) else item)
    builder.add_records(records, text_names)
    return builder.build_table()


def add_nested_fields(records: Sequence[dict], mapping: Mapping[str, str]) -> None:
    """Copy each nested value that `mapping` names to the top level of `records`, under its dotted name."""
    for path in (name for name in mapping.values() if "." in name):
        for record in records:
            if path not in record and (value := get_nested_value(record, path)) is not None:
                record[path] = value


def get_nested_value(value: object, dotted_name: str) -> object:
    """Return the value at a path of keys and list indices, or None.

    >>> get_nested_value({"Post": {"translations": ["a", "b"]}}, "post.translations.1")
    'b'
    """
    for part in dotted_name.split("."):
        if isinstance(value, dict):
            value = value.get(part if part in value else find_column(part, list(value)))
        elif isinstance(value, list) and part.isdecimal() and int(part) < len(value):
            value = value[int(part)]
        else:
            return None
    return value


def parse_json_object(text: str) -> dict | str:
    """Return the parsed object, or an error description that never quotes `text`."""
    if is_too_deep(text):
        return f"is nested too deeply (over {MAX_JSON_DEPTH} levels)"
    try:
        record = json.loads(text)
    except json.JSONDecodeError as error:
        return f"is not valid JSON ({error.msg.removesuffix(' at')} at character {error.pos + 1})"
    except ValueError:
        return "has a number that is too long"
    if not isinstance(record, dict):
        return NOT_AN_OBJECT
    return record if len(record) <= MAX_KEYS else f"has over {MAX_KEYS:,} fields"


def is_too_deep(text: str) -> bool:
    """Check the depth before parsing, because the parser's own limit depends on the thread's stack."""
    if len(text) <= MAX_JSON_DEPTH or text.count("[") + text.count("{") <= MAX_JSON_DEPTH:
        return False
    steps = (1 if bracket in "[{" else -1 for bracket in _NON_BRACKETS.sub("", text))
    return any(depth > MAX_JSON_DEPTH for depth in accumulate(steps))


def _infer_array(values: list, value_types: set[type]) -> pa.Array | None:
    """Return the values as one lossless Arrow type that Parquet can store, or None."""
    if len(value_types) > 1 and value_types != {int, float}:
        return None
    if value_types == {dict} and len(set(chain.from_iterable(filter(None, values)))) > _MAX_STRUCT_FIELDS:
        return None  # the keys are data, not field names
    with suppress(pa.ArrowException, OverflowError, UnicodeEncodeError):
        if _is_storable(data_type := pa.infer_type(values)):
            return pa.array(values, data_type)
    return None


def _is_storable(data_type: pa.DataType, depth: int = 16) -> bool:
    if not pa.types.is_nested(data_type):
        return True
    child_types = [data_type.field(index).type for index in range(data_type.num_fields)]
    return bool(depth and child_types) and all(
        _is_storable(child_type, depth - 1) for child_type in child_types
    )
