"""What the localization formats share: their rows, and the text of an XML segment."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import pyarrow as pa

from qe_pipelines.readers.formats.text_file import open_bytes
from qe_pipelines.readers.records import TableBuilder
from qe_pipelines.readers.splits import CorruptInputError, SourcePlan, chunk_records
from qe_pipelines.readers.spool import spool_tables
from qe_pipelines.storage.locations import Location

XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
# These elements stand for the original document's markup or placeholders. They hold no translatable text.
_INLINE_CODE_TAGS = {"bpt", "ept", "it", "ph", "ut", "x", "bx", "ex", "sc", "ec"}


class Segment(NamedTuple):
    key: str | None  # the file's own name for the entry
    source: str | None
    target: str | None
    source_lang: str | None
    target_lang: str | None


def plan_segment_splits(segments: Iterable[Segment], file: Location) -> SourcePlan:
    chunks = chunk_records(
        enumerate(segments, 1), lambda item: len(item[1].source or "") + len(item[1].target or "")
    )
    return spool_tables(_build_table(chunk, file) for chunk in chunks)


def _build_table(items: list[tuple[int, Segment]], file: Location) -> pa.Table:
    builder = TableBuilder(len(items), lambda row: f"Entry {items[row][0]} of {file.name}")
    builder.add_text("id", [_get_id(segment, number) for number, segment in items])
    for name in (*Segment._fields[1:], "key"):
        builder.add_text(name, [getattr(segment, name) for _, segment in items])
    return builder.build_table()


def _get_id(segment: Segment, number: int) -> str:
    """Some tools use the source text as the key, and an id must not hold text."""
    key = segment.key or ""
    return key if key.split() == [key] and key != segment.source else str(number)


def iter_xml_events(
    file: Location, encoding: str | None, format_name: str
) -> Iterator[tuple[str, str, Element]]:
    """Yield `start` or `end`, the element's name without its namespace, and the element."""
    try:
        with open_bytes(file) as stream:
            parser = ElementTree.XMLParser(encoding=encoding)
            for index, (event, element) in enumerate(ElementTree.iterparse(stream, ("start", "end"), parser)):
                if not index and get_local_name(element) != format_name.lower():
                    raise ValueError(f"its root element is not <{format_name.lower()}>")
                yield event, get_local_name(element), element
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise CorruptInputError(f"{file} is not valid {format_name} ({error}). Export it again.") from None


def get_local_name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def extract_text(element: Element, codes: Mapping[str, str] | None) -> str:
    """Return a segment's text.

    Args:
        codes: None drops inline codes. Otherwise they are restored, as the reader of the translation sees
            them, and this is the original data of an XLIFF 2 unit by its id.
    """
    parts: list[str] = []
    stack: list[Element | str] = [*reversed(element), element.text or ""]
    while stack:
        item = stack.pop()
        if isinstance(item, str):
            parts.append(item)
            continue
        stack.append(item.tail or "")
        if get_local_name(item) == "cp":  # a character that XML does not allow
            stack.append(_decode_code_point(item.get("hex", "")))
        elif get_local_name(item) not in _INLINE_CODE_TAGS:
            start, end = (
                (codes or {}).get(item.get(name, ""), "") for name in ("dataRefStart", "dataRefEnd")
            )
            stack += [end, *reversed(item), item.text or "", start]
        elif codes is not None:
            equivalent = item.get("equiv-text") or item.get("equiv", "")
            stack.append("".join(item.itertext()) or codes.get(item.get("dataRef", ""), equivalent))
    return "".join(parts)


def _decode_code_point(digits: str) -> str:
    try:
        return chr(int(digits, 16))
    except ValueError, OverflowError:
        return "\ufffd"
