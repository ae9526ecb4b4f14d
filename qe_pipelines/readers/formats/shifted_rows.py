"""Finds the rows of a CSV file or worksheet whose cells are not under their own headings.

An unquoted delimiter or line break shifts cells, which puts post text into columns such as `id` and `system`.
Most such rows have the wrong number of cells. The others are next to one that has, or have a cell that starts
with the space that follows a comma in prose. Those are accepted only if their identifiers are plausible.
"""

import re
from collections import Counter
from collections.abc import Sequence

from qe_core.base.languages import UNKNOWN_LANGUAGE, normalize_language
from qe_core.base.schema import SIDES
from qe_pipelines.readers.columns import TAG_COLUMNS
from qe_pipelines.readers.formats.header import Header

_KEY = re.compile(r" *+(?=\D*\d)[\w.:/#@=?&%+-]+ *", re.ASCII)  # 7, post-7-fr, a UUID or a URL
_MIN_KEY_SHARE = 0.2  # of the rows, for a column to count as one of keys; the rest may be fragments
_MIN_TRAILING_SHARE = 0.8
_MIN_TRAILING_ROWS = 10  # in a file with broken rows


def is_key(cell: str) -> bool:
    return bool(_KEY.fullmatch(cell))


def has_leading_space(cells: Sequence[str]) -> bool:
    """A cell with spaces at both ends is padded, and does not count."""
    return any(cell[:1] == " " and cell[-1] != " " for cell in cells[1:])


def find_shifted_rows(
    rows: Sequence[list[str]], header: Header, has_unknown_neighbors: bool
) -> dict[int, str]:
    """Return the cause for each rejected row.

    Args:
        rows: Each row's cells, or no cells if its quoting is invalid.
        has_unknown_neighbors: A broken row may precede or follow `rows`.
    """
    layout = _Layout(rows, header, has_unknown_neighbors)
    errors = layout.find_width_errors()
    if len(header.indices) > len(SIDES):
        errors = _IdentifierValidator(layout, errors, has_unknown_neighbors).find_errors() | errors
    return errors


class _Layout:
    """Compares the rows' cell counts with the header and with each other."""

    def __init__(self, rows: Sequence[list[str]], header: Header, has_unknown_neighbors: bool) -> None:
        self.rows, self.header = rows, header
        self.text_indices = [header.indices[side] for side in SIDES]
        self.min_width, self.full_width = 1 + max(self.text_indices), len(header.cells)
        widths = Counter(width for width in map(len, rows) if width >= self.min_width)
        usual = max(widths, key=lambda width: (widths[width], width == self.full_width), default=-1)
        # Rows may usually omit their last cells. They end in a delimiter only if nearly all of them do.
        trailing_count = (
            sum(len(cells) == usual and not cells[-1].strip() for cells in rows)
            if usual > self.full_width
            else 0
        )
        min_count = max(_MIN_TRAILING_SHARE * len(rows), _MIN_TRAILING_ROWS if has_unknown_neighbors else 2)
        self.usual_width = (
            usual if usual <= self.full_width or trailing_count >= min_count else self.full_width
        )

    def find_width_errors(self) -> dict[int, str]:
        errors, previous, width = {}, list[str](), len(self.header.names)
        for row, cells in enumerate(self.rows):
            if not cells:
                errors[row], previous = "has a stray quote", []
            elif len(cells) > width and self._has_extra_cells(cells):
                errors[row], previous = "has more cells than the header", []
            elif min(len(cells), len(previous)) < self.min_width and self._is_continuation(cells, previous):
                errors[row], previous = "looks like the rest of the row above", previous + cells[1:]
            else:
                previous = cells
        return errors

    def _has_extra_cells(self, cells: list[str]) -> bool:
        """An empty extra cell is a trailing delimiter, or else an empty last cell that was shifted."""
        width = len(self.header.names)
        if any(map(str.strip, cells[width:])):
            return True
        is_unusual = len(cells) != self.usual_width and width - 1 not in self.text_indices
        return len(cells) > self.full_width and (is_unusual or self.has_prose_comma(cells))

    def _is_continuation(self, cells: list[str], previous: list[str]) -> bool:
        """Whether an unquoted line break divided one row into `previous` and `cells`."""
        if not previous or 0 in self.text_indices:
            return False
        width = len(self.header.names)
        fits = len(cells) < width and len(previous) + len(cells) - 1 <= width
        return fits or (len(previous) < self.min_width and has_leading_space(cells))

    def has_prose_comma(self, cells: list[str]) -> bool:
        """Whether a cell starts with a space, other than in a row typed with a space after every comma."""
        if not has_leading_space(cells):
            return False
        return 0 in self.text_indices or not all(cell[0] == " " for cell in cells[1:] if cell)


class _IdentifierValidator:
    """Checks the identifiers of the rows in and next to a broken one against the other rows."""

    def __init__(self, layout: _Layout, errors: dict[int, str], has_unknown_neighbors: bool) -> None:
        rows, self.layout = layout.rows, layout
        self.indices = {name: index for name, index in layout.header.indices.items() if name not in SIDES}
        self.columns = {
            name: [cells[index] if index < len(cells) else "" for cells in rows]
            for name, index in self.indices.items()
        }
        self.non_key_rows: dict[str, set[int]] = {}  # for each column of keys
        for name in (name for name in self.columns if name not in TAG_COLUMNS):
            non_keys = {row for row, value in enumerate(self.columns[name]) if not is_key(value)}
            is_known = layout.header.has_leading_keys and self.indices[name] == 0
            if is_known or len(non_keys) <= (1 - _MIN_KEY_SHARE) * len(rows):
                self.non_key_rows[name] = non_keys
        self.irregular = {row for row, cells in enumerate(rows) if len(cells) != layout.usual_width}
        self.irregular |= {-1, len(rows)} if has_unknown_neighbors else set()
        with_comma = {row for row, cells in enumerate(rows) if layout.has_prose_comma(cells)}

        if leading_key := next((name for name in self.non_key_rows if self.indices[name] == 0), None):
            # A key starts a record, so any other first cell may continue one, if there is a sign of damage.
            fragments = self.non_key_rows[leading_key]
            if not self.irregular:
                fragments = {
                    row
                    for row in fragments
                    if has_leading_space(rows[row])
                    or not all(rows[row][index] for index in layout.text_indices)
                }
            broken = fragments | {row - 1 for row in fragments}
            broken |= {len(rows) - 1} if has_unknown_neighbors else set()
            self.suspects = self.irregular | with_comma | broken
        else:
            broken = {row - 1 for row, cells in enumerate(rows) if len(cells) < layout.min_width}
            self.suspects = with_comma | {row + step for row in self.irregular for step in (-1, 0, 1)}
        self.suspects &= set(range(len(rows)))
        self.untrusted = broken | with_comma | errors.keys()  # these rows corroborate nothing

    def find_errors(self) -> dict[int, str]:
        errors = {}
        for name, values in self.columns.items() if self.suspects else ():
            counts = Counter(value for row, value in enumerate(values) if row not in self.untrusted)
            for row in self.suspects:
                if values[row].strip() and not self._is_plausible(name, row, counts):
                    errors[row] = f"may have shifted cells, with part of a post as its {name}"
        return errors

    def _is_plausible(self, name: str, row: int, counts: Counter[str]) -> bool:
        value, layout = self.columns[name][row], self.layout
        if name in self.non_key_rows:
            return row not in self.non_key_rows[name]
        if name not in TAG_COLUMNS:  # a name without digits differs from a word only by its position
            is_complete = len(layout.rows[row]) >= layout.min_width and row - 1 not in self.irregular
            return is_complete and self.indices[name] < min(layout.text_indices)
        if name != "system" and value[0] != " " and normalize_language(value) != UNKNOWN_LANGUAGE:
            return True
        return counts[value] > (row not in self.untrusted)  # another row has it too
