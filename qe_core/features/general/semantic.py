"""Semantic similarity of the two sides, from a multilingual encoder's sentence and subword states."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from qe_core.data.segments import Segments
from qe_core.features.group import FeatureGroup, prefix_names
from qe_core.resources import LABELLED, Resources, ResourceSpec
from qe_core.resources.neural.encoder import ENCODER
from qe_core.resources.neural.encoder.similarity import SIMILARITY_FEATURES, compute_similarities
from qe_core.resources.neural.subword_model import OUTPUT_NAMES

_WEIGHTS = ResourceSpec("meaning_weights", "meaning_weights", "pair", LABELLED, dependencies=(ENCODER,))


def make_feature_groups(
    *, probe: bool = False, network: bool = False, any_pair: bool = False
) -> list[FeatureGroup]:
    """`probe` and `network` add supervised models of the sentence embeddings and of the subword states.

    With `any_pair`, the network is used for every language pair, not only the one it was trained on.
    """
    groups = [
        FeatureGroup(
            "semantic", prefix_names("semantic.", SIMILARITY_FEATURES), _compute_similarity, (ENCODER,)
        )
    ]
    if probe:
        groups.append(
            FeatureGroup("semantic_probe", ("semantic.probe",), _compute_probe, (_WEIGHTS, ENCODER))
        )
    if network:
        spec = ResourceSpec(
            "piece_model", "piece_model", "any" if any_pair else "pair", LABELLED, dependencies=(ENCODER,)
        )
        groups.append(
            FeatureGroup(
                "semantic_network",
                prefix_names("semantic.", OUTPUT_NAMES),
                partial(_compute_subword_outputs, spec),
                (spec, ENCODER),
            )
        )
    return groups


def _compute_similarity(segments: Segments, resources: Resources) -> Iterable[np.ndarray]:
    return np.array([segment.features for segment in compute_similarities(segments, resources[ENCODER])]).T


def _compute_probe(segments: Segments, resources: Resources) -> Iterable[np.ndarray]:
    weights = resources[_WEIGHTS]
    vectors = np.array([segment.embeddings for segment in compute_similarities(segments, resources[ENCODER])])
    return [vectors @ weights[:-1] + weights[-1]]


def _compute_subword_outputs(
    spec: ResourceSpec, segments: Segments, resources: Resources
) -> Iterable[np.ndarray]:
    """The outputs are computed for the row, and repeated for its segments."""
    return resources[spec].predict(segments, resources)[segments.row_indices].T
