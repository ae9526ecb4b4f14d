"""One-versus-one C-SVC with an RBF kernel, by libsvm.

Probabilities come from a logistic regression on out-of-fold decision values. libsvm's own calibration uses
folds that split a source's translations.
"""

from itertools import combinations

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from qe_core.base.errors import QEError
from qe_core.evaluation.folds import make_group_folds
from qe_core.predictors.inference import CALIBRATION_PREFIX
from qe_core.predictors.numerics import Arrays, compute_rbf_sums, fit_scaler, standardize
from qe_core.training.learners import logistic
from qe_core.training.option_types import PositiveFloat

TASK = "classification"
MAX_ROWS = 20_000
_CALIBRATION_FOLD_COUNT = 3
# Up to this many rows the kernel is computed once, by matrix products, many times faster than by libsvm.
_MAX_PRECOMPUTED_ROWS = 8000
# The indices of the support vectors, their weights for each pair of classes, and each pair's intercept.
type _Solution = tuple[np.ndarray, np.ndarray, np.ndarray]


def fit(
    features: np.ndarray,
    targets: np.ndarray,
    groups: np.ndarray,
    *,
    C: PositiveFloat = 1,
    gamma: PositiveFloat = 1,
) -> Arrays:
    """`gamma` is divided by the number of features."""
    if len(features) > MAX_ROWS:
        raise QEError(
            f"An SVC is too slow for over {MAX_ROWS:,} rows. Give a sample of the labelled rows, "
            "or use --set learners.classification.kind=logistic."
        )
    arrays = fit_scaler(features) | {"lowest": features.min(axis=0), "highest": features.max(axis=0)}
    model = _OneVsOneSvc(standardize(arrays, features), targets, C, gamma / features.shape[1])
    decisions = np.empty((len(targets), len(model.class_pairs)))
    for train_indices, test_indices in make_group_folds(groups, _CALIBRATION_FOLD_COUNT):
        decisions[test_indices] = model.decision_function(model.fit(train_indices), test_indices)
    calibration = logistic.fit(decisions, targets, groups)
    support, weights, intercepts = model.fit(np.arange(len(targets)))
    arrays |= {"vectors": model.features[support], "weights": weights, "intercepts": intercepts}
    arrays["gamma"] = np.array(model.gamma)
    return arrays | {CALIBRATION_PREFIX + name: array for name, array in calibration.items()}


class _OneVsOneSvc:
    def __init__(self, features: np.ndarray, targets: np.ndarray, C: float, gamma: float) -> None:
        self.features, self.gamma, self._targets, self._C = features, gamma, targets, C
        self.class_pairs = list(combinations(range(targets.max() + 1), 2))
        self._kernel = rbf_kernel(features, gamma=gamma) if len(features) <= _MAX_PRECOMPUTED_ROWS else None

    def fit(self, indices: np.ndarray) -> _Solution:
        targets, pairs = self._targets[indices], self.class_pairs
        present = np.unique(targets).tolist()
        # A class that is absent from these rows loses to any that is present.
        intercepts = np.array([float(first in present) - (second in present) for first, second in pairs])
        if len(present) < 2:
            return indices[:0], np.zeros((0, len(pairs))), intercepts
        # Unweighted, an SVC ignores a rare class and ranks badly. Calibration restores the class priors.
        model = SVC(C=self._C, gamma=self.gamma, class_weight="balanced", cache_size=1000)
        if self._kernel is None:
            model.fit(self.features[indices], targets)
        else:
            model.set_params(kernel="precomputed").fit(self._kernel[indices].take(indices, axis=1), targets)
        sign = -1 if len(present) == 2 else 1  # scikit-learn negates the decision values of a binary SVC
        weights, classes = np.zeros((len(model.support_), len(pairs))), targets[model.support_]
        for index, (first, second) in enumerate(combinations(range(len(present)), 2)):
            column = pairs.index((present[first], present[second]))
            intercepts[column] = sign * model.intercept_[index]
            for class_index, coefficient_row in ((first, second - 1), (second, first)):
                mask = classes == present[class_index]
                weights[mask, column] = sign * model.dual_coef_[coefficient_row, mask]
        return indices[model.support_], weights, intercepts

    def decision_function(self, solution: _Solution, indices: np.ndarray) -> np.ndarray:
        support, weights, intercepts = solution
        if self._kernel is None:
            return (
                compute_rbf_sums(self.features[indices], self.features[support], self.gamma, weights)
                + intercepts
            )
        return self._kernel[indices].take(support, axis=1) @ weights + intercepts
