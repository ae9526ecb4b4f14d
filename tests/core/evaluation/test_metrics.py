import numpy as np
import pytest
from scipy import stats
from sklearn.svm import SVR

from qe_core.evaluation.metrics import METRICS, bootstrap_metrics
from qe_core.predictors.inference import predict_svr
from qe_core.predictors.numerics import standardize
from qe_core.training.learners import svr

RNG = np.random.default_rng(0)
Y_TRUE = RNG.integers(1, 5, 300).astype(float)
Y_PRED = np.clip(Y_TRUE + RNG.integers(-1, 2, 300), 1, 4)


@pytest.mark.parametrize(
    ("name", "expected"),
    {
        "mae": 0.25,
        "rmse": 0.5,
        "accuracy": 0.75,
        "mcc": 3**-0.5,
        "pearson": 3**-0.5,
        "spearman": 3**-0.5,
    }.items(),
)
def test_metrics_accept_fractional_classes(name, expected):
    y_true, y_pred = np.array([[0.5, 0.5, 1.5, 1.5], [0.5, 1.5, 1.5, 1.5]])
    assert METRICS[name](y_true, y_pred) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["mcc", "pearson", "spearman"])
def test_correlation_with_constant_is_zero(name):
    assert METRICS[name](np.ones(4), np.ones(4)) == METRICS[name](np.arange(4.0), np.ones(4)) == 0


def test_bootstrap_interval_matches_standard_error_and_ignores_duplicates():
    expected = 2 * 1.96 * stats.sem(np.abs(Y_TRUE - Y_PRED))
    for copy_count in (1, 4):
        columns = (np.tile(column, copy_count) for column in (Y_TRUE, Y_PRED, np.arange(300)))
        estimate = bootstrap_metrics(["mae"], *columns)["mae"]
        assert estimate.high - estimate.low == pytest.approx(expected, rel=0.15)


def test_linear_svr_with_logarithms_learns_ratio():
    features = np.exp(RNG.uniform(3, 4, (300, 2)))
    ratios = np.log(features[:, 0] / features[:, 1])
    errors = []
    for logarithms in (False, True):
        arrays = svr.fit(
            features, ratios, np.arange(300), kernel="linear", epsilon=0.01, logarithms=logarithms
        )
        errors.append(np.abs(predict_svr(arrays, features) - ratios).mean())
    assert errors[1] < errors[0] / 3


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_svr_arrays_predict_like_libsvm(kernel):
    features = np.column_stack([Y_PRED * 10, RNG.normal(size=300), np.ones(300)])
    arrays = svr.fit(features, Y_TRUE, np.arange(300), kernel=kernel, scale_targets=False)
    scaled = standardize(arrays, features)
    expected = SVR(kernel=kernel, gamma=1 / 3).fit(scaled, Y_TRUE).predict(scaled)
    np.testing.assert_allclose(predict_svr(arrays, features), expected, atol=1e-9)
