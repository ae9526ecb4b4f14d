"""Fluency of one side, from a language model's score of each word."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from qe_core.arrays import ragged
from qe_core.base.schema import SideName
from qe_core.data.segments import Segments
from qe_core.features.group import FeatureGroup, prefix_names
from qe_core.resources import Resources, ResourceSpec, make_language_model_spec, make_vocabulary_spec
from qe_core.text import scanner

_FEATURES = (
    "log_probability", "context_gain", "worst_gain", "bigram_hits", "trigram_hits", "common_word_misses",
    "unknown_words", "ending",
)  # fmt: skip
_MIN_COMMON_LOG_FREQUENCY = -3.0


def make_feature_groups(*, sides: Sequence[SideName] = ("target",)) -> list[FeatureGroup]:
    return [
        make_fluency_group("fluency", side, (make_language_model_spec(side), make_vocabulary_spec(side)))
        for side in sides
    ]


def make_fluency_group(name: str, side: SideName, specs: tuple[ResourceSpec, ...]) -> FeatureGroup:
    """`specs` are a language model and a vocabulary of the same corpus."""
    features = prefix_names(f"{name}.{side}_", _FEATURES)
    return FeatureGroup(f"{side}_{name}", features, partial(_compute_features, side, specs), specs)


def _compute_features(
    side: SideName, specs: tuple[ResourceSpec, ...], segments: Segments, resources: Resources
) -> Iterator[np.ndarray]:
    tokens = segments.get_side(side)
    language_model, vocabulary = (resources[spec] for spec in specs)
    scores = language_model.score_tokens(tokens)
    unigram = vocabulary.get_log_probabilities(tokens)
    is_word = tokens.kinds == scanner.WORD
    known = is_word & ~scores.is_unknown
    known_count = tokens.count(known)
    # Relative to the unigram probability, so that rare words are not mistaken for bad order.
    gains = (scores.log_probabilities - unigram) * known
    yield tokens.mean(scores.log_probabilities)
    yield tokens.sum(gains) / (known_count + 1)
    yield ragged.segment_min(gains, tokens.offsets)
    yield (tokens.count(known & (scores.orders >= 2)) + 1) / (known_count + 2)
    yield (tokens.count(known & (scores.orders >= 3)) + 0.5) / (known_count + 2)
    # Two common words that the corpus never has side by side.
    common = known & (unigram > _MIN_COMMON_LOG_FREQUENCY)
    common[1:] &= common[:-1].copy()
    common[tokens.offsets[:-1][tokens.lengths > 0]] = False
    yield tokens.count(common & (scores.orders < 2)) / (tokens.count(common) + 1)
    yield ragged.safe_divide(tokens.count(is_word) - known_count, tokens.lengths)
    yield scores.end_log_probabilities
