"""The backslash escapes of PostgreSQL's COPY text format and of Spark's CSV."""

import logging
import re

from qe_pipelines.readers.formats.text_file import TextFile
from qe_pipelines.readers.source import Escapes

_logger = logging.getLogger(__name__)

_COPY_CONTROLS = dict(zip("bfnrtv", "\b\f\n\r\t\v", strict=True))
_COPY_NULL = re.compile(rb"\\N(?<![^\t\n]\\N)(?![^\t\r\n])")  # a whole cell
_COPY_ESCAPE = re.compile(rb"\\[bfnrtv\\]")
# COPY escapes a carriage return and the backslash of a Windows path, and never doubles quotes.
_NOT_COPY = re.compile(rb'\r|:\\(?<=\b[A-Z]:\\)[bfnrtv]|"(?<![^\t\n]")[^\t\n"]*""')
_SPARK_FILE = re.compile(r"part-\d+-.*-c\d+\.csv")
_SPARK_TOKEN = re.compile(r'\\["\\]|"')
_DOUBLED_QUOTE = re.compile(rb'""(?:\w|(?<=\w""))')


def detect_escapes(file: TextFile, delimiter: str, width: int) -> list[Escapes]:
    """Return the conventions that the file may follow, the most likely first."""
    has_backslash = has_null = has_escaped_quote = has_doubled_quote = has_other_signs = False
    is_valid_copy, is_named_by_spark = delimiter == "\t", _SPARK_FILE.match(file.location.name)
    for block in file.read_blocks():
        has_doubled_quote |= bool(is_named_by_spark and _DOUBLED_QUOTE.search(block))
        if is_valid_copy:
            lines = block.rstrip(b"\r\n").removesuffix(b"\n\\.")
            is_rectangular = lines.count(b"\t") == (width - 1) * (lines.count(b"\n") + 1)
            has_other_signs = has_other_signs or not is_rectangular or bool(_NOT_COPY.search(block))
        if b"\\" in block:
            has_backslash, has_escaped_quote = True, has_escaped_quote or b'\\"' in block
            if is_valid_copy:
                remainder, null_count = _COPY_NULL.subn(b"", lines)
                has_null, is_valid_copy = (
                    has_null or null_count > 0,
                    b"\\" not in _COPY_ESCAPE.sub(b"", remainder),
                )
    if has_backslash and is_valid_copy and (has_null or not has_other_signs):
        if not has_null:
            _logger.warning(
                "Reading %s as PostgreSQL COPY text, in which \\n is a line break. "
                "Give --escapes postgres to confirm that, or --escapes none to keep the backslashes.",
                file.location,
            )
        return ["postgres"]
    if has_backslash and is_named_by_spark and not has_doubled_quote:
        return ["spark", "none"]
    return ["none", "spark"] if has_escaped_quote else ["none"]


def unescape_copy_cell(cell: str) -> str:
    r"""Decode one cell of COPY text. NULL becomes an empty cell, as it is in CSV.

    >>> unescape_copy_cell(r"a\nb\\n"), unescape_copy_cell(r"\N")
    ('a\nb\\n', '')
    """
    if "\\" not in cell:
        return cell
    return (
        "" if cell == r"\N" else re.sub(r"\\(.)", lambda match: _COPY_CONTROLS.get(match[1], match[1]), cell)
    )


def convert_spark_line(line: str, is_in_quotes: bool) -> str:
    r"""Rewrite `\"` and `\\` inside quotes as standard CSV has them. Spark escapes nothing outside quotes."""

    def convert_token(match: re.Match[str]) -> str:
        nonlocal is_in_quotes
        if match[0] == '"':
            is_in_quotes = not is_in_quotes
        elif is_in_quotes:
            return '""' if match[0] == '\\"' else "\\"
        return match[0]

    return _SPARK_TOKEN.sub(convert_token, line) if "\\" in line else line
