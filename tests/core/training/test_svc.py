import numpy as np
import pytest
from sklearn.svm import SVC

from qe_core.base.errors import QEError
from qe_core.predictors.inference import compute_svc_decisions, predict_svc
from qe_core.training.learners import svc


def make_blobs(classes, rows, seed=0):
    rng = np.random.default_rng(seed)
    targets = np.arange(rows) % classes
    return rng.normal(size=(rows, 3)) * [1, 1, 50] + 1.5 * targets[:, None], targets


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("max_precomputed_rows", [0, 1000])
def test_decisions_match_libsvm(classes, max_precomputed_rows, monkeypatch):
    monkeypatch.setattr(svc, "_MAX_PRECOMPUTED_ROWS", max_precomputed_rows)
    features, targets = make_blobs(classes, 120)
    targets[:30] = 0
    arrays = svc.fit(features, targets, np.arange(120), C=2, gamma=1.5)
    scaled = (features - features.mean(axis=0)) / features.std(axis=0)
    model = SVC(C=2, gamma=0.5, class_weight="balanced", decision_function_shape="ovo")
    expected = model.fit(scaled, targets).decision_function(scaled)
    expected = -expected[:, None] if classes == 2 else expected
    np.testing.assert_allclose(compute_svc_decisions(arrays, features), expected, atol=5e-3)


def test_probabilities_are_calibrated_on_new_rows():
    arrays = svc.fit(*make_blobs(3, 450), np.arange(450))
    features, targets = make_blobs(3, 3000, seed=1)
    probabilities = predict_svc(arrays, features)
    accuracy = np.mean(probabilities.argmax(axis=1) == targets)
    assert accuracy > 0.75
    assert probabilities.max(axis=1).mean() == pytest.approx(accuracy, abs=0.05)


def test_duplicated_rows_do_not_cause_overconfidence():
    rng = np.random.default_rng(0)
    features, targets = np.repeat(rng.normal(size=(80, 20)), 4, axis=0), np.repeat(np.arange(80) % 2, 4)
    arrays = svc.fit(features, targets, np.arange(320) // 4, C=100)
    assert predict_svc(arrays, rng.normal(size=(200, 20))).max(axis=1).mean() < 0.65


@pytest.mark.parametrize("targets", [[0] * 9 + [1], [0, 1] * 4 + [2, 3]])
@pytest.mark.parametrize("groups", [np.arange(10), np.zeros(10)])
def test_class_with_one_row_is_accepted(targets, groups):
    features = make_blobs(2, 10)[0]
    probabilities = predict_svc(svc.fit(features, np.array(targets), groups), features)
    assert probabilities.shape == (10, max(targets) + 1)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


def test_too_many_rows_raise_error():
    with pytest.raises(QEError, match="kind=logistic"):
        svc.fit(*make_blobs(2, svc.MAX_ROWS + 1), np.arange(svc.MAX_ROWS + 1))


def test_calibration_restores_rare_class_prior():
    rng = np.random.default_rng(0)
    targets = (np.arange(600) % 10 == 0).astype(int)
    features, new = rng.normal(size=(2, 600, 5)) + 0.6 * targets[:, None]
    probabilities = predict_svc(svc.fit(features, targets, np.arange(600)), new)[:, 1]
    assert probabilities.mean() == pytest.approx(0.1, abs=0.03)
    assert probabilities[targets == 1].mean() > 1.5 * probabilities[targets == 0].mean()
