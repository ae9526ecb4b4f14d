"""Segment-level aggregates of the word-level model's error probabilities."""

from collections.abc import Iterator

import numpy as np

from qe_core.arrays import ragged
from qe_core.data.segments import Segments
from qe_core.features.group import FeatureGroup, prefix_names
from qe_core.resources import Resources
from qe_core.resources.supervised.word_model import WORD_MODEL
from qe_core.resources.supervised.word_model.features import compute_window_mean

_FEATURES = (
    "mean_risk", "expected_errors", "worst_word", "worst_stretch", "mean_squared_risk", "likely_wrong",
)  # fmt: skip


def make_feature_groups() -> list[FeatureGroup]:
    return [FeatureGroup("words", prefix_names("words.", _FEATURES), _compute_features, (WORD_MODEL,))]


def _compute_features(segments: Segments, resources: Resources) -> Iterator[np.ndarray]:
    target = segments.target
    probabilities = resources[WORD_MODEL].predict_error_probabilities(segments, resources)
    yield target.mean(probabilities)
    yield np.log1p(target.sum(probabilities))
    yield ragged.segment_max(probabilities, target.offsets)
    yield ragged.segment_max(compute_window_mean(target, probabilities, 2), target.offsets)
    yield target.mean(probabilities**2)
    yield target.mean(np.clip(5 * probabilities - 2, 0, 1))
