"""The predict function of each learner. All use float64, so a row's result does not depend on its batch."""

import numpy as np

from qe_core.predictors.numerics import Arrays, compute_rbf_sums, softmax, standardize

CALIBRATION_PREFIX = "calibration_"  # of the keys of an SVC's logistic calibration
_MAX_Z_SCORE = 5


def predict_logistic(arrays: Arrays, features: np.ndarray) -> np.ndarray:
    return softmax(standardize(arrays, features) @ arrays["weights"] + arrays["intercepts"])


def predict_linear(arrays: Arrays, features: np.ndarray) -> np.ndarray:
    return _clip_and_standardize(arrays, features) @ arrays["weights"] + arrays["intercept"]


def predict_mlp(arrays: Arrays, features: np.ndarray) -> np.ndarray:
    values = _clip_and_standardize(arrays, features)
    for depth in range(sum(name.startswith("weights_") for name in arrays)):
        activations = np.maximum(values, 0) if depth else values
        values = activations @ arrays[f"weights_{depth}"] + arrays[f"biases_{depth}"]
    return softmax(values)


def predict_svc(arrays: Arrays, features: np.ndarray) -> np.ndarray:
    keys = [key for key in arrays if key.startswith(CALIBRATION_PREFIX)]
    calibration = {key.removeprefix(CALIBRATION_PREFIX): arrays[key] for key in keys}
    return predict_logistic(calibration, compute_svc_decisions(arrays, features))


def compute_svc_decisions(arrays: Arrays, features: np.ndarray) -> np.ndarray:
    """Return shape (rows, pairs of classes); a positive value favours the first class of a pair."""
    return _apply_kernel(arrays, _clip_and_standardize(arrays, features)) + arrays["intercepts"]


def predict_svr(arrays: Arrays, features: np.ndarray) -> np.ndarray:
    scaled = standardize(arrays, features)
    sums = _apply_kernel(arrays, scaled) if "vectors" in arrays else scaled @ arrays["weights"]
    return sums + arrays["intercept"]


def predict_kernel_ridge(arrays: Arrays, features: np.ndarray) -> np.ndarray:
    scaled = scale_for_kernel_ridge(arrays, features)
    return _apply_kernel(arrays, scaled) + scaled @ arrays["slopes"] + arrays["intercept"]


def scale_for_kernel_ridge(arrays: Arrays, features: np.ndarray) -> np.ndarray:
    return np.clip(standardize(arrays, features), -_MAX_Z_SCORE, _MAX_Z_SCORE) * arrays.get("relevance", 1)


def _apply_kernel(arrays: Arrays, scaled: np.ndarray) -> np.ndarray:
    return compute_rbf_sums(scaled, arrays["vectors"], float(arrays["gamma"]), arrays["weights"])


def _clip_and_standardize(arrays: Arrays, features: np.ndarray) -> np.ndarray:
    """Clip to the training range: one outlying feature would otherwise decide the prediction."""
    return standardize(arrays, np.clip(features, arrays["lowest"], arrays["highest"]))
