"""Excel workbooks (xlsx) as rows of text."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, time
from typing import Any

from qe_core.base.errors import QEError

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
MAX_WORKBOOK_BYTES = 512 << 20  # uncompressed
_MAX_ROWS = 1 << 20  # Excel's own limit
_ESCAPED_CONTROL = re.compile("_x(00[01][0-9A-Fa-f])_")  # a carriage return is stored as _x000D_


def read_worksheets(content: bytes, name: object) -> Iterator[tuple[str, Iterator[list[str]]]]:
    """Yield the title and the rows of each visible worksheet of the workbook `name`, or raise `QEError`.

    Cells are text: an empty one is "", and a formula is its stored result. Blank rows are included, so
    a row's position is its number in the spreadsheet. Trailing empty cells may be missing.
    """
    import openpyxl

    with _wrap_errors(name), warnings.catch_warnings(action="ignore"):  # about styles and extensions
        if (
            sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(content)).infolist())
            > MAX_WORKBOOK_BYTES
        ):
            raise QEError(f"{name} is over {MAX_WORKBOOK_BYTES >> 20} MB uncompressed. Save it as CSV.")
        workbook = openpyxl.load_workbook(
            io.BytesIO(content), read_only=True, data_only=True, keep_links=False
        )
    for sheet in workbook.worksheets:
        if sheet.sheet_state == "visible":
            yield sheet.title, _iter_rows(sheet, name)


def _iter_rows(sheet: Any, name: object) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # some writers store a wrong range, which would truncate the rows
    with _wrap_errors(name):
        for index, row in enumerate(sheet.values):
            if index == _MAX_ROWS:
                raise QEError(f"{name} has a worksheet of over {_MAX_ROWS:,} rows. Save it as CSV.")
            yield [_format_cell(value) for value in row]


def _format_cell(value: object) -> str:
    match value:
        case None:
            return ""
        case str():
            return _ESCAPED_CONTROL.sub(lambda match: chr(int(match[1], 16)), value)
        case bool():
            return str(value).upper()
        case float():
            return f"{value:.15g}"  # Excel's precision
        case datetime() if value.time() == time():
            return value.date().isoformat()
    return str(value)


@contextmanager
def _wrap_errors(name: object) -> Iterator[None]:
    try:
        yield
    except QEError:
        raise
    except Exception:  # openpyxl raises whatever its zip, XML and value parsers do, and may quote a cell
        raise QEError(f"{name} is not a valid xlsx workbook. Save it again, without a password.") from None
