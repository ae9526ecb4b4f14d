"""Feature scaling and kernels, shared by fitting and prediction."""

import numpy as np

type Arrays = dict[str, np.ndarray]

_KERNEL_BLOCK_SIZE = 1 << 17  # kernel entries computed at once, so that they stay in the CPU cache
_MIN_SCALE = 1e-12  # a feature with a smaller standard deviation is constant


def fit_scaler(features: np.ndarray, logarithms: bool = False) -> Arrays:
    """Fit `standardize`. `logarithms` first applies arcsinh: linear near 0, and logarithmic beyond."""
    arrays = {"knee": (np.median(np.abs(features), axis=0) + 0.01) / 4} if logarithms else {}
    features = _apply_arcsinh(arrays, features)
    scale = features.std(axis=0)
    return arrays | {"centre": features.mean(axis=0), "spread": np.where(scale > _MIN_SCALE, scale, 1)}


def standardize(arrays: Arrays, features: np.ndarray) -> np.ndarray:
    return (_apply_arcsinh(arrays, features) - arrays["centre"]) / arrays["spread"]


def _apply_arcsinh(arrays: Arrays, features: np.ndarray) -> np.ndarray:
    return np.arcsinh(features / arrays["knee"]) if "knee" in arrays else features


def softmax(logits: np.ndarray) -> np.ndarray:
    """A single column is the log-odds of the second of two classes, as scikit-learn stores it."""
    if logits.shape[1] == 1:
        logits = np.column_stack([np.zeros(len(logits)), logits])
    exponentials = np.exp(logits - logits.max(axis=1, keepdims=True))
    return exponentials / exponentials.sum(axis=1, keepdims=True)


def compute_rbf_sums(
    points: np.ndarray, vectors: np.ndarray, gamma: float, weights: np.ndarray
) -> np.ndarray:
    """Compute `exp(-gamma * |point - vector|^2) @ weights` by matrix products."""
    left = np.column_stack([2 * gamma * points, -gamma * (points**2).sum(axis=1), np.ones(len(points))])
    right = np.column_stack([vectors, np.ones(len(vectors)), -gamma * (vectors**2).sum(axis=1)]).T
    sums = np.empty((len(points), *weights.shape[1:]))
    step = max(16, _KERNEL_BLOCK_SIZE // max(len(vectors), 1))
    for start in range(0, len(points), step):
        block = left[start : start + step] @ right
        sums[start : start + step] = np.exp(block, out=block) @ weights
    return sums
