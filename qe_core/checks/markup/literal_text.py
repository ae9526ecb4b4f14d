"""Markup faults that show in the running text: fragments of tags, and links that lost their own line."""

import re
from collections.abc import Iterator

import numpy as np

from qe_core.base.schema import Finding
from qe_core.checks.shared.batch_utils import find_marked_rows, get_masked_text, get_original_text
from qe_core.data.posts import Posts
from qe_core.text import scanner
from qe_core.text.excerpts import format_excerpt
from qe_core.text.markup.tag_syntax import BB_NAMES, HTML_NAMES
from qe_core.text.patterns import match_rows

_FRAGMENT_PREFILTER_PATTERN = r"[<>]|\[[ /]|=\s?[\"«]"
# The parser has masked the valid tags, so these are split tags or an engine's own placeholders.
_FRAGMENT = re.compile(
    rf"""<[a-z]{{1,12}}\s[\w-]{{1,20}}\s?=\s?["'][^<>\n]{{0,80}}>|<\s?/\s?[a-z]\w{{0,11}}\s?>|<[a-z]\w{{0,11}}\s?/>
    |<\s(?:{HTML_NAMES})\s?>|\[\s?/\s(?:{BB_NAMES})\s?\]|\[\s/(?:{BB_NAMES})\s?\]
    |(?<![^\s"'])/>|(?<!\S)/(?:{HTML_NAMES})>|</(?:{HTML_NAMES})\b|\b(?:href|src)\s?=\s?["«]""",
    re.VERBOSE,
)
# Discourse shows a preview only for a link that is alone on its line.
_LINK_LINE = re.compile(r"^(https?://\S++)[ \t\r]*+$", re.M)
_MAX_COMPARED_LINKS = 20


def find_tag_fragments(posts: Posts) -> Iterator[Finding]:
    for row in np.flatnonzero(
        match_rows(posts.target.masked_text.text, _FRAGMENT_PREFILTER_PATTERN)
    ).tolist():
        fragments = list(_FRAGMENT.finditer(get_masked_text(posts.target, row)))
        expected = _FRAGMENT.findall(get_masked_text(posts.source, row)) if fragments else []
        if len(fragments) > len(expected):
            known = set(expected)
            fragment = next((each for each in fragments if each[0] not in known), fragments[-1])
            message = f"{format_excerpt(fragment[0])} is part of a tag, and is not in the source."
            yield Finding(row, "markup_broken", "target", *fragment.span(), message)


def find_broken_previews(posts: Posts) -> Iterator[Finding]:
    for row in find_marked_rows(posts.source.tokens, posts.source.tokens.kinds == scanner.LINK):
        source_text = get_original_text(posts.source, row)
        if "\n" in source_text and (links := _LINK_LINE.findall(source_text)[:_MAX_COMPARED_LINKS]):
            text = get_original_text(posts.target, row)
            kept = _LINK_LINE.findall(text)
            for link in links if len(kept) < len(links) else ():
                if link not in kept and (start := text.find(link)) >= 0:
                    message = "The link is no longer alone on its line, so the forum shows no preview of it."
                    yield Finding(row, "markup_broken", "target", start, start + len(link), message)
