"""Inputs of the subword model. Saved models depend on the column order."""

from typing import NamedTuple

import numpy as np

from qe_core.resources.neural.encoder.runtime import EncodedText
from qe_core.resources.neural.encoder.subword_alignment import SubwordAlignment

MATCH_FEATURE_COUNT = 10
_QUANTIZATION_SCALE = 24  # the int8 value of a state's root mean square


class SubwordFeatures(NamedTuple):
    """One side of a segment, quantized to a quarter of the encoder's output size."""

    ids: np.ndarray
    states: np.ndarray  # int8, shape (subwords, width)
    match_features: np.ndarray  # shape (subwords, MATCH_FEATURE_COUNT)


def make_subword_features(
    side: EncodedText, other: EncodedText, plain: SubwordAlignment, centered: SubwordAlignment
) -> SubwordFeatures:
    size, other_size = len(side.ids), max(len(other.ids), 1)
    padded = np.pad(centered.cosines, 1, "edge")
    norms = np.linalg.norm(side.states, axis=1, keepdims=True) + 1e-6
    features = (
        *(centered.cosines, padded[:-2], padded[2:], np.full(size, centered.cosines.mean()), plain.cosines),
        centered.is_mutual,
        np.abs(
            centered.aligned_indices / other_size - np.arange(len(centered.aligned_indices)) / max(size, 1)
        ),
        side.ids == np.append(other.ids, -1)[centered.aligned_indices],
        np.log1p(side.ids),  # vocabularies list the common subwords first
        np.linalg.norm(side.states - side.embedding, axis=1) / norms[:, 0],
    )
    quantized = np.rint(side.states * (_QUANTIZATION_SCALE * len(side.embedding) ** 0.5 / norms))
    return SubwordFeatures(
        side.ids,
        np.clip(quantized, -127, 127).astype(np.int8),
        np.array([feature[:size] for feature in features], np.float16).T,
    )
