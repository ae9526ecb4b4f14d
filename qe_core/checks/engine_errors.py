"""Detection of a null value or a service's error message that was stored as the translation."""

import re
from collections.abc import Iterator

import numpy as np

from qe_core.base.languages import UNKNOWN_LANGUAGE, get_base_language
from qe_core.base.schema import Finding
from qe_core.checks.shared import wordlists
from qe_core.checks.shared.batch_utils import (
    count_words,
    find_matching_rows,
    get_masked_text,
    get_original_text,
)
from qe_core.config.policy import PairPolicy
from qe_core.data.posts import Posts
from qe_core.text.excerpts import format_excerpt

CODES = ("garbled_text",)

# What JavaScript, Python, Ruby, Go, SQL and spreadsheets print for a missing value. Case matters.
_NULL_VALUE = re.compile(
    r"""\s*(?:<p>)?["'(<\[]?(?P<word>undefined|null|NULL|nil|None|NaN|nan|NA|N/A|true|false|object\ \w+"""
    r"""|\#(?:N/A|VALUE!|REF!|NAME\?|ERROR!)|\\N|Promise\ \{\ <pending>\ \})["')>\]]?(?:</p>)?\s*""",
    re.VERBOSE,
)
# These are also words, which may translate a short source.
_ORDINARY_WORDS = {"en": ("None", "N/A", "NA", "nil", "null", "undefined", "true", "false"), "de": ("null",)}
_MAX_ORDINARY_SOURCE_WORDS, _MAX_ORDINARY_SOURCE_CHARS = 3, 16
_MAX_VALUE_TOKENS, _MAX_MESSAGE_WORDS = 7, 60


def find_issues(posts: Posts, policy: PairPolicy) -> Iterator[Finding]:
    yield from _find_null_values(posts)
    yield from _find_error_messages(posts)


def _find_null_values(posts: Posts) -> Iterator[Finding]:
    tokens, source_counts = posts.target.tokens, count_words(posts.source.tokens)
    rows = np.flatnonzero(
        (tokens.lengths <= _MAX_VALUE_TOKENS) & (count_words(tokens) <= 2) & (source_counts > 0)
    )
    ordinary_words = _ORDINARY_WORDS.get(get_base_language(posts.target.language), ())
    for row, text in zip(rows.tolist(), posts.target.text.take(rows).to_pylist(), strict=True):
        if not (match := _NULL_VALUE.fullmatch(text)):
            continue
        source = get_original_text(posts.source, row)
        is_short = (
            len(source.split()) <= _MAX_ORDINARY_SOURCE_WORDS and len(source) <= _MAX_ORDINARY_SOURCE_CHARS
        )
        may_be_word = is_short and (match["word"] in ordinary_words or match["word"] == "N/A")
        if not may_be_word and match["word"].lower() != source.strip().lower() and text != source:
            message = f"{format_excerpt(text)} is a program's value, not a translation."
            yield Finding(row, "garbled_text", "target", 0, len(text), message)


def _find_error_messages(posts: Posts) -> Iterator[Finding]:
    """Services report errors in English, whatever the pair."""
    if not wordlists.is_supported(posts.source.language) and posts.source.language != UNKNOWN_LANGUAGE:
        return
    for row in find_matching_rows(posts.target, wordlists.make_prefilter(("en",), "service_error")):
        text = get_masked_text(posts.target, row)
        if (
            count_words(posts.target.tokens)[row] <= _MAX_MESSAGE_WORDS
            and wordlists.compile_phrases(("en",), "service_error").search(text)
            and not wordlists.compile_phrases(
                (posts.source.language, "en"), "error_cues", "service_error"
            ).search(get_original_text(posts.source, row))
        ):
            message = f"{format_excerpt(text)} is a service's error message, not a translation."
            yield Finding(row, "garbled_text", "target", 0, len(text), message)
