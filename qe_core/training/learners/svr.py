"""Epsilon support vector regression, by libsvm."""

from typing import Literal

import numpy as np
from sklearn.svm import SVR

from qe_core.predictors.numerics import Arrays, fit_scaler, standardize
from qe_core.training.option_types import NonNegativeFloat, PositiveFloat

TASK = "regression"


def fit(
    features: np.ndarray,
    targets: np.ndarray,
    groups: np.ndarray,
    *,
    kernel: Literal["linear", "rbf"] = "rbf",
    C: PositiveFloat = 1.0,
    epsilon: NonNegativeFloat = 0.1,
    gamma: PositiveFloat = 1.0,
    scale_targets: bool = True,
    logarithms: bool = False,
) -> Arrays:
    """`gamma` is divided by the number of features.

    With `scale_targets`, `C` and `epsilon` are in standard deviations of the label, so they suit any scale.
    With `logarithms`, a linear kernel can learn ratios, such as a log-probability per token.
    """
    arrays = fit_scaler(features, logarithms)
    target_scale = (targets.std() or 1.0) if scale_targets else 1.0
    gamma /= features.shape[1]
    model = SVR(kernel=kernel, C=C, epsilon=epsilon, gamma=gamma, cache_size=1000)
    model.fit(standardize(arrays, features), targets / target_scale)
    arrays["intercept"] = model.intercept_ * target_scale
    weights = model.dual_coef_[0] * target_scale
    if kernel == "linear":
        return arrays | {"weights": weights @ model.support_vectors_}
    return arrays | {"weights": weights, "vectors": model.support_vectors_, "gamma": np.array(gamma)}
