"""The glossary: required translations of terms, and names that must not be translated."""

import csv
import io
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from qe_core.base.csv_header import HeaderCandidate, find_header
from qe_core.base.decoding import decode_text
from qe_core.base.errors import QEError
from qe_core.base.languages import (
    SUPPORTED_LANGUAGES,
    UNKNOWN_LANGUAGE,
    LanguagePair,
    get_base_language,
    normalize_language,
)
from qe_core.base.workbooks import WORKBOOK_SUFFIXES, read_worksheets

NAMES_COLUMN = "keep"
_NOTES_COLUMN = "notes"  # stands for every ignored column
_NOTE_HEADINGS = ("note", "comment", "remark", "description", "definition", "context")
_DELIMITERS = ",;\t"
_HINT = "Its header has a language for each column, and 'keep' for names, like en,fr,keep."


class Term(NamedTuple):
    source: str
    targets: tuple[str, ...]  # each is acceptable
    is_name: bool


@dataclass(frozen=True)
class Glossary:
    entries: tuple[dict[str, tuple[str, ...]], ...] = ()  # for each row, each column's alternatives

    def get_terms(self, pair: LanguagePair) -> tuple[Term, ...]:
        names = dict.fromkeys(name for entry in self.entries for name in entry.get(NAMES_COLUMN, ()))
        # A word with two senses has two rows, and either translation is right.
        translations: dict[str, tuple[str, ...]] = {}
        for entry in self.entries:
            sources, targets = (
                entry.get(language) or entry.get(get_base_language(language), ()) for language in pair
            )
            for source in sources if targets else ():
                translations[source] = translations.get(source, ()) + targets
        return (
            *(Term(name, (name,), True) for name in names),
            *(Term(source, targets, False) for source, targets in translations.items()),
        )


def read_glossary(path: Path) -> Glossary:
    """Read a CSV or TSV file, or each worksheet of a workbook that has a language in its header."""
    try:
        tables = [_parse_table(unicodedata.normalize("NFC", text)) for text in _read_texts(path)] or [[[]]]
    except OSError as error:
        raise QEError(f"Cannot read the glossary {path}: {error.strerror}. Check the path.") from None
    except csv.Error as error:
        raise QEError(f"The glossary {path} is not valid CSV: {error}. Check its quotation marks.") from None
    ignored_columns = {"", UNKNOWN_LANGUAGE, _NOTES_COLUMN}
    term_tables = [table for table in tables if not ignored_columns.issuperset(map(_parse_heading, table[0]))]
    entries = []
    for header, *rows in term_tables or tables:
        if error_message := _find_header_error(header):
            raise QEError(f"The glossary {path} {error_message}")
        columns = list(map(_parse_heading, header))
        entries += [_parse_entry(row, columns, path) for row in rows if _drop_blank(row)]
    return Glossary(tuple(entries))


def _read_texts(path: Path) -> Iterator[str]:
    """Yield the file, or each of its worksheets, as CSV text."""
    content, name = path.read_bytes(), f"The glossary {path}"
    if path.suffix.lower() not in WORKBOOK_SUFFIXES:
        yield io.StringIO(decode_text(content, name), newline=None).read()
        return
    for _, rows in read_worksheets(content, name):
        csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
        yield text.getvalue()


def _parse_table(text: str) -> list[list[str]]:
    """Return the header and the rows below it, skipping a title or Excel's `sep=;` line."""
    lines = text.split("\n")
    header = find_header(lines, _score_header, _DELIMITERS)
    content = io.StringIO("\n".join(lines[header.line_index :]))
    return list(csv.reader(content, delimiter=header.delimiter, skipinitialspace=True, strict=True)) or [[]]


def _score_header(candidate: HeaderCandidate) -> float:
    cells = _drop_blank(candidate.cells)
    # Below an invalid header, terms such as "yes,oui" have the syntax of language codes.
    languages = {get_base_language(_parse_heading(cell)) for cell in cells} - {NAMES_COLUMN, _NOTES_COLUMN}
    is_plausible = all(len(code) == 2 for code in languages) and not languages.isdisjoint(SUPPORTED_LANGUAGES)
    if not _find_header_error(cells) and (is_plausible or not candidate.follows_table_row):
        return 1
    return min(len(cells), 2) / 4


def _find_header_error(header: list[str]) -> str | None:
    """Return why `header` is invalid, or None."""
    headings = _drop_blank(header)
    columns = [column for column in map(_parse_heading, headings) if column != _NOTES_COLUMN]
    if not headings:
        return f"is empty. {_HINT}"
    for heading in headings:
        if _parse_heading(heading) == UNKNOWN_LANGUAGE:
            return f"has a column {heading.strip()!r}. {_HINT}"
    if len(set(columns)) < len(columns):
        return "has two columns for one language. Merge them with | in a cell."
    return f"has one language only. {_HINT}" if NAMES_COLUMN not in columns and len(columns) < 2 else None


def _parse_heading(heading: str) -> str:
    """Return a language, `NAMES_COLUMN`, `_NOTES_COLUMN`, `UNKNOWN_LANGUAGE`, or "" for a blank heading."""
    heading = heading.strip().lower()
    if heading in (NAMES_COLUMN, ""):
        return heading
    return _NOTES_COLUMN if heading.removesuffix("s") in _NOTE_HEADINGS else normalize_language(heading)


def _parse_entry(row: list[str], columns: list[str], path: Path) -> dict[str, tuple[str, ...]]:
    entry = {}
    for cell, column in zip_longest(row, columns, fillvalue=""):
        if alternatives := tuple(filter(None, (" ".join(part.split()) for part in cell.split("|")))):
            if not column:
                raise QEError(f"The glossary {path} has {cell!r} in a column without a name. {_HINT}")
            if column != _NOTES_COLUMN:
                entry[column] = alternatives
    return entry


def _drop_blank(cells: list[str]) -> list[str]:
    return [cell for cell in cells if cell.strip()]
