"""Detection of strong profanity in the translation of a source that has no coarse language at all."""

from collections.abc import Iterator

import regex

from qe_core.base.schema import Finding
from qe_core.checks.shared import wordlists
from qe_core.checks.shared.batch_utils import find_matching_rows, get_masked_text, get_original_text
from qe_core.config.policy import PairPolicy
from qe_core.data.posts import Posts
from qe_core.text.excerpts import format_excerpt

CODES = ("profanity_added",)

# Censored words such as "f***" and "sh!t", and the equivalent emoji.
_CENSORED = regex.compile(r"\p{L}[*#@$%]{2}|\p{L}[*#@$!]\p{L}|[*#@$%&!]{4}(?<!!!)|\b\p{L}\*|[🤬🖕💩]")
_WORD_PREFIX = regex.compile(r"(?r)[\p{Latin}\p{Cyrillic}\p{Hangul}\p{Arabic}]+")  # matches backward
_ELONGATION = regex.compile(r"(\p{L})\1{2,}")


def find_issues(posts: Posts, policy: PairPolicy) -> Iterator[Finding]:
    if not all(map(wordlists.is_supported, posts.pair)):
        return
    for row in find_matching_rows(
        posts.target, wordlists.make_prefilter((posts.target.language,), "profanity")
    ):
        text = get_masked_text(posts.target, row)
        if not (match := wordlists.compile_phrases((posts.target.language,), "profanity").search(text)):
            continue
        source = get_masked_text(posts.source, row)
        spellings = " ".join([source, _ELONGATION.sub(r"\1", source), _ELONGATION.sub(r"\1\1", source)])
        is_copied = match[0].lower() in get_original_text(posts.source, row).lower()
        coarse_pattern = wordlists.compile_phrases((posts.source.language, "en"), "profanity", "coarse")
        if not (is_copied or _CENSORED.search(source) or coarse_pattern.search(spellings)):
            prefix = _WORD_PREFIX.match(text, 0, match.start())
            start, end = prefix.start() if prefix else match.start(), match.end()
            message = f"{format_excerpt(text[start:end])} is profanity, and the source has none."
            yield Finding(row, "profanity_added", "target", start, end, message)
