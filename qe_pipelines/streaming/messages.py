"""Conversion of messages to rows, and of scored rows to messages."""

import json
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache

import pyarrow as pa

from qe_core.base.schema import SIDES
from qe_pipelines.connectors.brokers import Message, Result
from qe_pipelines.outputs.formatting import to_json_lines
from qe_pipelines.outputs.redaction import redact_text
from qe_pipelines.outputs.stream_files import DIGEST_COLUMN, EXTRA_COLUMN, MESSAGE_ID_COLUMN, compute_digest
from qe_pipelines.outputs.stream_schema import is_field_name
from qe_pipelines.readers.column_types import to_text_or_json
from qe_pipelines.readers.columns import KNOWN_COLUMNS, find_column
from qe_pipelines.readers.records import add_nested_fields, build_known_columns, parse_json_object

MAX_RESULT_BYTES = 900_000  # Kafka's default message limit is 1 MB
_MAX_SHORT_FIELD_CHARS = 200  # such a field stays in a result that is sent without its text
_MINIMAL_COLUMNS = [MESSAGE_ID_COLUMN, "qe_score", "qe_verdict", "qe_flags"]


def decode_messages(
    messages: Sequence[Message], column_mapping: Mapping[str, str], kept_fields: Collection[str] | None = None
) -> tuple[pa.Table, list[str | None]]:
    """Return a row per message, under a fixed schema, and for each malformed message the reason.

    A message that is not an object has its whole content in `source`. A deleted one is not malformed.

    Args:
        column_mapping: The field name for a canonical column name, where they differ.
        kept_fields: If given, the only unknown fields to store in EXTRA_COLUMN.
    """
    mapping = tuple(column_mapping.items())
    records, extras, parse_errors, missing_names = [], [], {}, {}
    for row, message in enumerate(messages):
        fields = _parse_fields(message.content)
        if isinstance(fields, tuple):
            parse_errors[row], content = fields
            fields = {column_mapping.get("source", "source"): content}
        add_nested_fields([fields], column_mapping)
        known, others = _split_field_names(tuple(fields), mapping)
        records.append({name: fields[input_name] for name, input_name in known.items()})
        extra = {name: fields[name] for name in others if kept_fields is None or name in kept_fields}
        extras.append(to_text_or_json(extra) if extra else None)
        if missing := [side for side in SIDES if side not in known]:
            missing_names[row] = column_mapping.get(missing[0], missing[0])

    builder = build_known_columns(records, lambda _: "The message")
    builder.add_text(EXTRA_COLUMN, extras)
    for row, name in missing_names.items():
        builder.mark_invalid(row, f"has no field {name!r}")
    for row, error in parse_errors.items():
        builder.errors[row] = f"The message {error}."
    digests = [compute_digest(message.timestamp, message.get_bytes()) for message in messages]
    table = (
        builder.build_table()
        .add_column(0, MESSAGE_ID_COLUMN, pa.array([message.id for message in messages], pa.string()))
        .add_column(1, DIGEST_COLUMN, pa.array(digests, pa.int64()))
    )
    errors = zip(messages, builder.errors, strict=True)
    return table, [None if message.content == {} else error for message, error in errors]


def _parse_fields(content: bytes | Mapping[bytes, bytes]) -> dict | tuple[str, str]:
    """Return the fields, or an error description and the raw text."""
    if isinstance(content, bytes):
        text = content.decode("utf-8", "surrogateescape").removeprefix("\ufeff")
        parsed = parse_json_object(text)
        return parsed if isinstance(parsed, dict) else (parsed, text)
    if not content:
        return "was deleted from the queue before it was scored", ""
    if len(content) == 1:
        return _parse_fields(*content.values())
    return {
        name.decode("utf-8", "replace"): value.decode("utf-8", "surrogateescape")
        for name, value in content.items()
    }


@lru_cache(64)
def _split_field_names(
    names: tuple[str, ...], mapping: tuple[tuple[str, str], ...]
) -> tuple[dict[str, str], list[str]]:
    """Return the field name of each canonical column that is present, and the other field names."""
    input_names = {name: find_column(dict(mapping).get(name, name), names) for name in KNOWN_COLUMNS}
    known = {name: input_name for name, input_name in input_names.items() if input_name is not None}
    return known, [name for name in names if name not in known.values()]


def encode_results(scored: pa.Table) -> list[Result]:
    """Return the JSON of each row. A result over MAX_RESULT_BYTES is sent without its text."""
    scored = scored.drop_columns(DIGEST_COLUMN)
    result_columns = [name for name in scored.schema.names if name.startswith("qe_")]
    keys, extras = scored[MESSAGE_ID_COLUMN].to_pylist(), scored[EXTRA_COLUMN].to_pylist()
    results = []
    for row, line in enumerate(to_json_lines(scored)):
        value = _add_extra_fields(line, extras[row])
        if len(value) > MAX_RESULT_BYTES:
            redacted = redact_text(scored.slice(row, 1), kept_columns=result_columns)
            value = _add_extra_fields(next(to_json_lines(redacted)), extras[row], short_only=True)
            if len(value) > MAX_RESULT_BYTES:
                value = next(to_json_lines(redacted.select(_MINIMAL_COLUMNS))).encode()
        results.append(Result(keys[row], value))
    return results


def _add_extra_fields(line: str, extra: str | None, *, short_only: bool = False) -> bytes:
    """Add the fields in `extra` to the JSON object `line`, with their JSON types. `line` takes precedence."""
    if not extra:
        return line.encode()
    fields = {
        name: value
        for name, value in json.loads(extra, parse_constant=lambda _: None).items()  # JSON has no NaN
        if is_field_name(name) and not (short_only and len(str(value)) > _MAX_SHORT_FIELD_CHARS)
    }
    return json.dumps(fields | json.loads(line), ensure_ascii=False).encode("utf-8", "backslashreplace")
