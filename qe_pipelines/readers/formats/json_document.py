"""JSON that is not one object per line: an array, indented objects, or an object that wraps the rows."""

import json
import logging
import re
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa

from qe_core.base.schema import SIDES
from qe_pipelines.readers import records
from qe_pipelines.readers.columns import find_column
from qe_pipelines.readers.formats.text_file import TextFile
from qe_pipelines.readers.source import ReadOptions
from qe_pipelines.readers.splits import CorruptInputError, SourcePlan, chunk_records
from qe_pipelines.readers.spool import spool_tables

_logger = logging.getLogger(__name__)

MAX_DOCUMENT_BYTES = 256 << 20
_DOCUMENT_START = re.compile(r"\s*(\[\s*[{\]]|\{[ \t\r]*\n|\{[^\n]*:\s*\[[ \t\r]*\n)")
_LIST_OF_ROWS = re.compile(r":\s*\[\s*[{\[\]]")
_WHITESPACE = re.compile(r"\s*")


def is_document(sample: str) -> bool:
    """Whether a file that starts with `sample` has to be parsed whole."""
    is_one_line = "\n" not in sample.strip()
    return bool(_DOCUMENT_START.match(sample) or (is_one_line and _LIST_OF_ROWS.search(sample)))


def plan_splits(file: TextFile, options: ReadOptions) -> SourcePlan:
    items = (item for value in _parse_values(file) for item in _unwrap_rows(value, file.location, options))
    chunks = chunk_records(enumerate(items, 1), lambda item: _estimate_size(item[1]))
    return spool_tables(_build_table(chunk, file.location.name, options) for chunk in chunks)


def zip_result_rows(result: Mapping[str, Any]) -> list[Any]:
    """Convert the `columns` and `rows` of a Data Explorer result to objects."""
    names = list(map(str, result["columns"]))
    return [
        dict(zip(names, row, strict=True)) if isinstance(row, list) and len(row) == len(names) else row
        for row in result["rows"]
    ]


def _parse_values(file: TextFile) -> Iterator[Any]:
    """Yield the top-level values. jq writes several, one after another."""
    text = file.read_text(MAX_DOCUMENT_BYTES, "Write one object per line, as jq -c '.[]' does.")
    decoder, offset = json.JSONDecoder(), len(text) - len(text.lstrip())
    if records.is_too_deep(text):
        raise CorruptInputError(
            f"{file.location} is nested too deeply (over {records.MAX_JSON_DEPTH} levels)."
        )
    while offset < len(text):
        try:
            value, offset = decoder.raw_decode(text, offset)
        except ValueError as error:  # the message gives the position and does not quote the text
            raise CorruptInputError(
                f"{file.location} is not valid JSON ({error}). Export it again."
            ) from None
        yield value
        offset = whitespace.end() if (whitespace := _WHITESPACE.match(text, offset)) else offset


def _unwrap_rows(value: Any, source: object, options: ReadOptions) -> list[Any]:
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    names = [options.get_input_name(side) for side in SIDES]
    if any(
        find_column(name, list(value)) or records.get_nested_value(value, name) is not None for name in names
    ):
        return [value]
    if isinstance(value.get("columns"), list) and isinstance(value.get("rows"), list):
        if len(value["rows"]) == value.get("default_limit"):
            _logger.warning("%s has as many rows as Data Explorer's limit, so it may be truncated.", source)
        return zip_result_rows(value)
    lists = [item for item in value.values() if isinstance(item, list) and item and isinstance(item[0], dict)]
    return lists[0] if len(lists) == 1 else [] if value.get("rows") == [] else [value]


def _estimate_size(item: Any) -> int:
    return (
        sum(len(value) for value in item.values() if isinstance(value, str)) if isinstance(item, dict) else 0
    )


def _build_table(items: list[tuple[int, Any]], file_name: str, options: ReadOptions) -> pa.Table:
    return records.build_json_table(
        [item if isinstance(item, dict) else records.NOT_AN_OBJECT for _, item in items],
        options.columns,
        lambda row: f"Item {items[row][0]} of {file_name}",
        lambda row: json.dumps(items[row][1], ensure_ascii=False),
    )
