"""XLIFF 1.2 and 2. Each unit is one row, except those marked `translate="no"`."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from qe_pipelines.readers.formats.segments import (
    Segment,
    extract_text,
    get_local_name,
    iter_xml_events,
    plan_segment_splits,
)
from qe_pipelines.readers.source import ReadOptions
from qe_pipelines.readers.splits import SourcePlan
from qe_pipelines.storage.locations import Location

_UNIT_TAGS = ("trans-unit", "unit")
_SCOPE_TAGS = ("xliff", "file", "group", *_UNIT_TAGS)
_LANGUAGE_ATTRIBUTES = (("source-language", "srcLang"), ("target-language", "trgLang"))


def plan_splits(file: Location, options: ReadOptions) -> SourcePlan:
    return plan_segment_splits(_iter_segments(file, options.encoding), file)


def _iter_segments(file: Location, encoding: str | None) -> Iterator[Segment]:
    scopes: list[dict[str, str]] = [{}]  # the attributes that each open element has or inherits
    for event, name, element in iter_xml_events(file, encoding, "XLIFF"):
        if name not in _SCOPE_TAGS:
            continue
        if event == "start":
            scopes.append(scopes[-1] | element.attrib)
            continue
        attributes = scopes.pop()
        if name in _UNIT_TAGS and attributes.get("translate") != "no":
            languages = [attributes.get(old) or attributes.get(new) for old, new in _LANGUAGE_ATTRIBUTES]
            source, target = _read_unit(element)
            yield Segment(element.get("id"), source, target, languages[0], languages[1])
        element.clear()


def _read_unit(unit: Element) -> tuple[str, str]:
    """Join the unit's segments. An untranslated unit has an empty target."""
    codes = {data.get("id", ""): extract_text(data, {}) for data in unit.iterfind("{*}originalData/{*}data")}
    parts = [child for child in unit if get_local_name(child) in ("segment", "ignorable")] or [unit]
    sources, targets = [], []
    for position, part in enumerate(parts, 1):
        source, target = part.find("{*}source"), part.find("{*}target")
        sources.append("" if source is None else extract_text(source, codes))
        if target is not None:
            order = target.get("order", "")
            targets.append((int(order[:9]) if order.isdecimal() else position, extract_text(target, codes)))
        elif get_local_name(part) == "ignorable":
            targets.append((position, sources[-1]))
    return "".join(sources), "".join(text for _, text in sorted(targets))
