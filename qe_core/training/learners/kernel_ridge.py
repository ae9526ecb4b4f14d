"""Robust ridge regression on the features and on their RBF kernel with a few hundred landmark rows.

As accurate as an SVR here, but fitting is linear in the number of rows and prediction does not grow with it.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from qe_core.evaluation.folds import make_group_folds
from qe_core.predictors.inference import scale_for_kernel_ridge
from qe_core.predictors.numerics import Arrays, compute_rbf_sums, fit_scaler
from qe_core.training.option_types import PositiveFloat, PositiveInt

TASK = "regression"
_PENALTIES = (0.25, 1, 4, 16, 64, 256)
_LINEAR_SCALE = 0.05  # of the linear features, relative to the kernel features
_MIN_RELEVANCE = 0.5  # relative to a mean of 1
_HUBER_DELTA = 2.5 * 1.48  # 2.5 robust standard deviations, as a multiple of the median absolute error
_HUBER_ITERATIONS = 8


def fit(
    features: np.ndarray,
    targets: np.ndarray,
    groups: np.ndarray,
    *,
    landmarks: PositiveInt = 500,
    gamma: PositiveFloat = 0.2,
    by_relevance: bool = False,
) -> Arrays:
    """`gamma` is divided by the number of features. The penalty is chosen on folds of `groups`.

    `by_relevance` scales each feature by its correlation with `targets`, which hides pure interactions.
    """
    arrays, gamma = fit_scaler(features), gamma / features.shape[1]
    if by_relevance:
        arrays["relevance"] = _compute_relevance(scale_for_kernel_ridge(arrays, features), targets)
    scaled = scale_for_kernel_ridge(arrays, features)
    vectors = scaled[np.random.default_rng(0).permutation(len(scaled))[:landmarks]]
    # The Nyström map: plain ridge on these columns is kernel ridge.
    eigenvalues, basis = np.linalg.eigh(compute_rbf_sums(vectors, vectors, gamma, np.eye(len(vectors))))
    whitening = basis / np.sqrt(np.maximum(eigenvalues, 1e-6))
    design_matrix = np.hstack([compute_rbf_sums(scaled, vectors, gamma, whitening), _LINEAR_SCALE * scaled])
    column_means = design_matrix.mean(axis=0)
    design_matrix -= column_means

    gram = design_matrix.T @ design_matrix
    factor = cho_factor(gram + _select_penalty(design_matrix, gram, targets, groups) * np.eye(len(gram)))
    clipped_targets = targets
    for _ in range(_HUBER_ITERATIONS):
        target_mean = clipped_targets.mean()
        weights = cho_solve(factor, (clipped_targets - target_mean) @ design_matrix)
        errors = targets - target_mean - design_matrix @ weights
        limit = _HUBER_DELTA * np.median(np.abs(errors))
        clipped_targets = targets - errors + np.clip(errors, -limit, limit)
    return arrays | {
        "vectors": vectors,
        "gamma": np.array(gamma),
        "weights": whitening @ weights[: len(vectors)],
        "slopes": _LINEAR_SCALE * weights[len(vectors) :],
        "intercept": np.array(target_mean - column_means @ weights),
    }


def _compute_relevance(scaled: np.ndarray, targets: np.ndarray) -> np.ndarray:
    covariances = np.abs((targets - targets.mean()) @ scaled) + 1e-12
    scales = covariances / covariances.mean() + _MIN_RELEVANCE
    return scales / np.sqrt(np.mean(scales**2))


def _select_penalty(matrix: np.ndarray, gram: np.ndarray, targets: np.ndarray, groups: np.ndarray) -> float:
    centered, losses = targets - targets.mean(), np.zeros(len(_PENALTIES))
    moments = centered @ matrix
    for _, test_indices in make_group_folds(groups, 3):
        test_rows, y_true = matrix[test_indices], centered[test_indices]
        train_gram, train_moments = gram - test_rows.T @ test_rows, moments - y_true @ test_rows
        for index, penalty in enumerate(_PENALTIES):
            weights = cho_solve(cho_factor(train_gram + penalty * np.eye(len(gram))), train_moments)
            losses[index] += ((test_rows @ weights - y_true) ** 2).sum()
    return _PENALTIES[losses.argmin()]
