"""Logistic regression."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from qe_core.predictors.numerics import Arrays, fit_scaler, standardize
from qe_core.training.option_types import PositiveFloat

TASK = "classification"


def fit(features: np.ndarray, targets: np.ndarray, groups: np.ndarray, *, C: PositiveFloat = 0.1) -> Arrays:
    arrays = fit_scaler(features)
    model = LogisticRegression(alpha=1 / C, max_iter=1000).fit(standardize(arrays, features), targets)
    return arrays | {"weights": model.coef_.T, "intercepts": model.intercept_}
