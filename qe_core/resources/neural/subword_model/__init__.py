"""The subword model: a small network over each subword's state and alignment features.

It is trained on two tasks at once: the error label of each target subword, and the row's primary label.
"""

from itertools import pairwise
from pathlib import Path

import numpy as np

from qe_core.base.serialization import load_arrays
from qe_core.data.segments import Segments
from qe_core.predictors.numerics import Arrays
from qe_core.resources import Resources
from qe_core.resources.neural.encoder import ENCODER
from qe_core.resources.neural.encoder.similarity import compute_similarities
from qe_core.resources.neural.subword_model import network

OUTPUT_NAMES = ("estimate", "mean_risk", "mean_squared_risk", "worst_risk", "expected_errors")
WEIGHTS_FILE = "pieces.npz"


def load(directory: Path) -> SubwordModel:
    return SubwordModel(load_arrays(directory / WEIGHTS_FILE))


class SubwordModel:
    def __init__(self, arrays: Arrays) -> None:
        self._arrays = arrays

    def predict(self, segments: Segments, resources: Resources) -> np.ndarray:
        """Shape (rows, OUTPUT_NAMES). Rows go one at a time, so that no sum depends on the batch."""
        similarities, results = compute_similarities(segments, resources[ENCODER]), []
        for start, stop in pairwise(segments.offsets):
            outputs = network.forward(
                self._arrays, network.make_inputs([similarities[start:stop]], self._arrays)
            )
            errors = outputs.error_probabilities
            results.append(
                (
                    outputs.estimates[0],
                    errors.mean(),
                    (errors**2).mean(),
                    errors.max(),
                    np.log1p(errors.sum()),
                )
            )
        return np.array(results, np.float64)
