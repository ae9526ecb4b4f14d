"""The log-odds of each gross error, from a classifier over the KenLM and lexical features."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from qe_core.data.segments import Segments
from qe_core.features import FeatureGroup, compute_feature_matrix
from qe_core.features.general import coverage, fluency, shape
from qe_core.resources import Resources
from qe_core.resources.supervised.damage_predictor import DAMAGE_PREDICTOR

_KINDS = ("unrelated", "omission", "addition", "low_quality")
_MIN_PROBABILITY = 1e-4


def make_feature_groups() -> list[FeatureGroup]:
    inputs = [group for module in (shape, coverage, fluency) for group in module.make_feature_groups()]
    required = (DAMAGE_PREDICTOR, *(spec for group in inputs for spec in group.required_resources))
    names = tuple(f"damage.{kind}" for kind in _KINDS)
    return [FeatureGroup("damage", names, partial(_compute_log_odds, inputs), required)]


def _compute_log_odds(
    inputs: list[FeatureGroup], segments: Segments, resources: Resources
) -> Iterable[np.ndarray]:
    predictor, kinds = resources[DAMAGE_PREDICTOR]
    probabilities = predictor.predict(compute_feature_matrix(inputs, predictor.features, segments, resources))
    log_probabilities = np.log(probabilities + _MIN_PROBABILITY).T
    return [log_probabilities[1 + kinds.index(kind)] - log_probabilities[0] for kind in _KINDS]
