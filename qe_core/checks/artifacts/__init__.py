"""Detection of LLM output around a translation, or in place of one. The patterns are in phrases.toml."""

import tomllib
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import regex

from qe_core.base.languages import UNKNOWN_LANGUAGE, LanguagePair
from qe_core.base.schema import Finding
from qe_core.checks.shared import wordlists
from qe_core.checks.shared.batch_utils import (
    count_extra_punctuation,
    count_extra_sentences,
    count_words,
    find_matching_rows,
    get_masked_text,
    get_original_text,
    get_row_span,
)
from qe_core.checks.shared.language_id import get_language_name
from qe_core.config.policy import PairPolicy
from qe_core.data.posts import Posts
from qe_core.text import scanner
from qe_core.text.characters import FILLER
from qe_core.text.excerpts import format_excerpt

CODES = ("llm_artifact",)

_SEARCH_CHARS = 1500  # at the start and at the end of a post
_QUESTION_MARKS = "?？؟"


def find_issues(posts: Posts, policy: PairPolicy) -> Iterator[Finding]:
    has_extra_colons = count_extra_punctuation(posts, ":：") > 0
    extras = {"colons": has_extra_colons, "sentences": has_extra_colons | (count_extra_sentences(posts) > 0)}
    phrases, is_candidate = _load_phrases(), has_extra_colons.copy()
    triggers = wordlists.make_prefilter((*posts.pair, "en"), *phrases["trigger_lists"])
    is_candidate[find_matching_rows(posts.target, f"{triggers}|{phrases['trigger_pattern']}")] = True
    for row in np.flatnonzero(is_candidate).tolist():
        yield from _find_first_artifact(posts, row, {name for name, mask in extras.items() if mask[row]})
    yield from _find_answers(posts)
    yield from _find_code_fences(posts)


def _find_first_artifact(posts: Posts, row: int, extras: set[str]) -> Iterator[Finding]:
    source, target = (
        get_masked_text(side, row).replace(FILLER, " ") for side in (posts.source, posts.target)
    )
    pair = posts.pair
    has_exemptions = wordlists.is_supported(pair.source) or pair.source == UNKNOWN_LANGUAGE
    for artifact in _load_phrases()["artifacts"]:
        # Without word lists for the source, only extra text shows that the author did not write the phrase.
        required = artifact.get(
            "adds", None if has_exemptions or "%" not in artifact["exemption"] else "sentences"
        )
        if required and required not in extras:
            continue
        if "cue" in artifact and not _compile_pattern(artifact["cue"], pair).search(target):
            continue
        pattern = _compile_pattern(artifact["pattern"], pair)
        match = pattern.search(target, 0, _SEARCH_CHARS) or (
            len(target) > _SEARCH_CHARS and pattern.search(target, len(target) - _SEARCH_CHARS)
        )
        if match and not _compile_pattern(artifact["exemption"], pair).search(source):
            excerpt = format_excerpt(get_original_text(posts.target, row)[slice(*match.span())])
            message = f"{excerpt} is {artifact['description']}, not part of the post."
            yield Finding(row, "llm_artifact", "target", match.start(), match.end(), message)
            return


def _find_answers(posts: Posts) -> Iterator[Finding]:
    """Report a question whose translation is a statement that starts with yes or no."""
    for row in np.flatnonzero(count_extra_punctuation(posts, _QUESTION_MARKS) < 0).tolist():
        source, target = get_masked_text(posts.source, row), get_masked_text(posts.target, row)
        if (
            _compile_pattern(rf"^\W*%answer%\s?[,，、،.。!] [^{_QUESTION_MARKS}]*$", posts.pair).match(target)
            and not _compile_pattern(r"^\W*(?:%answer%|%agreement_cues%|%negations%)", posts.pair).match(
                source
            )
            and source.rstrip(f" \n{FILLER}\u2029").endswith(tuple(_QUESTION_MARKS))
        ):
            message = "The translation answers the question instead of translating it."
            yield Finding(row, "llm_artifact", "target", *get_row_span(posts.target.tokens, row), message)


def _find_code_fences(posts: Posts) -> Iterator[Finding]:
    source, target = posts.source.tokens, posts.target.tokens
    is_only_code = (target.lengths == 1) & (target.count(target.kinds == scanner.CODE) == 1)
    for row in np.flatnonzero(is_only_code & (count_words(source) > 0)).tolist():
        text = get_original_text(posts.target, row)
        if text.lstrip().startswith("```") and "```" not in get_original_text(posts.source, row):
            message = "The translation is wrapped in a code block."
            yield Finding(row, "llm_artifact", "target", 0, len(text), message)


@cache
def _load_phrases() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("phrases.toml").read_text("utf-8"))


@lru_cache(maxsize=4096)
def _compile_pattern(pattern: str, pair: LanguagePair) -> regex.Pattern[str]:
    languages = (*pair, "en")

    def expand_fragment(match: regex.Match[str]) -> str:
        if match[1] == "language":
            known = set(languages) - {UNKNOWN_LANGUAGE}
            names = sorted({get_language_name(code, display) for code in pair for display in known})
            return rf"(?:{'|'.join(map(regex.escape, names))})\w{{0,3}}"
        return _load_phrases()["fragments"].get(match[1]) or wordlists.make_pattern(languages, match[1])

    return regex.compile(regex.sub(r"%(\w+)%", expand_fragment, pattern), regex.IGNORECASE | regex.VERBOSE)
