"""Principal component analysis."""

from collections.abc import Sequence

import numpy as np
from sklearn.decomposition import PCA

from qe_core.predictors.numerics import fit_scaler, standardize

_VARIANCE_KEPT = 0.95


def fit_pca(features: np.ndarray, blocks: Sequence[list[int]]) -> np.ndarray:
    """Return shape (features, components): the principal axes of each standardized block of columns."""
    scaler = fit_scaler(features)
    scaled, projections = standardize(scaler, features), []
    for block in blocks:
        with np.errstate(invalid="ignore"):  # a constant block has no variance to explain
            axes = PCA(_VARIANCE_KEPT, svd_solver="covariance_eigh").fit(scaled[:, block]).components_.T
        projections.append(np.zeros((features.shape[1], axes.shape[1])))
        projections[-1][block] = axes / scaler["spread"][block, None]
    return np.hstack(projections)
