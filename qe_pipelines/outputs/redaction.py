"""Removes post text from scored rows, for `--no-text`."""

from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from qe_pipelines.outputs.results import PARTITION_COLUMN

_TAG_COLUMNS = ("id", "thread_id", "source_lang", "target_lang", "system", "message_id", PARTITION_COLUMN)
# A URL may spell out a topic's title, so it is kept only if it consists of a host, numbers and these words.
_ROUTE_WORDS = "[dfpt]|[tp]?id|page|index|php|(?:view|show)?(?:forum|topic|thread|post|comment)s?"
_TEXTLESS_URL = rf"(?i)^https?://[a-z0-9.-]+(?::\d+)?(?:[/?#](?:[-/?#&=._\d]|{_ROUTE_WORDS})*)?$"
_DISCOURSE_SLUG = r"/t/[^/]*[^/\d][^/]*/(\d+(?:/\d+)?)$"  # Discourse resolves /t/-/12/3 without the slug


def redact_text(table: pa.Table, kept_columns: Collection[str]) -> pa.Table:
    """Drop every unknown text column, and the findings' messages, which quote posts."""
    columns = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if name == "qe_findings":
            columns[name] = _redact_messages(column.combine_chunks())
        elif name in _TAG_COLUMNS or name in kept_columns or not _may_hold_text(column.type):
            columns[name] = column
        elif name == "url" and pa.types.is_string(column.type):
            urls = pc.replace_substring_regex(column, _DISCOURSE_SLUG, r"/t/-/\1")
            columns[name] = pc.if_else(pc.match_substring_regex(urls, _TEXTLESS_URL), urls, None)
    return pa.table(columns)


def _may_hold_text(data_type: pa.DataType) -> bool:
    """A struct counts as text, because its field names may be keys that came from a post."""
    if pa.types.is_list(data_type) or pa.types.is_large_list(data_type) or pa.types.is_dictionary(data_type):
        return _may_hold_text(data_type.value_type)
    is_numeric = pa.types.is_primitive(data_type) or pa.types.is_decimal(data_type)
    return not (is_numeric or data_type in (pa.null(), pa.uuid()))


def _redact_messages(findings: pa.ListArray) -> pa.ListArray:
    fields, values = list(findings.type.value_type), findings.values
    children = [
        pa.nulls(len(values), field.type) if field.name == "message" else values.field(field.name)
        for field in fields
    ]
    return type(findings).from_arrays(findings.offsets, pa.StructArray.from_arrays(children, fields=fields))
