"""Detection of the header line and the delimiter of CSV text, below any title lines."""

import csv
from collections.abc import Callable, Iterable
from itertools import islice
from typing import NamedTuple

MAX_HEADER_LINE = 50


class HeaderCandidate(NamedTuple):
    """One line, split at one delimiter."""

    line_index: int
    delimiter: str
    cells: list[str]
    follows_table_row: bool  # an earlier line has two or more non-blank cells


def find_header(
    lines: Iterable[str], score: Callable[[HeaderCandidate], float], delimiters: str = ",;\t|"
) -> HeaderCandidate:
    """Return the first candidate that scores 1, or else the first with the highest score.

    Args:
        lines: The lines of the text. At most `MAX_HEADER_LINE` are read.
        score: Rates a candidate from 0 to 1, where 1 means that it is a valid header.
        delimiters: The characters to try on each line, in order.
    """
    best, best_score, follows_table_row = HeaderCandidate(0, delimiters[0], [], False), -1.0, False
    for line_index, line in enumerate(islice(lines, MAX_HEADER_LINE)):
        text, is_table_row = line.rstrip("\r\n").replace("\r", " "), False
        for delimiter in delimiters:
            cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
            candidate = HeaderCandidate(line_index, delimiter, cells, follows_table_row)
            if (candidate_score := score(candidate)) >= 1:
                return candidate
            if candidate_score > best_score:
                best, best_score = candidate, candidate_score
            is_table_row |= sum(bool(cell.strip()) for cell in cells) > 1
        follows_table_row |= is_table_row
    return best
