"""Detection of decoding loops: characters, words or phrases that repeat in the target but not the source."""

import re
from collections.abc import Iterator
from itertools import groupby, zip_longest
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from qe_core.arrays import ragged
from qe_core.arrays.hashing import combine_hashes, mark_duplicates
from qe_core.base.languages import get_base_language
from qe_core.base.schema import Finding
from qe_core.checks.shared import wordlists
from qe_core.checks.shared.batch_utils import (
    count_extra_sentences,
    find_marked_rows,
    get_masked_text,
    get_token_indices,
)
from qe_core.config.policy import PairPolicy
from qe_core.data.posts import Posts
from qe_core.text import characters, scanner
from qe_core.text.characters import FILLER
from qe_core.text.excerpts import format_excerpt
from qe_core.text.sentences import mark_sentence_starts, split_sentences
from qe_core.text.tokens import Tokens

CODES = ("repetition",)

_MIN_LONG_TOKEN_CHARS, _MIN_REPEAT_CHARS, _MAX_SEARCH_CHARS = 20, 16, 200
_CHARACTER_REPEAT = re.compile(r"(\D{1,12}?)\1{3,}")
_ELONGATION = re.compile(r"(\S{1,3})\1{3}")
_MIN_SENTENCE_TOKENS = 6
_MIN_DOUBLED_CHARS = 4


class _Repeat(NamedTuple):
    copies: int
    period: int
    first: int
    last: int


def find_issues(posts: Posts, policy: PairPolicy) -> Iterator[Finding]:
    source, target = posts.source.tokens, posts.target.tokens
    has_extra_sentences, reported_rows = count_extra_sentences(posts) > 0, set()
    for row in np.flatnonzero(_mark_candidate_rows(source, target)).tolist():
        if repeat := _find_target_only_repeat(source, target, row):
            reported_rows.add(row)
            start, end = target.get_span(row, repeat.first, repeat.last)
            unit = get_masked_text(posts.target, row)[start : start + (end - start + 1) // repeat.copies]
            message = f"{format_excerpt(unit)} comes {repeat.copies} times in a row."
            yield Finding(row, "repetition", "target", start, end, message)
        elif has_extra_sentences[row] and (span := _find_extra_duplicate_sentence(source, target, row)):
            message = f"{format_excerpt(get_masked_text(posts.target, row)[slice(*span)])} was already said."
            yield Finding(row, "repetition", "target", *span, message)
    yield from _find_doubled_words(posts, reported_rows)
    yield from _find_character_repeats(posts)


def _mark_candidate_rows(source: Tokens, target: Tokens) -> np.ndarray:
    hashes, offsets = _get_content_hashes(target)
    bigrams = combine_hashes(hashes[:-1], hashes[1:])
    duplicates = np.zeros(len(hashes), bool)
    for period in (1, 2, 3):
        duplicates[period + 1 :] |= bigrams[period:] == bigrams[:-period]
    four_grams = np.concatenate([hashes[:3], combine_hashes(bigrams[:-2], bigrams[2:])])
    # A repeat that crosses a row boundary only adds a candidate, which the exact test rejects.
    return (ragged.segment_count(duplicates | mark_duplicates(four_grams, offsets), offsets) > 0) & (
        source.lengths > 0
    )


def _get_content_hashes(tokens: Tokens) -> tuple[np.ndarray, np.ndarray]:
    kept = np.flatnonzero((tokens.kinds != scanner.PUNCTUATION) & (tokens.kinds != scanner.CODE))
    return tokens.hashes[kept], np.searchsorted(kept, tokens.offsets)


def _find_repeats(tokens: Tokens, row: int) -> tuple[list[_Repeat], int]:
    """Return the consecutive repeats in `row`, and its token count without punctuation and code."""
    span = get_token_indices(tokens, row)
    span = span[(tokens.kinds[span] != scanner.PUNCTUATION) & (tokens.kinds[span] != scanner.CODE)]
    hashes = tokens.hashes[span].tolist()
    last_indices: dict[tuple[int, int | None], int] = {}  # by bigram
    repeats, end, previous = [], 0, None
    for index, bigram in enumerate(zip_longest(hashes, hashes[1:])):
        period = 1 if bigram[0] == previous else index - last_indices.get(bigram, index)
        last_indices[bigram], previous = index, bigram[0]
        if not period or index < end:
            continue
        end = index
        while end < len(hashes) and hashes[end] == hashes[end - period]:
            end += 1
        if end - index >= period:
            copies = (end - index) // period + 1
            first, last = span[[index - period, index + (copies - 1) * period - 1]].tolist()
            repeats.append(_Repeat(copies, period, first, last))
    return repeats, len(hashes)


def _find_target_only_repeat(source: Tokens, target: Tokens, row: int) -> _Repeat | None:
    repeats, size = _find_repeats(target, row)
    if not repeats:
        return None
    source_repeats, _ = _find_repeats(source, row)
    source_copies = max((repeat.copies for repeat in source_repeats), default=1)
    for repeat in sorted(repeats, reverse=True):
        fills_row = repeat.copies * repeat.period == size
        if repeat.period == 1:
            # A script without spaces doubles characters freely, and "nous nous" is French.
            is_word = target.char_lengths[repeat.first] > 2 and target.kinds[repeat.first] == scanner.WORD
            # "Never, never, never" is emphasis.
            min_copies = 3 + (repeat.last - repeat.first >= repeat.copies) if is_word else 5
        else:
            # A word of a script without spaces has about two tokens.
            is_unspaced = target.classes[target.starts[repeat.first]] == characters.UNSPACED
            word_count = repeat.period / (1 + is_unspaced)
            starts_sentence = mark_sentence_starts(target)[repeat.first] and word_count >= 3
            min_copies = 2 if fills_row or starts_sentence or word_count >= 4 else 3
        if repeat.copies < min_copies:
            continue
        if repeat.copies > 2 * source_copies + 1 or (
            source_copies == 1 and (repeat.copies > 2 or _lengthens_row(source, target, row, repeat))
        ):
            return repeat
        if repeat.period >= _MIN_SENTENCE_TOKENS and all(
            source_repeat.period < 3 for source_repeat in source_repeats
        ):
            return repeat
    return None


def _lengthens_row(source: Tokens, target: Tokens, row: int, repeat: _Repeat) -> bool:
    """Exclude two source phrases with the same translation, where the target is not longer than expected."""
    extra = (repeat.last - repeat.first + 1) / 2
    return target.lengths[row] - source.lengths[row] >= 0.3 * extra


def _find_extra_duplicate_sentence(source: Tokens, target: Tokens, row: int) -> tuple[int, int] | None:
    duplicates = _find_duplicate_sentences(target, row)
    if len(duplicates) > len(_find_duplicate_sentences(source, row)):
        for first, stop in duplicates:
            if stop - first >= _MIN_SENTENCE_TOKENS:
                return target.get_span(row, first, stop - 1)
    return None


def _find_duplicate_sentences(tokens: Tokens, row: int) -> list[tuple[int, int]]:
    sentences, seen, duplicates = split_sentences(tokens), set(), []
    for sentence in range(*sentences.row_offsets[row : row + 2]):
        first, stop = sentences.offsets[sentence : sentence + 2].tolist()
        if (key := tokens.hashes[first:stop].tobytes()) in seen:
            duplicates.append((first, stop))
        seen.add(key)
    return duplicates


def _find_doubled_words(posts: Posts, reported_rows: set[int]) -> Iterator[Finding]:
    """Report a word or number that is repeated with only a space between, if the source repeats nothing."""
    source, target, language = posts.source.tokens, posts.target.tokens, posts.target.language
    indices = np.flatnonzero(target.hashes[1:] == target.hashes[:-1]) + 1
    gaps = target.ends[indices - 1]
    is_doubled = (target.chars[gaps] == ord(" ")) & (target.starts[indices] == gaps + 1)
    is_doubled &= (target.kinds[indices] <= scanner.NUMBER) & ~mark_sentence_starts(target)[indices]
    ends_row = np.isin(indices + 1, target.offsets)
    indices = indices[
        is_doubled & (ends_row | (target.lower[target.ends[indices]] != ord("-")))
    ]  # "de de-installatie"
    rows = np.searchsorted(target.offsets, indices, "right") - 1
    for row, group in groupby(zip(rows.tolist(), indices.tolist(), strict=True), itemgetter(0)):
        source_repeats, source_size = _find_repeats(source, row)
        if row in reported_rows or source_repeats or not source_size:
            continue
        repeats, size = _find_repeats(target, row)
        first = repeats[0].first
        is_long = target.char_lengths[first] >= _MIN_DOUBLED_CHARS or target.kinds[first] == scanner.NUMBER
        if source_size == 1 and repeats[0].copies == size and is_long:  # not "ha ha" or "bye bye"
            spans = [(repeats[0].first, repeats[0].last)]
        else:
            spans = [(index - 1, index) for _, index in group if _is_never_doubled(target, index, language)]
        for first, last in spans[:1]:
            message = f"{format_excerpt(target.get_token_text(first))} is repeated."
            yield Finding(row, "repetition", "target", *target.get_span(row, first, last), message)


def _is_never_doubled(tokens: Tokens, index: int, language: str) -> bool:
    """Exclude reduplication, names, and function words such as French "nous nous", but not "the the"."""
    if wordlists.match_word_list(tokens, language, "dangling")[index]:
        return tokens.char_lengths[index] > 1 and tokens.classes[tokens.starts[index]] == characters.LOWER
    if not wordlists.is_supported(language) or wordlists.get_entries(language).get("reduplicates"):
        return False
    is_content_word = not wordlists.match_word_list(tokens, language, "common")[index]
    first, second = tokens.get_token_text(index - 1), tokens.get_token_text(index)
    # In German, "die jungen Jungen" has two different words. Elsewhere, a capitalized word may be a name.
    is_same_word = first == second if get_base_language(language) == "de" else second.islower()
    return is_content_word and is_same_word and second.isalpha() and len(second) >= _MIN_DOUBLED_CHARS


def _find_character_repeats(posts: Posts) -> Iterator[Finding]:
    tokens = posts.target.tokens
    is_long = (tokens.char_lengths >= _MIN_LONG_TOKEN_CHARS) & (tokens.kinds <= scanner.PUNCTUATION)
    for row in find_marked_rows(tokens, is_long):
        span = get_token_indices(tokens, row)
        for token in span[is_long[span]].tolist():
            text = tokens.get_token_text(token)
            if (match := _CHARACTER_REPEAT.search(text[:_MAX_SEARCH_CHARS])) and len(
                match[0]
            ) >= _MIN_REPEAT_CHARS:
                if not _ELONGATION.search(get_masked_text(posts.source, row).replace(FILLER, "")):
                    message = f"{format_excerpt(match[1])} repeats within {format_excerpt(text)}."
                    yield Finding(row, "repetition", "target", *tokens.get_span(row, token, token), message)
                break
