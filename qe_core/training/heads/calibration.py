"""Fits a label head's threshold, intervals and class probabilities to out-of-fold predictions."""

import numpy as np

from qe_core.base.labels import LabelSpec
from qe_core.estimators.heads import INTERVAL_COVERAGE, THRESHOLD_SCORE, apply_temperature

_ROWS_PER_BAND, _MAX_BANDS = 300, 10


def fit_review_threshold(
    label: LabelSpec, y_true: np.ndarray, expected: np.ndarray, false_alarm_rate: float
) -> float:
    """Return the expected value that flags `false_alarm_rate` of the better half of the rows."""
    quality = y_true * label.sign
    good = (quality >= np.median(quality)) & (quality > quality.min())
    return float(np.quantile(expected[good] * label.sign, false_alarm_rate, method="lower")) * label.sign


def fit_score_map(
    label: LabelSpec, y_true: np.ndarray, expected: np.ndarray, false_alarm_rate: float
) -> list[list[float]]:
    """Return knots that map the worst label to 0, the review threshold to 0.5 and the best label to 1."""
    quality, y_pred = y_true * label.sign, expected * label.sign
    threshold = fit_review_threshold(label, y_true, expected, false_alarm_rate) * label.sign
    margin = 1e-3 * np.ptp(quality)
    worst, best = min(quality.min(), y_pred.min()), max(quality.max(), y_pred.max())
    knots = np.array([min(worst, threshold - margin), threshold, max(best, threshold + margin)]) * label.sign
    return [knots.tolist()[:: label.sign], [0.0, THRESHOLD_SCORE, 1.0][:: label.sign]]


def fit_conformal_offsets(y_true: np.ndarray, y_pred: np.ndarray) -> list[list[float]]:
    """Return conformal offsets from a prediction to its interval's ends, for bands of similar predictions.

    Bands give the shape, so that the interval is narrow where errors are small. All rows give the scale.
    """
    errors, tail = y_true - y_pred, (1 - INTERVAL_COVERAGE) / 2
    bands = np.array_split(np.argsort(y_pred), np.clip(len(y_true) // _ROWS_PER_BAND, 1, _MAX_BANDS))
    knots = [float(np.median(y_pred[band])) for band in bands]
    outlier_count, offsets = max(int((len(y_true) + 1) * tail) - 1, 0), []
    for sign in (-1, 1):
        shape = np.maximum(
            [np.quantile(sign * errors[band], 1 - tail) for band in bands], 1e-3 * np.ptp(y_true)
        )
        scale = np.sort(sign * errors / np.interp(y_pred, knots, shape))[-1 - outlier_count]
        offsets.append((sign * max(scale, 0) * shape).tolist())
    return [knots, *offsets]


def fit_temperature(y_true: np.ndarray, probabilities: np.ndarray) -> tuple[list[float], float]:
    """Return the class priors, and the power for `apply_temperature` that minimizes log loss."""
    priors = (np.bincount(y_true, minlength=probabilities.shape[1]) + 0.5) / len(y_true)
    powers = np.geomspace(0.125, 4, 41)
    losses = [
        -np.log(apply_temperature(probabilities, priors, power)[np.arange(len(y_true)), y_true]).sum()
        for power in powers
    ]
    # The penalty prevents certainty when a few rows happen to be separable.
    return priors.tolist(), float(powers[np.argmin(losses + 2 * np.log(powers) ** 2)])


def fit_decision_threshold(y_true: np.ndarray, probabilities: np.ndarray) -> float:
    """Return the probability threshold that maximizes the smoothed Matthews correlation."""
    order = np.argsort(-probabilities, kind="stable")
    row_count, prevalence = len(y_true), y_true.mean()
    positive_counts = np.unique(np.linspace(1, row_count - 1, 99).astype(int))
    true_positive_rates = np.cumsum(y_true[order])[positive_counts - 1] / row_count
    positive_rates = positive_counts / row_count
    correlations = (true_positive_rates - positive_rates * prevalence) / np.sqrt(
        positive_rates * (1 - positive_rates)
    )
    kernel = np.exp(-((np.subtract.outer(*[np.log(positive_rates / (1 - positive_rates))] * 2) / 0.3) ** 2))
    best = positive_counts[np.argmax(kernel @ correlations / kernel.sum(axis=1))]
    return float(probabilities[order[best - 1 : best + 1]].mean())
