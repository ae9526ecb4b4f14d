"""Checks that addresses, code, logs, placeholders, key names and emoji are unchanged in the translation."""

import re
from collections.abc import Iterator
from itertools import takewhile
from operator import eq

import numpy as np

from qe_core.arrays.hashing import compare_group_sets, hash_spans
from qe_core.base.languages import get_base_language
from qe_core.base.schema import Finding
from qe_core.checks.protected_spans import equivalence, keys, placeholders
from qe_core.checks.protected_spans.extraction import (
    INLINE_PREFILTER_PATTERN,
    ProtectedSpan,
    find_spans,
    get_markup_values,
    mark_protected_tokens,
)
from qe_core.checks.shared.batch_utils import (
    find_marked_rows,
    get_masked_text,
    get_original_text,
    mark_shared_tokens,
)
from qe_core.config.policy import PairPolicy
from qe_core.data.posts import Posts
from qe_core.text import scanner
from qe_core.text.excerpts import format_excerpt
from qe_core.text.markup import state
from qe_core.text.patterns import match_rows
from qe_core.text.tokens import Tokens

CODES = ("link_mismatch", "code_changed", "markup_broken", "link_localized")

_CODES_BY_KIND = {
    **dict.fromkeys(("link", "mention", "path", "hashtag"), "link_mismatch"),
    **dict.fromkeys(("code", "log", "name", "placeholder", "key"), "code_changed"),
    "emoji": "markup_broken",
}
# A translation may add these: a hyphenated word can look like a name, and a key can have a local name.
_ADDABLE_KINDS = ("name", "placeholder", "key", "hashtag")
_MAX_COMPARED_SPANS = 20
_MAX_COMMON_PREFIX_CHARS, _CONTEXT_CHARS = 45, 25  # in a message


def find_issues(posts: Posts, policy: PairPolicy) -> Iterator[Finding]:
    source_language, target_language = map(get_base_language, posts.pair)
    for row in _find_candidate_rows(posts):
        expected, actual = find_spans(posts.source, row), find_spans(posts.target, row)
        source_text, target_text = get_original_text(posts.source, row), get_original_text(posts.target, row)
        lost, added = (
            _find_missing(expected, actual, target_text),
            _find_missing(actual, expected, source_text),
        )
        for old in list(lost):
            for new in added:
                is_localized = equivalence.is_localized(old, new, source_language, target_language)
                if is_localized or equivalence.differs_by_suffix(old, new, source_language, target_language):
                    lost.remove(old)
                    added.remove(new)
                    yield from _make_findings(row, "link_localized", [old], [new]) if is_localized else ()
                    break
        for lost_spans, added_spans in (
            _compare_placeholders(posts, row, source_text, target_text),
            keys.compare_keys(expected, actual),
        ):
            lost, added = lost + lost_spans, added + added_spans
        for code in CODES if lost or added else ():
            with_code = (
                [span for span in side if _CODES_BY_KIND[span.kind] == code] for side in (lost, added)
            )
            yield from _make_findings(row, code, *with_code)


def _compare_placeholders(
    posts: Posts, row: int, source_text: str, target_text: str
) -> tuple[list[ProtectedSpan], list[ProtectedSpan]]:
    """Compare the masked texts. A placeholder that only moved into markup, such as code, is not lost."""
    masked_texts = get_masked_text(posts.source, row), get_masked_text(posts.target, row)
    lost, added = placeholders.compare_placeholders(*masked_texts)
    return (
        (lost, added) if lost and placeholders.compare_placeholders(source_text, target_text)[0] else ([], [])
    )


def _find_candidate_rows(posts: Posts) -> list[int]:
    source, target = posts.source, posts.target
    changed_rows = source.masked_text.changed_rows
    rows = {row for row in changed_rows if get_markup_values(source, row) != get_markup_values(target, row)}
    for side, other in ((source.tokens, target.tokens), (target.tokens, source.tokens)):
        rows.update(
            find_marked_rows(side, mark_protected_tokens(side.kinds) & ~mark_shared_tokens(side, other))
        )
    differs = compare_group_sets(*_hash_addresses(source.tokens), *_hash_addresses(target.tokens))
    differs |= match_rows(
        source.masked_text.text, f"{INLINE_PREFILTER_PATTERN}|{placeholders.PREFILTER_PATTERN}"
    )
    return sorted(rows.union(np.flatnonzero(differs).tolist()))


def _hash_addresses(tokens: Tokens) -> tuple[np.ndarray, np.ndarray]:
    """Return a case-sensitive hash of each link and path, and each row's offsets into them."""
    indices = np.flatnonzero((tokens.kinds == scanner.LINK) | (tokens.kinds == scanner.PATH))
    hashes = hash_spans(tokens.chars, tokens.starts[indices], tokens.ends[indices])
    return hashes, np.searchsorted(indices, tokens.offsets)


def _find_missing(
    spans: list[ProtectedSpan], others: list[ProtectedSpan], other_text: str
) -> list[ProtectedSpan]:
    """Return the `spans` that the other side does not have, even under different markup."""
    values = {equivalence.normalize_span(span): span for span in spans if span.kind != "key"}
    other_values = {equivalence.normalize_span(span): span for span in others}
    missing = [span for value, span in values.items() if value not in other_values][:_MAX_COMPARED_SPANS]
    if not missing:
        return []
    # A substring of a different span is no match: /t/12 is not /t/123.
    text = state.unescape(other_text)
    different = [span.value for value, span in other_values.items() if value not in values][
        :_MAX_COMPARED_SPANS
    ]
    return [
        span
        for span in missing
        if not _occurs_in(span, text)
        or (span.kind != "name" and any(span.value in value for value in different))
    ]


def _occurs_in(span: ProtectedSpan, text: str) -> bool:
    if span.kind in ("name", "mention", "hashtag"):
        return re.search(rf"{re.escape(span.value)}(?![a-z])", text, re.I) is not None
    return span.value in text


def _make_findings(
    row: int, code: str, lost: list[ProtectedSpan], added: list[ProtectedSpan]
) -> Iterator[Finding]:
    for old, new in zip(lost, added, strict=False):
        common_length = sum(takewhile(bool, map(eq, old.value, new.value, strict=False)))
        old_text, new_text = (
            span.value
            if common_length < _MAX_COMMON_PREFIX_CHARS
            else f"…{span.value[common_length - _CONTEXT_CHARS :]}"
            for span in (old, new)
        )
        message = f"The {old.kind} {format_excerpt(old_text)} became {format_excerpt(new_text)}."
        yield Finding(row, code, "target", new.start, new.end, message)
    for span in lost[len(added) :]:
        message = f"The {span.kind} {format_excerpt(span.value)} is not in the translation."
        yield Finding(row, code, "source", span.start, span.end, message)
    for span in added[len(lost) :]:
        if span.kind not in _ADDABLE_KINDS:
            message = f"The {span.kind} {format_excerpt(span.value)} is not in the source."
            yield Finding(row, code, "target", span.start, span.end, message)
