"""Metrics of predictions against labels, with bootstrap intervals and trivial baselines."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.stats import rankdata
from sklearn import config_context, metrics
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeClassifier

from qe_core.base.labels import LabelSpec
from qe_core.estimators.heads import LabelPredictions
from qe_core.evaluation.folds import assign_cv_groups, make_group_folds
from qe_core.text.tokens import tokenize

MAX_RESAMPLES = 1000

type Metric = Callable[[np.ndarray, np.ndarray], float]


def compute_pearson(y_true: np.ndarray, y_pred: np.ndarray) -> float:
    """Return 0 if either array is constant."""
    return float(np.corrcoef(y_true, y_pred)[0, 1]) if np.ptp(y_true) and np.ptp(y_pred) else 0.0


def compute_spearman(y_true: np.ndarray, y_pred: np.ndarray) -> float:
    return compute_pearson(rankdata(y_true), rankdata(y_pred))


def _make_class_metric(metric: Metric) -> Metric:
    """Encode classes as integers: scikit-learn takes a class such as 0.5 for a regression target."""
    return lambda y_true, y_pred: metric(*np.unique([y_true, y_pred], return_inverse=True)[1])


compute_mcc = _make_class_metric(lambda *y: metrics.matthews_corrcoef(*y) if np.ptp(y) else 0.0)


METRICS: dict[str, Metric] = {
    "accuracy": _make_class_metric(metrics.accuracy_score),
    "mcc": compute_mcc,
    "mae": metrics.mean_absolute_error,
    "rmse": metrics.root_mean_squared_error,
    "pearson": compute_pearson,
    "spearman": compute_spearman,
}
LOWER_IS_BETTER = ("mae", "rmse")


class MetricEstimate(NamedTuple):
    """A metric's value with its 95% interval."""

    value: float
    low: float
    high: float


def get_metric_names(label: LabelSpec) -> list[str]:
    return ["accuracy", "mcc", "mae", "rmse"] if label.classes else ["mae", "rmse", "pearson", "spearman"]


def compute_metrics(label: LabelSpec, y_true: np.ndarray, predictions: LabelPredictions) -> dict[str, float]:
    return {name: round(METRICS[name](y_true, predictions.values), 4) for name in get_metric_names(label)}


def resample_groups(groups: np.ndarray, resample_count: int = MAX_RESAMPLES) -> Iterator[np.ndarray]:
    """Yield bootstrap samples of row indices. Whole groups are drawn: their rows are not independent."""
    _, group_indices = np.unique(groups, return_inverse=True)
    rng, group_count = np.random.default_rng(0), group_indices.max() + 1
    for _ in range(resample_count):
        draws = np.bincount(rng.integers(group_count, size=group_count), minlength=group_count)
        yield np.repeat(np.arange(len(group_indices)), draws[group_indices])


@config_context(assume_finite=True, skip_parameter_validation=True)
def bootstrap_metrics(
    metric_names: list[str], y_true: np.ndarray, y_pred: np.ndarray, groups: np.ndarray
) -> dict[str, MetricEstimate]:
    # With many rows the intervals are narrow, and fewer resamples suffice.
    resample_count = int(np.clip(5_000_000 // len(y_true), 100, MAX_RESAMPLES))
    samples = [
        [METRICS[name](y_true[indices], y_pred[indices]) for name in metric_names]
        for indices in resample_groups(groups, resample_count)
    ]
    lows, highs = np.quantile(samples, [0.025, 0.975], axis=0).tolist()
    return {
        name: MetricEstimate(METRICS[name](y_true, y_pred), low, high)
        for name, low, high in zip(metric_names, lows, highs, strict=True)
    }


def predict_baselines(
    label: LabelSpec, table: pa.Table, y_true: np.ndarray, groups: np.ndarray
) -> dict[str, np.ndarray]:
    """Predict with a constant and from length alone. Both are fitted on these rows, which favours them."""
    lengths = np.column_stack([tokenize(table[side]).lengths for side in ("source", "target")]).sum(axis=1)
    length_features = np.column_stack([lengths, np.log1p(lengths)])
    values, classes, counts = np.unique(y_true, return_inverse=True, return_counts=True)
    constant = np.full(len(y_true), values[counts.argmax()] if label.classes else np.median(y_true))
    if not label.classes:
        # Two coefficients cannot overfit, and folds would only add noise to the ranking.
        return {
            "constant": constant,
            "length only": LinearRegression().fit(length_features, y_true).predict(length_features),
        }
    by_length = constant.copy()
    for train_indices, test_indices in make_group_folds(groups):
        if len(train_indices):
            tree = DecisionTreeClassifier(max_depth=2, random_state=0).fit(
                length_features[train_indices], classes[train_indices]
            )
            by_length[test_indices] = values[tree.predict(length_features[test_indices])]
    return {"constant": constant, "length only": by_length}


def evaluate_predictions(
    label: LabelSpec, table: pa.Table, y_true: np.ndarray, y_pred: np.ndarray, metric_names: list[str]
) -> dict[str, dict[str, MetricEstimate]]:
    """Return each metric for the model and for each baseline."""
    groups = assign_cv_groups(table)
    predictions_by_model = {"model": y_pred} | predict_baselines(label, table, y_true, groups)
    return {
        model_name: bootstrap_metrics(metric_names, y_true, values, groups)
        for model_name, values in predictions_by_model.items()
    }
