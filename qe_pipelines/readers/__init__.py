"""Input: sources, file formats and column mapping. `source.py` has the interfaces."""

from qe_pipelines.readers.in_memory import (
    get_read_errors,
    read_parallel,
    read_rows,
    read_text,
    read_valid_rows,
)
from qe_pipelines.readers.inputs import InputPlan, plan_inputs, selects_night
from qe_pipelines.readers.source import ReadOptions, is_file_input
from qe_pipelines.readers.splits import CorruptInputError, InputSplit

__all__ = [
    "CorruptInputError",
    "InputPlan",
    "InputSplit",
    "ReadOptions",
    "get_read_errors",
    "is_file_input",
    "plan_inputs",
    "read_parallel",
    "read_rows",
    "read_text",
    "read_valid_rows",
    "selects_night",
]
