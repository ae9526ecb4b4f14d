"""Gettext catalogs (PO). Each plural form is a row; obsolete entries are not."""

import io
import re
from collections.abc import Iterator

from babel.messages.pofile import PoFileError, read_po

from qe_pipelines.readers.formats.segments import Segment, plan_segment_splits
from qe_pipelines.readers.formats.text_file import TextFile
from qe_pipelines.readers.source import ReadOptions
from qe_pipelines.readers.splits import CorruptInputError, SourcePlan
from qe_pipelines.storage.locations import Location

MAX_CATALOG_BYTES = 128 << 20
# Babel drops the first and last character of a string without checking that they are quotes.
_VALID_LINE = re.compile(r'\s*(#.*|(msg[\w\[\]]+\s*)?"(?:[^"\\]|\\.)*+"\s*|)')


def plan_splits(file: Location, options: ReadOptions) -> SourcePlan:
    return plan_segment_splits(_iter_segments(file, options.encoding), file)


def _iter_segments(file: Location, encoding: str | None) -> Iterator[Segment]:
    text = TextFile.open(file, encoding).read_text(MAX_CATALOG_BYTES, "Divide it, or export it as CSV.")
    for number, line in enumerate(text.split("\n"), 1):
        if not _VALID_LINE.fullmatch(line):
            raise CorruptInputError(f"{file} is not a valid PO file at line {number}. Check it with msgfmt.")
    try:
        catalog = read_po(io.StringIO(text), ignore_obsolete=True, abort_invalid=True)
    except (PoFileError, ValueError, IndexError) as error:  # their messages quote the line
        position = f" at line {error.lineno + 1}" if isinstance(error, PoFileError) else ""
        raise CorruptInputError(f"{file} is not a valid PO file{position}. Check it with msgfmt.") from None
    source_language = match[1] if (match := re.search(r"X-Source-Language: *([\w-]+)", text)) else None
    for message in catalog:
        if not message.id:
            continue  # the header
        sources = [message.id] if isinstance(message.id, str) else message.id
        targets = [message.string or ""] if isinstance(message.string, str | None) else message.string
        for index, target in enumerate(targets):
            source = sources[0] if index == 0 and len(targets) > 1 else sources[-1]
            yield Segment(message.context, source, target, source_language, catalog.locale_identifier)
