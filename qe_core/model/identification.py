"""Identifies the languages of rows that do not state them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qe_core.base.languages import UNKNOWN_LANGUAGE, LanguagePair, get_base_language
from qe_core.base.schema import SIDES, SideName
from qe_core.checks.shared import language_id
from qe_core.checks.shared.batch_utils import (
    count_words,
    get_sides,
    get_token_indices,
    mark_capitalized,
    mark_shared_tokens,
    mark_words,
)
from qe_core.checks.shared.foreign_text import RARE_LOG_PROBABILITY
from qe_core.data.posts import read_posts
from qe_core.resources.lexical.vocabulary import Vocabulary
from qe_core.text.tokens import tokenize

_UNKNOWN_PAIR = LanguagePair(UNKNOWN_LANGUAGE, UNKNOWN_LANGUAGE)
_UNKNOWN_WORD_LOG_PROBABILITY = -7.5  # equal in all languages, so that corpus size gives no advantage
_MIN_RARE_SHARE = 0.3  # of a text's words, from which the detector verifies the language of a model
_MIN_MARGIN = 1.0  # over the second most likely language
_MAX_CHARS = 4000  # of each text


def identify_pairs(
    table: pa.Table,
    stated: LanguagePair,
    model_pairs: Sequence[LanguagePair],
    vocabularies: Mapping[str, Vocabulary | None],
) -> dict[LanguagePair, np.ndarray]:
    """Return the row indices of each pair. A language that cannot be identified is `UNKNOWN_LANGUAGE`.

    A text that is too short for the detector gets the most likely of `model_pairs`.

    Args:
        table: Rows with `source` and `target`.
        stated: The languages that all rows state; "" for a side to identify.
        model_pairs: The pairs that have their own heads.
        vocabularies: For each language of `model_pairs`.
    """
    texts = pa.table({side: pc.utf8_slice_codeunits(table[side], 0, _MAX_CHARS) for side in SIDES})
    defaults, is_uncertain = _choose_model_pairs(texts, stated, model_pairs, vocabularies)
    languages = defaults.copy()
    for index, side in enumerate(SIDES):
        if not stated[index] and len(rows := np.flatnonzero(is_uncertain[:, index])):
            languages[rows, index] = _detect_languages(texts.take(rows), side, defaults[rows, index])

    # A copy of the source says nothing about the language that was requested.
    is_same = languages[:, 0] == languages[:, 1]
    if stated.target:
        is_same &= defaults[:, 0] != UNKNOWN_LANGUAGE
        languages[is_same, 0] = defaults[is_same, 0]
    else:
        languages[is_same, 1] = np.where(languages[:, 0] == defaults[:, 0], defaults[:, 1], UNKNOWN_LANGUAGE)[
            is_same
        ]
    groups = defaultdict(list)
    for row, pair in enumerate(map(tuple, languages.tolist())):
        groups[pair].append(row)
    return {LanguagePair(*pair): np.array(rows) for pair, rows in groups.items()}


def _choose_model_pairs(
    table: pa.Table,
    stated: LanguagePair,
    model_pairs: Sequence[LanguagePair],
    vocabularies: Mapping[str, Vocabulary | None],
) -> tuple[np.ndarray, np.ndarray]:
    """Return, with shape (rows, 2), the most likely model pair, and whether each side fits it poorly."""
    candidates = [
        pair
        for pair in model_pairs
        if all(get_base_language(a) in ("", get_base_language(b)) for a, b in zip(stated, pair, strict=True))
    ] or [_UNKNOWN_PAIR]
    log_likelihoods = np.zeros((len(candidates), len(table)))
    is_uncertain = np.ones((len(candidates), len(table), 2), bool)
    for index, languages in enumerate(zip(*candidates, strict=True)):
        if stated[index] or candidates == [_UNKNOWN_PAIR]:
            continue
        tokens = tokenize(table[SIDES[index]])
        for language in set(languages):
            scores = np.full(len(tokens.kinds), _UNKNOWN_WORD_LOG_PROBABILITY)
            selected = np.array(languages) == language
            if vocabulary := vocabularies[language]:
                is_known = (vocabulary.get_ids(tokens) >= 0) & mark_words(tokens)
                scores[is_known] = vocabulary.get_log_probabilities(tokens)[is_known]
            log_likelihoods[selected] += tokens.sum(scores)
            rare_counts = tokens.count((scores < RARE_LOG_PROBABILITY) & mark_words(tokens))
            is_uncertain[selected, :, index] = rare_counts >= _MIN_RARE_SHARE * count_words(tokens)
    best = log_likelihoods.argmax(axis=0)
    pairs = np.array(
        [(stated.source or source, stated.target or target) for source, target in candidates], object
    )
    return pairs[best], is_uncertain[best, np.arange(len(table))]


def _detect_languages(table: pa.Table, side_name: SideName, defaults: np.ndarray) -> list[str]:
    """Return the language of each row's `side_name`, or its default if the evidence is weak."""
    side, other_side = get_sides(read_posts(table, _UNKNOWN_PAIR), side_name)
    tokens, languages = side.tokens, defaults.tolist()
    is_name = mark_shared_tokens(tokens, other_side.tokens) & mark_capitalized(
        tokens, np.arange(len(tokens.starts))
    )
    is_evidence = mark_words(tokens) & ~is_name
    for row in np.flatnonzero(tokens.count(is_evidence)).tolist():
        indices = get_token_indices(tokens, row)
        words, default = indices[is_evidence[indices]], languages[row]
        expected = None if default == UNKNOWN_LANGUAGE else default
        language, margin = language_id.detect_language(language_id.join_words(tokens, words), expected)
        if margin > (language_id.get_min_margin(len(words)) if expected else _MIN_MARGIN):
            languages[row] = language
    return languages
