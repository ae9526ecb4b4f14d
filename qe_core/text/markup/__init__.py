"""Markup masking for posts in plain text, Markdown, HTML or BBCode.

>>> source, _ = mask_markup(pa.array(["Run <code>ls</code> **now**"]), pa.array([""]))
>>> source.text[0].as_py().replace("\u2060", "_").replace("\ufffc", "#")
'Run #______________ __now\u2029_'
"""

import re
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qe_core.text.characters import FILLER
from qe_core.text.markup import logs, markdown, nesting, quotes, tags
from qe_core.text.markup.state import MarkupSpan, MarkupSpanTuple, MarkupState
from qe_core.text.patterns import match_rows

# RE2 prefilters for a whole column. A parser runs only on the rows that match its pattern.
_PREFILTER_PATTERNS = (
    tags.HTML_PREFILTER_PATTERN,
    tags.BBCODE_PREFILTER_PATTERN,
    markdown.PREFILTER_PATTERN,
    logs.PREFILTER_PATTERN,
)
_ANY_MARKUP_PATTERN = "|".join(_PREFILTER_PATTERNS)
_APOSTROPHE_BEFORE_TAG = re.compile(f"(['’])({FILLER}+)")


@dataclass(frozen=True)
class MaskedText:
    text: pa.Array  # each row has its original length, with markup and protected spans masked
    spans_by_row: dict[int, tuple[MarkupSpanTuple, ...]] = field(default_factory=dict)  # rows with markup
    changed_rows: list[int] = field(default_factory=list)  # the rows whose sides have different spans

    def get_spans(self, row: int) -> list[MarkupSpan]:
        """Return a row's spans. Tags may be omitted unless the row is in `changed_rows`."""
        return list(map(MarkupSpan._make, self.spans_by_row.get(row, ())))


def mask_markup(source: pa.Array, target: pa.Array) -> tuple[MaskedText, MaskedText]:
    """Mask both columns. A row's sides use the same parsers, so that parsing adds no difference."""
    row_mask = _match_either_side(source, target, _ANY_MARKUP_PATTERN)
    if not row_mask.any():
        return MaskedText(source), MaskedText(target)
    rows, selected = np.flatnonzero(row_mask).tolist(), (source.filter(row_mask), target.filter(row_mask))
    format_flags = (_match_either_side(*selected, pattern).tolist() for pattern in _PREFILTER_PATTERNS)
    # Only strings and tuples are retained: lists would trigger full garbage collections.
    source_texts, target_texts, source_spans, target_spans, changed = [], [], {}, {}, []
    for row, *arguments in zip(rows, *(side.to_pylist() for side in selected), *format_flags, strict=True):
        source_state, target_state, differs = _parse_row(*arguments)
        source_texts.append(source_state.text)
        target_texts.append(target_state.text)
        source_spans[row], target_spans[row] = tuple(source_state.spans), tuple(target_state.spans)
        if differs:
            changed.append(row)
    return (
        MaskedText(_replace_rows(source, row_mask, source_texts), source_spans, changed),
        MaskedText(_replace_rows(target, row_mask, target_texts), target_spans, changed),
    )


def _match_either_side(source: pa.Array, target: pa.Array, pattern: str) -> np.ndarray:
    return match_rows(pa.concat_arrays([source, target]), pattern).reshape(2, -1).any(axis=0)


def _parse_row(
    source_text: str, target_text: str, has_html: bool, has_bbcode: bool, has_markdown: bool, has_log: bool
) -> tuple[MarkupState, MarkupState, bool]:
    """Return the parser state of both sides, and whether their spans differ."""
    source, target = MarkupState(source_text), MarkupState(target_text)
    rendered = has_html and tags.is_rendered(source_text)
    if has_html or has_bbcode:
        tags.mask_tags(source, rendered, has_bbcode)
        tags.mask_tags(target, rendered, has_bbcode)
    if has_markdown and not rendered:
        markdown.mask_markdown(source)
        markdown.mask_markdown(target)
    if has_log:
        logs.mask_logs(source, target)
    # Fast path: the sides have the same tags in the same order, so pairing would find no difference.
    if source.tags == target.tags and source.has_same_spans(target) and not source.has_quotes():
        return source, target, False
    nesting.pair_tags(source)
    nesting.pair_tags(target)
    if source.quotes:
        quotes.mask_quotes(source, target)
    return source, target, not source.has_same_spans(target)


def _replace_rows(column: pa.Array, row_mask: np.ndarray, texts: list[str]) -> pa.Array:
    # In l'<b>eau</b>, move the apostrophe next to the following word, as the tokenizer expects.
    masked = [
        _APOSTROPHE_BEFORE_TAG.sub(r"\2\1", text) if f"'{FILLER}" in text or f"’{FILLER}" in text else text
        for text in texts
    ]
    return pc.replace_with_mask(column, pa.array(row_mask), pa.array(masked, column.type))
