"""Translation memories (TMX)."""

from collections.abc import Iterator

import pyarrow as pa

from qe_core.base.errors import QEError
from qe_core.base.languages import LanguagePair, get_base_language, normalize_language
from qe_pipelines.readers.formats.segments import (
    XML_LANG,
    Segment,
    extract_text,
    iter_xml_events,
    plan_segment_splits,
)
from qe_pipelines.readers.source import ReadOptions
from qe_pipelines.readers.splits import SourcePlan
from qe_pipelines.storage.locations import Location


def plan_splits(file: Location, options: ReadOptions) -> SourcePlan:
    """Make a row of each translation in a unit. The source language is `options.pair`'s, or the file's."""

    def iter_segments() -> Iterator[Segment]:
        for key, declared_language, variants in _iter_units(file, options.encoding, keep_codes=True):
            preferred = [options.pair.source] if options.pair else []
            codes = [code for code, _ in variants]
            matches = (_match_language(codes, language) for language in (*preferred, declared_language))
            index = next((match for match in matches if match is not None), 0)
            source_language, source = variants.pop(index) if variants else (None, None)
            if not variants:
                yield Segment(key, source, "", source_language, None)
            for target_language, target in variants:
                yield Segment(key, source, target, source_language, target_language)

    return plan_segment_splits(iter_segments(), file)


def read_parallel_text(file: Location, pair: LanguagePair) -> pa.Table:
    """Return the units that have both languages of `pair`, without inline codes."""
    sources, targets, languages = [], [], set[str]()
    for _, _, variants in _iter_units(file, None, keep_codes=False):
        codes = [code for code, _ in variants]
        languages.update(codes)
        source_index, target_index = (_match_language(codes, language) for language in pair)
        if source_index is not None and target_index is not None:
            sources.append(variants[source_index][1])
            targets.append(variants[target_index][1])
    if not sources:
        raise QEError(f"{file} has no {pair} segments. Its languages are: {', '.join(sorted(languages))}.")
    return pa.table({"source": sources, "target": targets})


def _iter_units(
    file: Location, encoding: str | None, *, keep_codes: bool
) -> Iterator[tuple[str | None, str, list[tuple[str, str]]]]:
    """Yield each unit's id, its declared source language, and the language and text of its variants."""
    default_language = ""
    for event, name, element in iter_xml_events(file, encoding, "TMX"):
        if name == "header":
            default_language = element.get("srclang", "")
        elif (event, name) == ("end", "tu"):
            variants = [
                (
                    normalize_language(variant.get(XML_LANG) or variant.get("lang", "")),
                    extract_text(segment, {} if keep_codes else None),
                )
                for variant in element.iterfind("{*}tuv")
                for segment in variant.iterfind("{*}seg")
            ]
            yield element.get("tuid"), normalize_language(element.get("srclang", default_language)), variants
            element.clear()


def _match_language(codes: list[str], language: str) -> int | None:
    """Return the index of the best match. `pt` matches `pt_BR` and the reverse, but `pt_PT` does not."""
    regional_codes = [code for code in codes if get_base_language(code) == language]
    candidates = (language, get_base_language(language), *regional_codes)
    return next((codes.index(code) for code in candidates if code in codes), None)
