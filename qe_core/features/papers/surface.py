"""The surface features that the baseline lacks, and the ratios between the two sides."""

from collections.abc import Iterator

import numpy as np

from qe_core.arrays import ragged
from qe_core.data.segments import Segments
from qe_core.features.group import FeatureGroup, prefix_names
from qe_core.resources import Resources
from qe_core.text import scanner
from qe_core.text.character_counts import compute_count_ratio, count_uppercase
from qe_core.text.tokens import Tokens

_FEATURES = (
    "tokens", "token_length", "token_occurrences", "punctuation", "capitals", "characters", "numbers",
)  # fmt: skip
# The baseline has the others.
_SOURCE_FEATURES = ("token_occurrences", "capitals", "characters", "numbers")
_TARGET_FEATURES = ("token_length", "capitals", "characters", "numbers")


def make_feature_groups() -> list[FeatureGroup]:
    names = [f"source_{name}" for name in _SOURCE_FEATURES] + [f"target_{name}" for name in _TARGET_FEATURES]
    names += [f"{name}_ratio" for name in _FEATURES]
    return [FeatureGroup("surface", prefix_names("surface.", names), _compute_features)]


def _compute_features(segments: Segments, resources: Resources) -> Iterator[np.ndarray]:
    source, target = _compute_side_features(segments.source), _compute_side_features(segments.target)
    yield from (source[name] for name in _SOURCE_FEATURES)
    yield from (target[name] for name in _TARGET_FEATURES)
    yield from (compute_count_ratio(source[name], target[name]) for name in _FEATURES)


def _compute_side_features(tokens: Tokens) -> dict[str, np.ndarray]:
    return {
        "tokens": tokens.lengths,
        "token_length": tokens.mean(tokens.char_lengths),
        "token_occurrences": ragged.safe_divide(tokens.lengths, tokens.count(tokens.mark_distinct())),
        "punctuation": tokens.count(tokens.kinds == scanner.PUNCTUATION),
        "capitals": tokens.sum(count_uppercase(tokens)),
        "characters": tokens.sum(tokens.char_lengths),
        "numbers": tokens.count(tokens.kinds == scanner.NUMBER),
    }
