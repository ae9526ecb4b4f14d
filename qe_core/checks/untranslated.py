"""Detection of copied text: a fault if it is natural language, and correct for a name, a link or code."""

from collections.abc import Iterator

import numpy as np

from qe_core.arrays import ragged
from qe_core.base.languages import UNKNOWN_LANGUAGE, get_base_language
from qe_core.base.schema import Finding
from qe_core.checks.shared import language_id, scripts, wordlists
from qe_core.checks.shared.batch_utils import (
    cached_per_batch,
    count_words,
    get_first_chars,
    get_masked_text,
    get_row_span,
    get_token_indices,
    mark_capitalized,
    mark_shared_tokens,
    mark_words,
)
from qe_core.config.policy import PairPolicy
from qe_core.data.posts import Posts
from qe_core.text import characters, scanner
from qe_core.text.excerpts import format_excerpt
from qe_core.text.sentences import mark_sentence_starts

CODES = ("untranslated", "nothing_to_translate")

# A whole-post copy: the share of target words that the source has, and the reverse.
_MIN_COPIED_SHARE, _MIN_KEPT_SHARE = 0.9, 0.8
_MIN_LOG_ODDS = 1.3  # log10 frequency ratio from which a word counts as one of the source language
_MAX_SHORT_POST_WORDS = 4  # in which one word of the source language is enough
_MIN_TARGET_LANGUAGE_MARGIN, _MIN_SOURCE_LANGUAGE_MARGIN = 1.5, 3.0
_MIN_TITLE_SHARE, _MAX_CAPITALIZED_SHARE = 0.75, 0.6
_MIN_SENTENCE_WORDS, _MIN_FRAGMENT_WORDS = 4, 7
_MIN_UNSPACED_EVIDENCE_SHARE = 0.35
_QUOTES = characters.to_code_points('"「」『』《》')
_CUE_RADIUS = 10  # tokens between a word such as "error" and a program's own message, which stays unchanged


def find_issues(posts: Posts, policy: PairPolicy) -> Iterator[Finding]:
    source, target = posts.source.tokens, posts.target.tokens
    is_same_language = get_base_language(posts.source.language) == get_base_language(posts.target.language)
    if is_same_language and posts.source.language == UNKNOWN_LANGUAGE:
        return
    source_counts, target_counts = count_words(source), count_words(target)
    copied_counts = target.count(mark_words(target) & mark_shared_tokens(target, source))
    kept_counts = source.count(mark_words(source) & mark_shared_tokens(source, target))
    is_copy = (copied_counts >= _MIN_COPIED_SHARE * target_counts) & (
        kept_counts >= _MIN_KEPT_SHARE * source_counts
    )
    for row in np.flatnonzero(is_copy).tolist():
        is_exact = copied_counts[row] == target_counts[row]
        if target_counts[row] and not is_same_language and _needs_translation(posts, row, is_exact):
            message = "The translation is a copy of the source."
            yield Finding(row, "untranslated", "target", *get_row_span(target, row), message)
        elif is_exact and kept_counts[row] == source_counts[row]:
            message = "The post has nothing that needs translating."
            yield Finding(row, "nothing_to_translate", "source", *get_row_span(source, row), message)
    if not is_same_language:
        yield from _find_copied_passages(posts, ~is_copy)


@cached_per_batch
def _mark_source_words(posts: Posts, *list_names: str) -> np.ndarray:
    """Mark the target tokens that only the source language has, by its word lists or its script."""
    tokens = posts.target.tokens
    in_source, in_target = (
        np.logical_or.reduce([wordlists.match_word_list(tokens, language, name) for name in list_names])
        for language in posts.pair
    )
    source_scripts, target_scripts = map(scripts.get_scripts, posts.pair)
    # Latin letters are no evidence: every language uses them for names and commands.
    if target_scripts and (exclusive := set(source_scripts) - {*target_scripts, *scripts.LATIN}):
        in_source |= mark_words(tokens) & scripts.mark_script(tokens, tuple(sorted(exclusive)))
    return in_source & ~in_target


def _needs_translation(posts: Posts, row: int, is_exact: bool) -> bool:
    """Whether a post that was copied, exactly or nearly, is text in the source language."""
    tokens = posts.target.tokens
    words = get_token_indices(tokens, row)
    words = words[mark_words(tokens)[words]]
    is_listed = _mark_source_words(posts, "common", "everyday")[words]
    text = language_id.join_words(tokens, words)
    if len(words) > 1 and is_listed.mean() < 0.2:
        language, margin = language_id.detect_language(text, posts.source.language)
        if margin > _MIN_TARGET_LANGUAGE_MARGIN and language_id.are_confusable(
            language, posts.target.language
        ):
            return False  # the author wrote in the target language

    is_source_word = is_listed.copy()
    if posts.source.vocabulary is not None and posts.target.vocabulary is not None:
        is_source_word |= _compute_log_odds(posts)[words] > _MIN_LOG_ODDS
    if _is_title(posts, words):
        # A headline, unlike a product name or a list of titles under a translated word.
        return is_exact and is_source_word.sum() >= (3 if is_listed.any() else 5)
    is_ordinary = (
        ~mark_capitalized(tokens, words) | mark_sentence_starts(tokens)[words] | _capitalizes_nouns(posts)
    )
    is_evidence = is_listed | (is_source_word & is_ordinary)
    if len(set(tokens.hashes[words[is_evidence]].tolist())) >= 2:
        return True
    is_distinctive = (tokens.char_lengths[words] > 2) | (len(text) > 1 and not text.isascii())
    if len(words) <= _MAX_SHORT_POST_WORDS and is_exact and (is_listed & is_ordinary & is_distinctive).any():
        return True
    # Commands and product names resemble English, so the detector decides for other source languages only.
    if is_ordinary.sum() >= 2 and get_base_language(posts.source.language) != "en":
        language, margin = language_id.detect_language(text, posts.target.language)
        if margin > _MIN_SOURCE_LANGUAGE_MARGIN and language_id.are_confusable(
            language, posts.source.language
        ):
            return True
    # A few words may be the same in both languages: "Solution: options > notifications".
    may_be_shared = (
        all(map(wordlists.is_supported, posts.pair))
        and scripts.get_scripts(posts.target.language) == scripts.LATIN
    )
    return is_ordinary.sum() >= (8 if may_be_shared and not is_evidence.any() else 4)


@cached_per_batch
def _compute_log_odds(posts: Posts) -> np.ndarray:
    source, target, tokens = posts.source.vocabulary, posts.target.vocabulary, posts.target.tokens
    assert source is not None and target is not None
    return source.get_log_probabilities(tokens) - target.get_log_probabilities(tokens)


def _capitalizes_nouns(posts: Posts) -> bool:
    return get_base_language(posts.source.language) == "de"


def _is_title(posts: Posts, words: np.ndarray) -> bool:
    """Whether `words` are in title case, as "Breath of the Wild" is, and not all uppercase."""
    tokens = posts.target.tokens
    content_words = words[~wordlists.match_word_list(tokens, posts.source.language, "common")[words]]
    is_uppercase = (tokens.classes[tokens.ends[words] - 1] == characters.UPPER).all()
    if is_uppercase or len(content_words) < 2 or _capitalizes_nouns(posts):
        return False
    return mark_capitalized(tokens, content_words).mean() > _MIN_TITLE_SHARE


def _find_copied_passages(posts: Posts, row_mask: np.ndarray) -> Iterator[Finding]:
    """Report runs of copied tokens that are text in the source language."""
    tokens = posts.target.tokens
    is_copied = mark_shared_tokens(tokens, posts.source.tokens) | (tokens.kinds == scanner.PUNCTUATION)
    if wordlists.is_supported(posts.source.language):
        is_evidence, min_count = _mark_source_words(posts, "common") & is_copied, 2
    else:
        is_lowercase = tokens.classes[tokens.starts] != characters.UPPER
        is_evidence, min_count = is_copied & mark_words(tokens) & is_lowercase, 6
    for row in np.flatnonzero(row_mask & (tokens.count(is_evidence) >= min_count)).tolist():
        span = get_token_indices(tokens, row)
        edges = span[0] + np.flatnonzero(np.diff(is_copied[span], prepend=False, append=False))
        is_quoted = np.cumsum(np.isin(get_first_chars(tokens)[span], _QUOTES)) % 2 == 1
        counts = ragged.segment_count(is_evidence[span], edges - span[0])[::2]
        text = get_masked_text(posts.target, row)
        for first, stop in edges.reshape(-1, 2)[counts >= min_count].tolist():
            run = np.arange(first, stop)
            words = run[mark_words(tokens)[run] & ~is_quoted[run - span[0]]]
            if is_evidence[words].sum() >= min_count and _is_untranslated_passage(
                posts, row, words, is_evidence
            ):
                start, end = tokens.get_span(row, words[0], words[-1])
                name = language_id.get_language_name(posts.source.language)
                name = "the source language" if posts.source.language == UNKNOWN_LANGUAGE else name
                message = f"{format_excerpt(text[start:end])} was left in {name}."
                yield Finding(row, "untranslated", "target", start, end, message)


def _is_untranslated_passage(posts: Posts, row: int, words: np.ndarray, is_evidence: np.ndarray) -> bool:
    tokens, first = posts.target.tokens, words[0]
    is_sentence_start = mark_sentence_starts(tokens)
    is_unspaced = tokens.classes[tokens.starts[words]] == characters.UNSPACED
    word_count = len(words) - is_unspaced.sum() / 2  # a word has about two such characters
    if is_unspaced.any() and is_evidence[words].mean() < _MIN_UNSPACED_EVIDENCE_SHARE:
        return False  # Japanese and Chinese share the characters of names
    if is_sentence_start[first : words[-1] - 2].any():
        if word_count < _MIN_SENTENCE_WORDS:
            return False
    elif word_count < _MIN_FRAGMENT_WORDS or is_evidence[words].sum() < 3:
        return False
    if _is_title(posts, words) or mark_capitalized(tokens, words).mean() > _MAX_CAPITALIZED_SHARE:
        return False
    window_start = max(tokens.offsets[row], first - _CUE_RADIUS)
    follows_sentence = (
        first > window_start and is_sentence_start[first] and tokens.get_token_text(first - 1) in ".!?。！？"
    )
    cues = (wordlists.match_word_list(tokens, language, "message_cues") for language in (*posts.pair, "en"))
    return follows_sentence or not any(is_cue[window_start : first + 2].any() for is_cue in cues)
