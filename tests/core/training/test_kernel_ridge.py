import numpy as np

from qe_core.predictors.inference import predict_kernel_ridge
from qe_core.training.learners import kernel_ridge

FEATURES = np.random.default_rng(0).normal(size=(900, 4))
CURVE = FEATURES[:, 0] * FEATURES[:, 1] + FEATURES[:, 2]


def fit_and_predict(targets):
    arrays = kernel_ridge.fit(FEATURES[:600], targets[:600], np.arange(600), landmarks=80, gamma=0.6)
    return predict_kernel_ridge(arrays, FEATURES[600:])


def test_learns_nonlinear_function_despite_outliers():
    assert np.abs(fit_and_predict(CURVE) - CURVE[600:]).mean() < 0.15
    assert abs(np.median(fit_and_predict(CURVE + 30 * (np.arange(900) % 25 == 0)) - CURVE[600:])) < 0.2


def test_predicts_almost_constant_on_noise():
    assert fit_and_predict(np.random.default_rng(1).normal(size=900)).std() < 0.15


def test_learns_label_that_is_mostly_zero():
    mostly_zero = np.maximum(FEATURES[:, 2] - 0.8, 0)
    assert np.corrcoef(fit_and_predict(mostly_zero), mostly_zero[600:])[0, 1] > 0.8


def test_relevance_scaling_isolates_informative_feature():
    rng = np.random.default_rng(2)
    features = rng.normal(size=(700, 150))
    training_set = features[:300], features[:300, 0] + rng.normal(size=300), np.arange(300)
    fits = (kernel_ridge.fit(*training_set, by_relevance=choice) for choice in (False, True))
    plain, weighted = (
        np.corrcoef(predict_kernel_ridge(fit, features[300:]), features[300:, 0])[0, 1] for fit in fits
    )
    assert plain < 0.8 and weighted > 0.85
