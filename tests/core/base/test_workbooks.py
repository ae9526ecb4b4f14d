from datetime import datetime

import pytest

from qe_core.base import workbooks
from qe_core.base.errors import QEError
from tests.support.workbooks import make_workbook


def read_all(content):
    return {title: list(rows) for title, rows in workbooks.read_worksheets(content, "a.xlsx")}


def test_cells_are_read_as_text():
    row = ["007", 7, 0.1 + 0.2, None, True, datetime(2027, 1, 2), "a_x000D_\nb", "#NAME?"]
    expected = ["007", "7", "0.3", "", "TRUE", "2027-01-02", "a\r\nb", "#NAME?"]
    assert read_all(make_workbook([[], row], [["é"]])) == {"Sheet1": [[], expected], "Sheet2": [["é"]]}


@pytest.mark.parametrize(
    "content", [b"", b"id,source", make_workbook([["a"]])[:-30]], ids=["empty", "csv", "truncated"]
)
def test_invalid_workbook_raises_error(content):
    with pytest.raises(QEError, match="not a valid xlsx"):
        read_all(content)


def test_size_limit_applies_to_uncompressed_content(monkeypatch):
    monkeypatch.setattr(workbooks, "MAX_WORKBOOK_BYTES", 30_000)
    with pytest.raises(QEError, match="uncompressed"):
        read_all(make_workbook([["a" * 32_000]]))
