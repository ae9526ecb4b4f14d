"""The word-level model: the probability that each word of a translation is wrong.

An MLP reads lexicon and language model features of a word and its neighbours, and target encodings
(error rates in the labelled rows) of the word in its context.
"""

from pathlib import Path

import numpy as np

from qe_core.arrays.hashing import HashIndex
from qe_core.base.memoization import cached_on
from qe_core.base.serialization import load_arrays
from qe_core.data.segments import Segments
from qe_core.predictors.inference import predict_mlp
from qe_core.resources import LABELLED, Resources, ResourceSpec
from qe_core.resources.supervised.word_model import features

WORD_MODEL = ResourceSpec(
    "word_model", "word_model", "pair", LABELLED, dependencies=features.REQUIRED_RESOURCES
)
WEIGHTS_FILE = "words.npz"
_TOKEN_BATCH_SIZE = 512  # small enough for the features to stay in the CPU cache


def load(directory: Path) -> WordModel:
    return WordModel(load_arrays(directory / WEIGHTS_FILE))


class WordModel:
    def __init__(self, arrays: dict[str, np.ndarray]) -> None:
        self._arrays = arrays
        self.threshold = float(arrays["threshold"])  # a word above it is reported
        self._patterns = HashIndex(arrays["patterns"])
        # An unseen pattern has index -1.
        self._encodings = np.vstack([arrays["records"], [0, 0]]).astype(np.float32)

    @cached_on("segments")
    def predict_error_probabilities(self, segments: Segments, resources: Resources) -> np.ndarray:
        """For each target token, the probability that it is wrong."""
        dense = features.compute_dense_features(segments, resources)
        ids: np.ndarray = np.zeros((len(dense), 0), int)
        if len(self._patterns):
            patterns = features.compute_pattern_hashes(segments, resources)
            ids = self._patterns.find(patterns.ravel()).reshape(patterns.shape)
        probabilities = np.empty(len(dense))
        for start in range(0, len(probabilities), _TOKEN_BATCH_SIZE):
            block = slice(start, start + _TOKEN_BATCH_SIZE)
            encodings = self._encodings.take(ids[block], axis=0).reshape(len(ids[block]), -1)
            matrix = np.hstack([dense[block], encodings], dtype=np.float64)
            probabilities[block] = predict_mlp(self._arrays, matrix)[:, 1]
        return probabilities
