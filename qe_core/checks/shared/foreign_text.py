"""Passages that are not in the stated language of their side, found by script and by language identification.

Only words that the other side lacks are evidence: names and other copied text say nothing about the language.
"""

from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

import numpy as np

from qe_core.arrays import ragged
from qe_core.base.languages import SUPPORTED_LANGUAGES, UNKNOWN_LANGUAGE, get_base_language
from qe_core.base.memoization import cached_on
from qe_core.base.schema import SideName
from qe_core.checks.shared import language_id, scripts, wordlists
from qe_core.checks.shared.batch_utils import (
    count_words,
    get_sides,
    get_token_indices,
    mark_capitalized,
    mark_shared_tokens,
    mark_words,
)
from qe_core.data.posts import Posts, Side
from qe_core.text import characters
from qe_core.text.sentences import split_sentences

_MIN_FOREIGN_SCRIPT_SHARE = 0.7
_MIN_KANA_SHARE = 0.3  # of Chinese text, for it to be Japanese
_MIN_HAN_ONLY_CHARS = 16  # of Japanese text without kana, for it to be Chinese
_MIN_PASSAGE_WORDS = 6  # a shorter passage inside a correct translation is a title or an idiom
_MIN_WORDS = {"source": 4, "target": 2}
_MIN_UNSUPPORTED_LANGUAGE_WORDS = 4
# The prefilter. Informal sources have many rare words, so their threshold is higher.
RARE_LOG_PROBABILITY = -5.3  # log10; corpora contain a few words of other languages
_MIN_RARE_SHARE = {"source": 0.6, "target": 0.3}
_FREQUENT_LOG_PROBABILITY = -4.0
_MIN_RARE_RATIO = {"source": 4, "target": 1.5}  # rare words for each frequent one
_MAX_COMMON_SHARE = 0.15


class ForeignPassage(NamedTuple):
    language: str  # `UNKNOWN_LANGUAGE` if only its script is known to be wrong
    first_token: int
    last_token: int
    is_whole: bool  # it is most of the row


@cached_on("posts.target.tokens")
def find_foreign_passages(posts: Posts, side_name: SideName) -> dict[int, ForeignPassage]:
    """Return at most one passage for each row. In the source, only a passage that is most of the row."""
    side, other_side = get_sides(posts, side_name)
    if side.language == UNKNOWN_LANGUAGE:
        return {}
    is_new = mark_words(side.tokens) & ~mark_shared_tokens(side.tokens, other_side.tokens)
    passages = _find_wrong_script_rows(side, is_new)
    # The script identifies these languages.
    if get_base_language(side.language) not in ("ja", "zh", "ko"):
        return _identify_sentences(side, side_name, is_new) | passages
    return passages


def _find_wrong_script_rows(side: Side, is_new: np.ndarray) -> dict[int, ForeignPassage]:
    tokens, base = side.tokens, get_base_language(side.language)
    if not (expected := scripts.get_scripts(side.language)):
        return {}
    is_latin = expected == scripts.LATIN
    if is_latin and tokens.chars.max(initial=0) < ord("Ͱ"):
        return {}
    is_foreign = is_new & scripts.mark_foreign_script(tokens, expected)
    foreign_counts = tokens.count(is_foreign)
    native_counts = tokens.count(
        scripts.mark_script(tokens, expected) & (is_new if is_latin else mark_words(tokens))
    )
    is_candidate = foreign_counts >= np.maximum(
        1, _MIN_FOREIGN_SCRIPT_SHARE * (foreign_counts + native_counts)
    )
    languages = {}
    for row in np.flatnonzero(is_candidate).tolist():
        indices = get_token_indices(tokens, row)
        if language := _identify_foreign_script(side, indices[is_foreign[indices]], native_counts[row] > 0):
            languages[row] = language
    if base == "zh":
        kana_counts = tokens.count(is_new & scripts.mark_script(tokens, scripts.KANA))
        rows = np.flatnonzero(kana_counts >= np.maximum(2, _MIN_KANA_SHARE * count_words(tokens)))
        languages |= dict.fromkeys(rows.tolist(), "ja")
    elif base == "ja":
        has_no_kana = tokens.count(scripts.mark_script(tokens, scripts.KANA)) == 0
        is_new_han = is_new & scripts.mark_script(tokens, scripts.HAN)
        for row in np.flatnonzero(has_no_kana & (tokens.count(is_new_han) > 1)).tolist():
            indices = get_token_indices(tokens, row)
            text = language_id.join_words(tokens, indices[is_new_han[indices]])
            if len(text) >= _MIN_HAN_ONLY_CHARS or not scripts.is_encodable(text, "cp932"):
                languages[row] = "zh"
    return {
        row: ForeignPassage(language, int(tokens.offsets[row]), int(tokens.offsets[row + 1]) - 1, True)
        for row, language in languages.items()
    }


def _identify_foreign_script(side: Side, indices: np.ndarray, has_native_words: bool) -> str | None:
    """Return the language of the words `indices`, or None if they may be symbols or names."""
    tokens = side.tokens
    if scripts.mark_script(tokens, scripts.LATIN)[indices].all():
        # Product names and acronyms are written in Latin letters in every language.
        is_word = tokens.char_lengths[indices] > 1
        lowercase_count = np.count_nonzero(is_word & ~mark_capitalized(tokens, indices))
        has_common_word = (
            is_word
            & wordlists.match_words(tokens, _join_other_lists(side.language, "common", "everyday"))[indices]
        ).any()
        min_count = (
            _MIN_PASSAGE_WORDS if has_native_words else 0 if has_common_word else 1 + (len(indices) < 2)
        )
        if lowercase_count < min_count:
            return None
    elif (
        tokens.char_lengths[indices].max() < 2
        and not scripts.mark_script(tokens, scripts.HAN + scripts.KANA)[indices].any()
    ):
        return None
    detection = language_id.detect_language(language_id.join_words(tokens, indices))
    is_reliable = detection.margin >= 1 and not language_id.are_confusable(detection.language, side.language)
    return detection.language if is_reliable else UNKNOWN_LANGUAGE


def _identify_sentences(side: Side, side_name: SideName, is_new: np.ndarray) -> dict[int, ForeignPassage]:
    tokens, sentences = side.tokens, split_sentences(side.tokens)
    if expected := scripts.get_scripts(side.language):
        is_new = is_new if expected == scripts.LATIN else is_new & scripts.mark_script(tokens, expected)
    sizes = sentences.count(is_new)
    is_candidate = _prefilter_sentences(side, side_name, is_new, sizes) & (sizes > 0)
    is_candidate &= 2 * sizes >= sentences.count(mark_words(tokens))
    candidate_sizes = ragged.segment_sum(sizes * is_candidate, sentences.row_offsets)
    is_majority = 2 * candidate_sizes > ragged.segment_sum(sizes, sentences.row_offsets)
    has_passage = (candidate_sizes >= _MIN_PASSAGE_WORDS) & (side_name == "target")
    is_candidate &= np.where(is_majority, candidate_sizes >= _MIN_WORDS[side_name], has_passage)[
        sentences.row_indices
    ]

    passages = {}
    for row, group in groupby(np.flatnonzero(is_candidate).tolist(), sentences.row_indices.__getitem__):
        spans = [np.arange(*sentences.offsets[index : index + 2]) for index in group]
        # First all candidate sentences together, then each one separately.
        attempts = [np.concatenate(spans), *(spans if len(spans) > 1 and side_name == "target" else ())]
        for rank, span in enumerate(attempts):
            is_whole = bool(is_majority[row]) and rank == 0
            min_words = _MIN_WORDS[side_name] if is_whole else _MIN_PASSAGE_WORDS
            if language := _detect_other_language(side, span, is_new, min_words):
                passages[int(row)] = ForeignPassage(language, int(span[0]), int(span[-1]), is_whole)
                break
    return passages


def _prefilter_sentences(
    side: Side, side_name: SideName, is_new: np.ndarray, sizes: np.ndarray
) -> np.ndarray:
    """Mark the sentences with many rare words, or else with few common words of their language."""
    tokens, sentences = side.tokens, split_sentences(side.tokens)
    if side.vocabulary is not None:
        log_probabilities = side.vocabulary.get_log_probabilities(tokens)
        rare_counts = sentences.count(is_new & (log_probabilities < RARE_LOG_PROBABILITY))
        is_frequent = (log_probabilities > _FREQUENT_LOG_PROBABILITY) & (tokens.char_lengths > 2)
        has_few_frequent = _MIN_RARE_RATIO[side_name] * sentences.count(is_new & is_frequent) <= rare_counts
        return has_few_frequent & (
            rare_counts >= np.maximum(np.clip(sizes, 2, 3), _MIN_RARE_SHARE[side_name] * sizes)
        )
    is_common = wordlists.match_word_list(tokens, side.language, "common")
    is_foreign = wordlists.match_words(tokens, _join_other_lists(side.language, "common"))
    common_counts = sentences.count(is_new & is_common & ~is_foreign)
    foreign_counts = sentences.count(is_new & is_foreign & ~is_common)
    return (common_counts <= _MAX_COMMON_SHARE * sizes) | (3 * foreign_counts >= common_counts)


def _detect_other_language(side: Side, span: np.ndarray, is_new: np.ndarray, min_words: int) -> str | None:
    tokens = side.tokens
    words = span[mark_words(tokens)[span]]
    is_capitalized = mark_capitalized(tokens, words)
    is_title_case = is_capitalized & (tokens.classes[tokens.ends[words] - 1] == characters.LOWER)
    if 2 * np.count_nonzero(is_title_case[1:]) >= len(words):  # transliterated names, or a title
        words = words[~is_title_case]
    else:
        words = words[is_new[words] | ~is_capitalized]
    word_count = len(set(tokens.hashes[words[is_new[words] & (tokens.char_lengths[words] > 1)]].tolist()))
    if word_count < (_MIN_PASSAGE_WORDS if is_capitalized.all() else min_words):
        return None
    text = language_id.join_words(tokens, words)
    language, margin = language_id.detect_language(text, side.language)
    if language not in SUPPORTED_LANGUAGES and word_count < _MIN_UNSUPPORTED_LANGUAGE_WORDS:
        return None
    return language if margin > language_id.get_min_margin(word_count) else None


@lru_cache(maxsize=256)
def _join_other_lists(language: str, *names: str) -> str:
    """Return the words of the lists `names` of every supported language except `language`."""
    codes = (code for code in SUPPORTED_LANGUAGES if code != get_base_language(language))
    return " ".join(word for code in codes for name in names for word in wordlists.get_words(code, name))
