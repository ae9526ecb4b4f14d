"""Detection of a negation that the translation dropped.

Translators often rephrase negation ("not easy", "difficile"). So a sentence is reported only if it has one
explicit negation, and its counterpart has a similar length and no word that could express one.
Added negations are left to the models: on real translations, nearly all are correct rewordings.
"""

import re
from collections.abc import Iterator

import numpy as np

from qe_core.arrays import ragged
from qe_core.base.schema import Finding
from qe_core.checks.shared import wordlists
from qe_core.checks.shared.batch_utils import count_extra_sentences, mark_shared_tokens
from qe_core.checks.shared.sizes import measure_tokens
from qe_core.config.policy import PairPolicy
from qe_core.data.posts import Posts, Side
from qe_core.text import characters
from qe_core.text.excerpts import format_excerpt
from qe_core.text.sentences import split_sentences

CODES = ("negation_mismatch",)

_MIN_SIZE, _MAX_SIZE = 8, 170  # of a sentence, in letters of English
# A sentence whose size changed by more than this ratio and tolerance was rephrased.
_MAX_SIZE_RATIO, _SIZE_TOLERANCE = 1.25, 8
# Negative-sense words that accompany a negation without cancelling it.
_PARTICLES = "ne n still yet just any anything anyone off out down sorry encore noch leider todavía aún nada"
_STEM_CHARS = 5
_IGNORED_CHARS = dict.fromkeys([ord(characters.FILLER), *range(0x64B, 0x653)])  # and optional Arabic vowels


def find_issues(posts: Posts, policy: PairPolicy) -> Iterator[Finding]:
    if not all(map(wordlists.is_supported, posts.pair)):
        return
    source, target = posts.source, posts.target
    sentences = split_sentences(source.tokens)
    for index, target_index in _find_candidate_sentences(posts):
        text, target_text = _get_sentence_text(source, index), _get_sentence_text(target, target_index)
        if _may_contain_negation(target_text, target.language, text):
            continue
        if _is_plain_negation(text, source.language):
            row, (first, stop) = int(sentences.row_indices[index]), sentences.offsets[index : index + 2]
            start, end = source.tokens.get_span(row, first, stop - 1)
            message = f"{format_excerpt(text)} is negative, and the translation is not."
            yield Finding(row, "negation_mismatch", "source", start, end, message)


def _find_candidate_sentences(posts: Posts) -> Iterator[tuple[int, int]]:
    """Yield each source sentence with one negation, and its counterpart of similar size with none."""
    source, target = posts.source.tokens, posts.target.tokens
    sentences, target_sentences = split_sentences(source), split_sentences(target)
    # A negation that both sides have is part of a quoted error message.
    negations = wordlists.match_word_list(source, posts.source.language, "negations")
    negations = negations & ~mark_shared_tokens(source, target)
    target_negations = wordlists.match_word_list(target, posts.target.language, "negations")
    # Sentences correspond by index only if both sides have the same count.
    row_mask = (count_extra_sentences(posts) == 0) & (
        source.count(negations) > target.count(target_negations)
    )
    indices = np.flatnonzero((sentences.count(negations) == 1) & row_mask[sentences.row_indices])
    rows = sentences.row_indices[indices]
    target_indices = indices - sentences.row_offsets[rows] + target_sentences.row_offsets[rows]

    sizes = ragged.segment_sum(measure_tokens(posts.source), sentences.offsets)[indices]
    target_sizes = ragged.segment_sum(measure_tokens(posts.target), target_sentences.offsets)[target_indices]
    shorter, longer = np.sort([sizes, target_sizes], axis=0)
    max_sizes = np.minimum(_MAX_SIZE, _MAX_SIZE_RATIO * shorter + _SIZE_TOLERANCE)
    is_candidate = (shorter >= _MIN_SIZE) & (longer <= max_sizes)
    is_candidate &= target_sentences.count(target_negations)[target_indices] == 0
    return zip(indices[is_candidate].tolist(), target_indices[is_candidate].tolist(), strict=True)


def _get_sentence_text(side: Side, sentence: int) -> str:
    tokens, (first, stop) = side.tokens, split_sentences(side.tokens).offsets[sentence : sentence + 2]
    return characters.to_string(tokens.chars[tokens.starts[first] : tokens.ends[stop - 1]]).translate(
        _IGNORED_CHARS
    )


def _is_plain_negation(text: str, language: str) -> bool:
    """Exclude questions, idioms such as "no matter", and double negatives such as "not bad"."""
    if _is_question(text) or wordlists.compile_phrases((language,), "negative_idioms").search(text):
        return False
    remainder = wordlists.compile_phrases((language,), "negations").sub(" ", text)
    senses = wordlists.compile_phrases((language,), "negative_senses").findall(remainder)
    return {word.lower().rstrip("'’") for word in senses} <= set(_PARTICLES.split())


def _may_contain_negation(text: str, language: str, negated_text: str) -> bool:
    if _is_question(text) or wordlists.compile_phrases((language,), "negative_senses").search(text):
        return True
    prefixes, suffixes = (
        wordlists.get_words(language, f"negative_{end}") for end in ("prefixes", "suffixes")
    )
    # A prefix that both sides have, as in "install", is not a negation.
    stems = {word[:_STEM_CHARS] for word in re.findall(r"\w+", negated_text.lower())}
    return any(
        len(word) > _STEM_CHARS
        and word[:_STEM_CHARS] not in stems
        and (word.startswith(prefixes) or word.endswith(suffixes))
        for word in re.findall(r"\w+", text.lower())
    )


def _is_question(text: str) -> bool:
    return any(char in text for char in "?？؟")
