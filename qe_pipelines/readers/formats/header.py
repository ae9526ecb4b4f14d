"""The header of a CSV file or a worksheet."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass

from qe_core.base.csv_header import MAX_HEADER_LINE, HeaderCandidate, find_header
from qe_core.base.schema import SIDES
from qe_pipelines.readers import columns
from qe_pipelines.readers.formats.text_file import MAX_LINE_BYTES
from qe_pipelines.readers.source import ReadOptions

csv.field_size_limit(MAX_LINE_BYTES)


@dataclass(frozen=True)
class Header:
    cells: list[str]  # as written, with any empty trailing ones
    names: list[str]
    indices: dict[str, int]  # of the text and identifier columns, by canonical name
    has_leading_keys: bool = False  # the first column is known to hold keys, from rows outside this split

    @classmethod
    def from_cells(cls, cells: list[str], source: object, options: ReadOptions) -> Header:
        """Raise `MissingColumnError` unless `cells` name the source and target columns."""
        names = [cell.strip().encode("utf-8", "replace").decode() for cell in cells]
        indices = {}
        for canonical_name in (*SIDES, *columns.IDENTIFIER_COLUMNS):
            if name := columns.find_column(options.get_input_name(canonical_name), names):
                indices[canonical_name] = names.index(name)
            elif canonical_name in SIDES:
                # If one cell is not a name, the line may be a post, so none of its cells is logged.
                safe_names = names if all(map(columns.is_printable_name, filter(None, names))) else []
                error = columns.make_missing_column_error(source, canonical_name, options.columns, safe_names)
                raise columns.MissingColumnError(
                    f"{error} The header must be in the first {MAX_HEADER_LINE} lines."
                )
        while not names[-1]:
            names.pop()
        return cls(cells, [name or f"column_{number}" for number, name in enumerate(names, 1)], indices)

    def is_data_row(self, cells: list[str] | None) -> bool:
        """False for a blank row, and for a repeated header in concatenated files."""
        return cells is None or (any(map(str.strip, cells)) and cells != self.cells)


def score_header(cells: Sequence[str], options: ReadOptions) -> float:
    """Return at least 1 if `cells` name both text columns, and otherwise how much they resemble a header."""
    match_count = sum(bool(columns.find_column(options.get_input_name(side), cells)) for side in SIDES)
    return match_count / len(SIDES) + 0.1 * (len(cells) > 1)


def find_text_header(lines: Sequence[str], options: ReadOptions) -> HeaderCandidate:
    return find_header(lines, lambda candidate: score_header(candidate.cells, options))


def has_header(sample: str, options: ReadOptions) -> bool:
    lines = sample.split("\n", MAX_HEADER_LINE)
    return score_header(find_text_header(lines, options).cells, options) >= 1
