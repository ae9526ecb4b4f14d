import numpy as np
import pytest
from sklearn.svm import SVR

from qe_core.training.steps.augmentation.solver import LinearSVR


def make_problem(rows, features):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(rows, features))
    points[:, 0], points[:, 1] = 0, points[:, 2]  # a constant feature and a repeated one
    return points, 0.3 + 0.05 * points[:, 2] + 0.1 * rng.standard_t(3, rows)


@pytest.mark.parametrize(
    ("rows", "features", "C", "epsilon"),
    [(301, 12, 0.003, 0.005), (151, 6, 1, 0.1), (151, 6, 0.1, 0), (21, 40, 0.1, 0.01)],
)
def test_cold_and_warm_fits_match_libsvm(rows, features, C, epsilon):
    points, targets = make_problem(rows, features)
    model, solution = LinearSVR(points, C, epsilon, targets.std()), None
    for shifted in (targets, targets + np.random.default_rng(1).uniform(-0.05, 0.05, rows)):
        solution = model.solve(shifted, solution)
        expected = SVR(kernel="linear", C=C, epsilon=epsilon, tol=1e-7).fit(points, shifted)
        assert solution.fitted == pytest.approx(expected.predict(points), abs=1e-4)
        assert solution.weights[:-1] == pytest.approx(expected.coef_[0], abs=1e-4)


def test_constant_targets_give_constant_model():
    points, _ = make_problem(50, 4)
    solution = LinearSVR(points, 1, 0.01, 1).solve(np.full(50, 0.4))
    assert solution.fitted == pytest.approx(0.4, abs=0.0101)
