"""Learners fit plain arrays, from which `qe_core.predictors` predicts without scikit-learn."""

from typing import TYPE_CHECKING, Protocol

import numpy as np

from qe_core.base.registry import Registry
from qe_core.predictors.numerics import Arrays


class Learner(Protocol):
    """A module that fits one kind of predictor. The keyword-only parameters of `fit` are its recipe keys."""

    TASK: str  # "regression" or "classification"

    def fit(self, features: np.ndarray, targets: np.ndarray, groups: np.ndarray) -> Arrays:
        """Fit the arrays that the entry of `PREDICTORS` with the same name reads.

        Args:
            features: Shape (rows, features).
            targets: Values, or class indices from 0 with every class present.
            groups: Each row's group, which the learner's internal folds must not split.
        """


_MODULES = {"network": "mlp"} | {name: name for name in ("kernel_ridge", "logistic", "svc", "svr")}
LEARNERS = Registry[Learner]("learner", {kind: f"{__name__}.{module}" for kind, module in _MODULES.items()})

if TYPE_CHECKING:
    from qe_core.training.learners import kernel_ridge, logistic, mlp, svc, svr

    _: list[Learner] = [kernel_ridge, logistic, mlp, svc, svr]
