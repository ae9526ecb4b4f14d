"""Tables 3 and 4: each set of features, for each translator, by nested cross-validation."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from sklearn.metrics import roc_auc_score

from experiments.forum.display import print_table
from qe_core.evaluation.folds import make_group_folds
from qe_core.evaluation.metrics import METRICS
from qe_core.evaluation.significance import is_significantly_better
from qe_core.training.learners.cross_validation import fit_predictor, run_grid_search
from qe_core.training.steps import selection
from qe_core.training.task import TrainingTask

_MAJORITY, _BASELINE, _MIXED = "Majority class", "Baseline", "Mixed translators"
_METHODS = [method for method in selection.METHODS if method != "none"]

# The paper's figures for Moses, Microsoft and Systran, on Symantec's data.
PAPER_TABLE_3 = {
    _MAJORITY: {"accuracy": "55.0 / 39.8 / 45.7"},
    _BASELINE: {"accuracy": "67.0 / 39.7 / 55.2", "mae": "0.48 / 0.96 / 0.64", "rmse": "0.94 / 1.38 / 1.07"},
    "Extended": {"accuracy": "69.1 / 42.8 / 55.7", "mae": "0.51 / 0.87 / 0.65", "rmse": "1.01 / 1.28 / 1.11"},
    "Extended + UGC": {
        "accuracy": "69.1 / 41.8 / 55.2",
        "mae": "0.49 / 0.89 / 0.67",
        "rmse": "0.99 / 1.29 / 1.14",
    },
    "Extended + selection": {
        "accuracy": "70.6 / 39.2 / 56.7",
        "mae": "0.47 / 0.92 / 0.56",
        "rmse": "0.97 / 1.32 / 0.96",
    },
    "Selection per group": {
        "accuracy": "69.6 / 42.8 / 52.6",
        "mae": "0.49 / 0.85 / 0.70",
        "rmse": "0.99 / 1.24 / 1.14",
    },
    _MIXED: {"accuracy": "69.1 / 44.3 / 54.6", "mae": "0.48 / 0.84 / 0.65", "rmse": "0.98 / 1.27 / 1.09"},
}
PAPER_TABLE_4 = {
    _MAJORITY: {"accuracy": "62.8 / 54.0 / 58.8"},
    _BASELINE: {"accuracy": "81.4 / 62.9 / 68.0"},
    "Extended": {"accuracy": "81.4 / 63.4 / 76.8"},
    "Extended + UGC": {"accuracy": "80.4 / 65.5 / 73.7"},
    "Extended + selection": {"accuracy": "77.3 / 64.4 / 72.2"},
    "Selection per group": {"accuracy": "82.0 / 69.1 / 74.2"},
    _MIXED: {"accuracy": "82.0 / 66.5 / 76.3"},
}


@dataclass(frozen=True)
class Column:
    """One translator's rows, and each variant's held-out class probabilities for them."""

    task: TrainingTask
    probabilities: dict[str, np.ndarray]
    mixed_folds: np.ndarray  # the fold of each row among all translators' rows

    def format_cell(self, variant: str, metric: str) -> str:
        if variant not in self.probabilities:
            return ""
        y_true, classes = self.task.examples.values, np.array(self.task.label.classes)
        if metric == "auc":
            folds = self.mixed_folds if variant == _MIXED else get_fold_indices(self.task)
            return f"{compute_auc(y_true, self.probabilities[variant][:, 1], folds):.3f}"
        variant_predictions, baseline = (
            classes[self.probabilities[name].argmax(axis=1)] for name in (variant, _BASELINE)
        )
        value = METRICS[metric](y_true, variant_predictions)
        star = "*" * is_significantly_better(
            metric, y_true, variant_predictions, baseline, self.task.examples.groups
        )
        return (f"{100 * value:.1f}" if metric == "accuracy" else f"{value:.2f}") + star


def get_fold_indices(task: TrainingTask) -> np.ndarray:
    folds = np.empty(len(task.examples), int)
    for fold, (_, test_indices) in enumerate(make_group_folds(task.examples.groups)):
        folds[test_indices] = fold
    return folds


def compute_auc(y_true: np.ndarray, scores: np.ndarray, folds: np.ndarray) -> float:
    """Return the mean over folds. A pooled AUC is biased down, because each fold has its own class prior."""
    return float(np.mean([roc_auc_score(y_true[folds == k], scores[folds == k]) for k in np.unique(folds)]))


def select_groups(task: TrainingTask, groups: set[str]) -> TrainingTask:
    names = [name for name in task.examples.feature_names if name.partition(".")[0] in groups]
    return replace(task, examples=task.examples.select_features(names))


def split_by_system(task: TrainingTask, prefix: str) -> dict[str, np.ndarray]:
    """The rows of each translator, under its title."""
    systems = np.array(task.examples.table["system"].to_pylist())
    names = np.unique(systems)
    return {
        f"{prefix} {name}" if len(names) > 1 else prefix: np.flatnonzero(systems == name) for name in names
    }


def compute_columns(tasks: Mapping[str, TrainingTask]) -> dict[str, Column]:
    return {
        title: column
        for name, task in tasks.items()
        for title, column in _compute_system_columns(task, name).items()
    }


def _compute_system_columns(task: TrainingTask, prefix: str) -> dict[str, Column]:
    systems = split_by_system(task, prefix)
    mixed = {_MIXED: _cross_validate_nested(task)} if len(systems) > 1 else {}
    columns = {}
    for title, rows in systems.items():
        system_task = task.take(rows)
        extended = select_groups(
            system_task,
            set(selection.get_feature_group_indices(system_task.examples.feature_names)) - {"ugc"},
        )
        counts = np.bincount(
            system_task.examples.get_targets(system_task.label), minlength=len(system_task.label.classes)
        )
        variants = {
            _MAJORITY: np.tile(counts / len(rows), (len(rows), 1)),
            _BASELINE: _cross_validate_nested(select_groups(system_task, {"baseline"})),
            "Extended": _cross_validate_nested(extended),
            "Extended + UGC": _cross_validate_nested(system_task),
            "Extended + selection": _cross_validate_nested(extended, "whole"),
            "Selection per group": _cross_validate_nested(extended, "family"),
        }
        columns[title] = Column(
            system_task,
            variants | {name: values[rows] for name, values in mixed.items()},
            get_fold_indices(task)[rows],
        )
    return columns


def print_results(
    title: str, columns: Mapping[str, Column], metric_names: list[str], paper: Mapping[str, Mapping[str, str]]
) -> None:
    rows = [["Rows", "", *(f"{len(column.task.examples):,}" for column in columns.values()), "194 each"]]
    rows += [
        [
            variant if metric == metric_names[0] else "",
            metric,
            *(column.format_cell(variant, metric) for column in columns.values()),
            paper_values.get(metric, ""),
        ]
        for variant, paper_values in paper.items()
        for metric in metric_names
    ]
    print_table(title, ["Features", "Measure", *columns, "The paper, on other data"], rows)


def _cross_validate_nested(task: TrainingTask, scope: selection.Scope | None = None) -> np.ndarray:
    """The method of selection, C and gamma are all chosen inside each fold's training rows."""
    probabilities = np.empty((len(task.examples), len(task.label.classes)))
    for train_indices, test_indices in make_group_folds(task.examples.groups):
        part = task.take(train_indices)
        if scope:
            part = selection.apply(part, methods=_METHODS, scopes=[scope])
        predictor = fit_predictor(run_grid_search(part)[0])
        probabilities[test_indices] = predictor.predict(
            task.examples.select_features(predictor.features).features[test_indices]
        )
    return probabilities
