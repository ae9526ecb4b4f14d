import numpy as np
import pyarrow as pa
import pytest
from sklearn.decomposition import PCA
from sklearn.metrics import mutual_info_score

from qe_core.base.labels import LabelSpec
from qe_core.training.learners.cross_validation import cross_validate, fit_predictor, run_grid_search
from qe_core.training.progress import ProgressReporter
from qe_core.training.steps import selection
from qe_core.training.steps.selection import methods
from qe_core.training.steps.selection.pca import fit_pca
from qe_core.training.task import Dataset, TrainingTask


def make_task(columns, values, **learner):
    rows, classes = len(values), (0.0, 1.0) if values.dtype == bool else ()
    features = np.column_stack(list(columns.values()))
    table = pa.table({"id": np.arange(rows)})
    examples = Dataset(table, tuple(columns), features, np.ones(rows), 1.0 * values, np.arange(rows))
    learner = {"kind": "logistic" if classes else "svr"} | learner
    return TrainingTask(
        LabelSpec("quality", classes=classes), examples, learner, (), None, None, ProgressReporter()
    )


def make_task_with_known_features(classes=True):
    """The label is the sum of two features. One of them has a copy in another family."""
    first, second, *noise = np.random.default_rng(1).normal(size=(8, 600))
    columns = {"a.first": first, "a.second": second, "b.copy": 3 * first, "b.constant": 0 * first}
    columns |= {f"a.noise_{index}": values for index, values in enumerate(noise)}
    return make_task(columns, first + second > 0 if classes else first + second)


@pytest.mark.parametrize(
    ("method", "scope", "selected"),
    [
        ("information_gain", "whole", {"a.first", "a.second", "b.copy"}),
        ("correlation", "whole", {"a.first", "a.second"}),
        ("correlation", "family", {"a.first", "a.second", "b.copy"}),
    ],
)
@pytest.mark.parametrize("classes", [True, False])
def test_filters_select_informative_features(method, scope, selected, classes):
    assert (
        set(
            fit_predictor(
                selection.apply(make_task_with_known_features(classes), methods=[method], scopes=[scope])
            ).features
        )
        == selected
    )


def test_naive_bayes_wrapper_selects_informative_features():
    selected = fit_predictor(
        selection.apply(make_task_with_known_features(), methods=["naive_bayes"], scopes=["whole"])
    ).features
    assert {"a.first", "a.second"} <= set(selected)
    assert len(selected) <= 4


def test_mutual_information_matches_sklearn():
    rng = np.random.default_rng(0)
    bins, classes = methods.discretize(rng.normal(size=(200, 3))), rng.integers(3, size=200)
    assert np.bincount(bins[0]).tolist() == [50] * 4
    assert methods.compute_mutual_information(bins, classes) == pytest.approx(
        [mutual_info_score(b, classes) for b in bins]
    )


@pytest.mark.parametrize("common", [0, 1])
def test_rare_binary_feature_keeps_two_bins(common):
    assert len(np.unique(methods.discretize(np.array([[common]] * 99 + [[1 - common]])))) == 2


def test_pca_projection_includes_standardization():
    rng = np.random.default_rng(0)
    features = (
        rng.normal(size=(100, 3)) @ rng.normal(size=(3, 8)) + 0.1 * rng.normal(size=(100, 8))
    ) * np.arange(1, 9)
    centered = features - features.mean(axis=0)
    expected = PCA(0.95).fit_transform(centered / features.std(axis=0))
    actual = centered @ fit_pca(features, [list(range(8))])
    np.testing.assert_allclose(np.abs(actual), np.abs(expected), atol=1e-8)


@pytest.mark.parametrize("method", ["information_gain", "correlation", "naive_bayes"])
def test_feature_selection_excludes_test_fold(method):
    # Among 1,500 features some fit all rows by chance, so selecting once would leak the labels.
    rng = np.random.default_rng(0)
    task = make_task({f"a.{index}": rng.normal(size=100) for index in range(1500)}, np.arange(100) % 2 == 0)
    selecting = selection.apply(task, methods=[method], scopes=["whole"])
    chosen_once = make_task(
        dict(
            zip(
                selected := fit_predictor(selecting).features,
                task.examples.select_features(selected).features.T,
                strict=True,
            )
        ),
        task.examples.values > 0,
    )
    nested, leaked = (
        np.mean(run_grid_search(variant)[1].values == task.examples.values)
        for variant in (selecting, chosen_once)
    )
    assert nested < 0.62 < leaked


def test_cross_validation_selects_method():
    rng = np.random.default_rng(0)
    columns = {f"a.{index}": rng.normal(size=120) for index in range(150)}
    task = make_task(columns, columns["a.7"] > 0)
    chosen = selection.apply(task, methods=["none", "pca", "correlation"], scopes=["whole"])
    assert "a.7" in fit_predictor(chosen).features
    assert np.mean(cross_validate(chosen).values == task.examples.values) > 0.9


@pytest.mark.parametrize("method", selection.METHODS)
def test_constant_features_still_give_model(method):
    task = make_task({"a.zero": np.zeros(20), "b.one": np.ones(20)}, np.arange(20) < 5)
    assert (cross_validate(selection.apply(task, methods=[method])).values == 0).all()
