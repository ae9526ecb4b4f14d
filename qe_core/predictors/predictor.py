"""A fitted learner, as a model stores it."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from qe_core.base.registry import validate_names
from qe_core.predictors import inference
from qe_core.predictors.numerics import Arrays


class PredictFunction(Protocol):
    def __call__(self, arrays: Arrays, features: np.ndarray) -> np.ndarray:
        """Map shape (rows, features) to (rows,), or to (rows, classes) of probabilities."""


# By the `kind` of the learner that fitted the arrays.
PREDICTORS: dict[str, PredictFunction] = {
    "kernel_ridge": inference.predict_kernel_ridge,
    "linear": inference.predict_linear,
    "logistic": inference.predict_logistic,
    "network": inference.predict_mlp,
    "svc": inference.predict_svc,
    "svr": inference.predict_svr,
}


@dataclass(frozen=True)
class Predictor:
    learner: str
    features: tuple[str, ...]
    # The learner's arrays. A classifier also has `taught`, a mask of the classes in its training data.
    # The optional `projection` is a matrix that the features are multiplied by first.
    arrays: Arrays

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Map shape (rows, features) to (rows,), or to (rows, classes) of probabilities."""
        validate_names([self.learner], PREDICTORS, "There is no learner called")
        if "projection" in self.arrays:
            features = features @ self.arrays["projection"]
        if (class_mask := self.arrays.get("taught")) is None:
            return PREDICTORS[self.learner](self.arrays, features)
        probabilities = np.zeros((len(features), len(class_mask)))
        probabilities[:, class_mask] = (
            PREDICTORS[self.learner](self.arrays, features) if class_mask.sum() > 1 else 1
        )
        return probabilities
