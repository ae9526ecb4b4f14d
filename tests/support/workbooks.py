"""Workbooks for tests."""

import io

import openpyxl


def make_workbook(*sheets):
    """Return an xlsx file with one worksheet for each list of rows."""
    workbook, content = openpyxl.Workbook(), io.BytesIO()
    workbook.remove(workbook.active)
    for number, rows in enumerate(sheets, 1):
        sheet = workbook.create_sheet(f"Sheet{number}")
        for row in rows:
            sheet.append(list(row))
    workbook.save(content)
    return content.getvalue()
