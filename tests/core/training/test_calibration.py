import numpy as np
import pytest
from scipy.special import expit

from qe_core.base.labels import LabelSpec
from qe_core.estimators.heads import ClassCalibration, LabelHead
from qe_core.evaluation.metrics import compute_mcc
from qe_core.training.heads import calibration

FLAG = LabelSpec("error", "classification", "lower", classes=(0.0, 1.0))


def test_intervals_cover_90_percent_of_new_rows_in_every_band():
    rng = np.random.default_rng(0)
    y_pred = rng.uniform(0, 1, 24_000)
    y_true = y_pred + (0.1 + y_pred) * (rng.exponential(size=len(y_pred)) - 1)
    head = LabelHead(
        LabelSpec("y"),
        None,
        None,
        None,
        [],
        calibration.fit_conformal_offsets(y_true[:4000], y_pred[:4000]),
    )
    low, high = head.compute_intervals(y_pred[4000:])
    inside, small = (low <= y_true[4000:]) & (y_true[4000:] <= high), y_pred[4000:] < 0.4
    assert 0.87 < inside[small].mean() < 0.93 and 0.87 < inside[~small].mean() < 0.93
    assert (high - low)[small].mean() < 0.6 * (high - low)[~small].mean()


def simulate_rare_errors(exaggeration):
    rng = np.random.default_rng(0)
    signal = rng.normal(size=6000)
    true_probabilities, raw_probabilities = expit(signal - 2), expit(exaggeration * signal - 2)
    return (
        (rng.random(6000) < true_probabilities).astype(int),
        true_probabilities,
        np.column_stack([1 - raw_probabilities, raw_probabilities]),
    )


@pytest.mark.parametrize("exaggeration", [0.5, 1, 3])
def test_temperature_scaling_recovers_true_probabilities(exaggeration):
    y_true, true_probabilities, raw_probabilities = simulate_rare_errors(exaggeration)
    predictions = ClassCalibration(*calibration.fit_temperature(y_true, raw_probabilities)).calibrate(
        FLAG, raw_probabilities
    )
    assert np.abs(predictions.probabilities[:, 1] - true_probabilities).mean() < 0.04
    assert np.allclose(predictions.probabilities.sum(axis=1), 1)


def test_fitted_threshold_improves_mcc_of_rare_class():
    y_true, true_probabilities, raw_probabilities = simulate_rare_errors(1)
    classes = ClassCalibration(
        [0.85, 0.15], 1, calibration.fit_decision_threshold(y_true == 1, true_probabilities)
    )
    assert (
        compute_mcc(y_true, classes.calibrate(FLAG, raw_probabilities).values)
        > compute_mcc(y_true, 1 * (true_probabilities > 0.5)) + 0.05
    )
