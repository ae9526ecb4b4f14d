"""Compares which tags and Markdown elements the two sides have."""

import re
from collections import Counter
from collections.abc import Iterator

from qe_core.base.schema import Finding, SideName
from qe_core.checks.shared.batch_utils import count_extra_sentences, get_masked_text
from qe_core.data.posts import Posts, Side
from qe_core.text.characters import FILLER
from qe_core.text.excerpts import format_excerpt
from qe_core.text.markup.state import CODE, TAG, UNMATCHED_TAG, MarkupSpan

# Translators join and split lines and paragraphs, and HTML allows these to be unclosed.
_OPTIONAL_TAGS = ("<p>", "<br>")
# A single list item may be unintended, such as a German date at the start of a line.
_AMBIGUOUS_TAGS = ("list item",)
_ITEMS = ("list item", "<li>", "[*]")
_KINDS = (TAG, UNMATCHED_TAG, CODE)
# Delimiters that stayed literal text because they break CommonMark's flanking rules.
_UNRENDERED = {
    "**bold**": re.compile(r"\*\*[^*\n]++\*\*"),
    "*italic*": re.compile(r"\*[^*\n]++\*|(?<![a-zA-Z0-9])_[^_\n]++_"),
    "~~struck~~": re.compile(r"~~[^~\n]++~~"),
}
# Languages differ in whether the suffix of an ordinal or a title is raised: 1<sup>er</sup>, M<sup>me</sup>.
_RAISED_SUFFIX = re.compile(rf"(?<=\w){FILLER}+[^\W\d_]{{1,4}}{FILLER}")

type _Difference = tuple[SideName, MarkupSpan, str]


def find_changed_structure(posts: Posts) -> Iterator[Finding]:
    for row in posts.source.masked_text.changed_rows:
        source, target = _get_spans(posts.source, row), _get_spans(posts.target, row)
        if _count_spans(source) == _count_spans(target):
            continue
        texts = get_masked_text(posts.source, row), get_masked_text(posts.target, row)
        for side, span, message in _find_differences(source, target, *texts):
            # A list item that was lost together with its text is an omission.
            is_omission = side == "source" and span.value in _ITEMS and count_extra_sentences(posts)[row] < 0
            yield Finding(
                row, "omission" if is_omission else "markup_broken", side, span.start, span.end, message
            )
            break


def _get_spans(side: Side, row: int) -> list[MarkupSpan]:
    spans = [span for span in side.masked_text.get_spans(row) if span.kind in _KINDS]
    if any(span.value == "<sup>" for span in spans):
        text = get_masked_text(side, row)
        return [span for span in spans if span.value != "<sup>" or not _RAISED_SUFFIX.match(text, span.start)]
    return spans


def _count_spans(spans: list[MarkupSpan]) -> Counter[tuple[str, str]]:
    return Counter((kind, "" if kind == CODE else value) for kind, value, _, _ in spans)


def _find_differences(
    source: list[MarkupSpan], target: list[MarkupSpan], source_text: str, target_text: str
) -> Iterator[_Difference]:
    """Yield the differences, the most specific first."""
    expected, actual = _count_spans(source), _count_spans(target)
    for span in target:
        if span.kind == UNMATCHED_TAG and actual[span[:2]] > expected[span[:2]]:
            problem = "closes nothing" if span.value[1] == "/" else "is never closed"
            yield "target", span, f"The tag {format_excerpt(span.value)} {problem}."
    for span in source:
        count, target_count = expected[span[:2]], actual[span[:2]]
        if span.kind != TAG or target_count >= count or (span.value in _AMBIGUOUS_TAGS and count == 1):
            continue
        if span.value in _UNRENDERED and (literal := _UNRENDERED[span.value].search(target_text)):
            message = f"{format_excerpt(literal[0])} is not rendered, so readers see its delimiters."
            yield "target", MarkupSpan(TAG, span.value, *literal.span()), message
        elif not target_count:
            yield "source", span, f"The formatting {format_excerpt(span.value)} is not in the translation."
        elif span.value not in _OPTIONAL_TAGS:
            name = format_excerpt(span.value)
            yield "source", span, f"The source has {name} {count} times and the translation {target_count}."
    if actual[CODE, ""] < expected[CODE, ""]:
        kept = {span.value for span in target if span.kind == CODE}
        spans = [span for span in source if span.kind == CODE]
        span = next((span for span in spans if span.value not in kept), spans[-1])
        yield "source", span, f"{format_excerpt(span.value)} is no longer marked as code."
    # The author's formatting may have failed to render in the source and work in the translation.
    allowed = {value for value, pattern in _UNRENDERED.items() if pattern.search(source_text)}
    allowed.update(_OPTIONAL_TAGS, _AMBIGUOUS_TAGS, (span.value for span in source))
    for span in target:
        if span.kind == TAG and span.value not in allowed:
            yield "target", span, f"The formatting {format_excerpt(span.value)} is not in the source."
