"""The review sheet: a CSV file or a workbook that reviewers annotate."""

import csv
import io

from qe_core.base.errors import QEError
from qe_pipelines.outputs.formatting import escape_cell, format_finding, get_web_url
from qe_pipelines.review.sample_manifest import get_manifest_location, serialize_sample
from qe_pipelines.review.sampling import ReviewSample
from qe_pipelines.storage.locations import Location, wrap_write_errors

MAX_FINDINGS = 5
_WIDE_COLUMNS = ("source", "target", "post_edit", "why")


def write_sheet(
    sample: ReviewSample, file: Location, *, delimiter: str = ",", weight: str | None = None
) -> None:
    for existing in filter(Location.exists, (file, get_manifest_location(file))):
        raise QEError(f"{existing} exists, and may contain annotations. Give --output another file name.")
    rows = [_make_row(post, weight) for post in sample.posts]
    header = [name for name in rows[0] if name != "url" or any(row["url"] for row in rows)]
    cells = [header, *([row[name] for name in header] for row in rows)]
    cells = [[escape_cell(cell, delimiter) for cell in row] for row in cells]
    content = (
        _encode_workbook(cells) if file.name.lower().endswith(".xlsx") else _encode_csv(cells, delimiter)
    )
    with wrap_write_errors(file):
        file.parent.make_directory()
        get_manifest_location(file).write_bytes(serialize_sample(sample))
        file.write_bytes(content)


def _encode_csv(rows: list[list[str]], delimiter: str) -> bytes:
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue().encode("utf-8-sig")  # Excel needs the BOM to read UTF-8


def _encode_workbook(rows: list[list[str]]) -> bytes:
    from openpyxl import Workbook
    from openpyxl.styles import Alignment

    workbook, content = Workbook(), io.BytesIO()
    worksheet, alignment = workbook.worksheets[0], Alignment(wrap_text=True, vertical="top")
    worksheet.freeze_panes = "A2"
    for row_number, row in enumerate(rows, 1):
        for column_number, (name, text) in enumerate(zip(rows[0], row, strict=True), 1):
            # The text format keeps a post-edit that starts with = from becoming a formula.
            cell = worksheet.cell(row_number, column_number, text)
            cell.data_type, cell.number_format, cell.alignment = "s", "@", alignment
            if row_number == 1:
                worksheet.column_dimensions[cell.column_letter].width = 50 if name in _WIDE_COLUMNS else 16
            elif name == "url" and text:
                cell.hyperlink = cell.value
    workbook.save(content)
    return content.getvalue()


def _make_row(post: dict, weight: str | None) -> dict[str, str]:
    findings = [finding for finding in post["qe_findings"] if finding["severity"] != "note"]
    row = {
        "item": post["item"],
        "source": post["source"],
        "target": post["target"],
        "verdict": "",
        "post_edit": "",
        "why": " | ".join(map(format_finding, findings[:MAX_FINDINGS])) or "spot check",
        "qe_score": "" if post["qe_score"] is None else f"{post['qe_score']:.2f}",
        "pair": post["qe_pair"] or "",
        "system": post["system"],
        "id": post["id"],
        "url": get_web_url(post["url"]) or "",
    }
    if weight:
        row.setdefault(weight, f"{post['weight']:.15g}")
    return row
