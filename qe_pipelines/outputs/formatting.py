"""Converts scored rows to text. Columns keep their input types, so a post may be bytes."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa

MAX_CELL_CHARS = 15_000  # in characters, which may each take two of the 32,767 units that Excel allows
_FORMULA = "[=+\\-@＝＋－＠]"
_STARTS_FORMULA = re.compile(rf"\s*{_FORMULA}|\t")
_CONTROL_CHARS = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]")
_WEB_URL = re.compile(r'https?://[^\s/\\"<>][^\s"<>]{0,2000}', re.IGNORECASE)


def format_value(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else "" if value is None else str(value)


def get_web_url(value: object) -> str | None:
    """Return the value of a `url` column if it is safe as a link: http or https, with a host.

    >>> get_web_url(" HTTPS://example.org/t/1 "), get_web_url("javascript:alert(1)"), get_web_url(None)
    ('HTTPS://example.org/t/1', None, None)
    """
    url = format_value(value).strip()
    return url if url.isprintable() and _WEB_URL.fullmatch(url) else None


def escape_cell(text: str, delimiter: str = ",") -> str:
    """Prevent formula injection, also in a spreadsheet that splits cells at another delimiter.

    >>> escape_cell("=1+1"), escape_cell("a;=1+1"), escape_cell("1 - 1")
    ("'=1+1", 'a; =1+1', '1 - 1')
    """
    text = _CONTROL_CHARS.sub("\ufffd", re.sub(r"\r\n?", "\n", text))
    other_delimiters = ",;\t\n".replace(delimiter, "")
    text = re.sub(rf'(?<=[{other_delimiters}])(?="*{_FORMULA})', " ", text)
    if len(text) > MAX_CELL_CHARS:
        text = f"{text[:MAX_CELL_CHARS]} [{len(text) - MAX_CELL_CHARS:,} more characters]"
    return f"'{text}" if _STARTS_FORMULA.match(text) else text


def unescape_cell(text: str) -> str:
    return text[1:] if text.startswith("'") and _STARTS_FORMULA.match(text, 1) else text


def format_count(count: int, noun: str = "row") -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_finding(finding: Mapping[str, Any]) -> str:
    """Return the code, and the message unless it was redacted."""
    return f"{finding['code']}: {finding['message']}" if finding["message"] else finding["code"]


def to_python_rows(table: pa.Table) -> list[dict[str, Any]]:
    """Convert `table`, truncating timestamps to the microseconds that `datetime` supports."""
    for index, field in enumerate(table.schema):
        if pa.types.is_timestamp(field.type) and field.type.unit == "ns":
            microseconds = table[index].cast(pa.timestamp("us", field.type.tz), safe=False)
            table = table.set_column(index, field.name, microseconds)
    return table.to_pylist()


def to_json_lines(table: pa.Table) -> Iterator[str]:
    for row in to_python_rows(table):
        try:
            yield json.dumps(row, ensure_ascii=False, default=format_value, allow_nan=False)
        except ValueError:
            yield json.dumps(_replace_non_finite(row), ensure_ascii=False, default=format_value)


def _replace_non_finite(value: Any) -> Any:
    """Replace NaN and infinities, which JSON cannot represent, with None."""
    if isinstance(value, dict):
        return {key: _replace_non_finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_replace_non_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
