"""Reads results with the commands that docs/nightly.md gives for each Parquet reader."""

import re
from pathlib import Path

import pyarrow as pa

from qe_pipelines.outputs import list_files

_PAGE = Path(__file__).parents[2] / "docs" / "nightly.md"
READERS = ("pyarrow", "pandas", "DuckDB", "Polars")


def read_rows(reader, directory, **variables):
    """Run the documented code for `reader` on `directory`, and return its `table` as a list of dicts."""
    code = re.search(rf"^# {reader}\n(.*?)(?=^# |^```)", _PAGE.read_text(), re.MULTILINE | re.DOTALL)[1]
    variables |= {"files": list_files(directory), "root": str(directory)}
    exec(code, variables)
    table = variables["table"]
    return (table.toArrow() if reader == "Spark" else pa.table(table)).to_pylist()
