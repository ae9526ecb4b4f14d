"""A small multilayer perceptron classifier. It predicts many times faster than trees of equal accuracy."""

import warnings
from collections.abc import Sequence

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from qe_core.predictors.numerics import Arrays, fit_scaler, standardize
from qe_core.training.option_types import NonNegativeFloat, PositiveInt

TASK = "classification"
_MIN_UPDATES = 600


def fit(
    features: np.ndarray,
    targets: np.ndarray,
    groups: np.ndarray,
    *,
    layers: Sequence[PositiveInt] = (64, 32),
    epochs: PositiveInt = 12,
    alpha: NonNegativeFloat = 0.01,
) -> Arrays:
    arrays = fit_scaler(features) | {"lowest": features.min(axis=0), "highest": features.max(axis=0)}
    scaled = standardize(arrays, features).astype(np.float32)
    batch_size = min(256, len(scaled))
    epochs = max(epochs, _MIN_UPDATES * batch_size // len(scaled))
    model = MLPClassifier(layers, alpha=alpha, batch_size=batch_size, random_state=0, warm_start=True, tol=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        # The short second stage anneals the weights, so that similar data gives a similar model.
        for rate, passes in ((3e-3, epochs), (3e-4, epochs // 4 + 1)):
            model.set_params(learning_rate_init=rate, max_iter=passes, n_iter_no_change=passes + epochs)
            model.fit(scaled, targets)
    for depth, (weights, biases) in enumerate(zip(model.coefs_, model.intercepts_, strict=True)):
        arrays |= {f"weights_{depth}": weights, f"biases_{depth}": biases}
    return arrays
