"""Fits a task's learner, and selects its hyperparameters by cross-validation."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from qe_core.estimators.heads import LabelPredictions, make_label_predictions
from qe_core.evaluation.folds import make_group_folds
from qe_core.predictors.predictor import Predictor
from qe_core.training.learners import LEARNERS
from qe_core.training.task import TrainingTask


@dataclass(frozen=True)
class FeatureSelectionTask(TrainingTask):
    """A task whose features are selected again for every fit, so that selection never sees a test fold."""

    select: Callable[[TrainingTask], TrainingTask] = field(kw_only=True)


def _compute_log_loss(predictions: LabelPredictions, task: TrainingTask) -> np.ndarray:
    assert predictions.probabilities is not None
    return -np.log(
        predictions.probabilities[np.arange(len(task.examples)), task.examples.get_targets(task.label)] + 1e-6
    )


# Each gives a loss for every row; lower is better.
LOSSES: dict[str, Callable[[LabelPredictions, TrainingTask], np.ndarray]] = {
    "mae": lambda predictions, task: np.abs(predictions.values - task.examples.values),
    "rmse": lambda predictions, task: (predictions.expected - task.examples.values) ** 2,
    "accuracy": lambda predictions, task: 1.0 * (predictions.values != task.examples.values),
    "log_loss": _compute_log_loss,
}


def fit_arrays(
    learner: Mapping[str, Any],
    features: np.ndarray,
    targets: np.ndarray,
    groups: np.ndarray,
    class_count: int,
) -> dict[str, np.ndarray]:
    """Fit the learner of a recipe's table. `class_count` is 0 for regression."""
    fit = LEARNERS.get(learner["kind"]).fit
    settings = {key: value for key, value in learner.items() if key not in ("kind", "search", "choose_by")}
    if not class_count:
        return fit(features, targets, groups, **settings)
    present, targets = np.unique(targets, return_inverse=True)
    arrays = fit(features, targets, groups, **settings) if len(present) > 1 else {}
    return arrays | {"taught": np.isin(np.arange(class_count), present)}


def fit_predictor(task: TrainingTask) -> Predictor:
    return _fit_selected(_apply_selection(task))


def _apply_selection(task: TrainingTask) -> TrainingTask:
    return task.select(task) if isinstance(task, FeatureSelectionTask) else task


def _fit_selected(task: TrainingTask) -> Predictor:
    names, datasets = task.examples.feature_names, task.get_training_datasets()
    features = np.concatenate([dataset.features for dataset in datasets])
    targets = np.concatenate([dataset.get_targets(task.label) for dataset in datasets])
    groups = np.concatenate([dataset.groups for dataset in datasets])
    arrays = {}
    if task.fit_projection:
        arrays["projection"] = task.fit_projection(features)
        features = features @ arrays["projection"]
    arrays |= fit_arrays(task.learner, features, targets, groups, len(task.label.classes))
    return Predictor(task.learner["kind"], names, arrays)


def cross_validate(task: TrainingTask) -> LabelPredictions:
    """Return out-of-fold predictions."""
    return _cross_validate_learners(task, [task.learner], lambda done, total: None)[0]


def _cross_validate_learners(
    task: TrainingTask, learners: Sequence[Mapping[str, Any]], report: Callable[[int, int], None]
) -> list[LabelPredictions]:
    examples = task.examples
    class_count = len(task.label.classes)
    folds = make_group_folds(task.examples.groups)
    outputs = np.empty((len(learners), len(examples), *([class_count] if class_count else [])))
    for fold, (train_indices, test_indices) in enumerate(folds):
        fold_task = _apply_selection(task.take(train_indices))
        features = examples.select_features(fold_task.examples.feature_names).features[test_indices]
        for index, learner in enumerate(learners):
            report(fold * len(learners) + index, len(folds) * len(learners))
            outputs[index, test_indices] = _fit_selected(replace(fold_task, learner=learner)).predict(
                features
            )
    return [make_label_predictions(task.label, output, examples.sentence_counts) for output in outputs]


def compute_losses(task: TrainingTask, predictions: LabelPredictions) -> np.ndarray:
    """Return each row's loss under the learner's `choose_by`."""
    criterion = task.learner.get("choose_by", "log_loss" if task.label.classes else "mae")
    return LOSSES[criterion](predictions, task)


def compute_selection_loss(task: TrainingTask, predictions: LabelPredictions) -> tuple[float, float]:
    """Lower is better. Log loss breaks ties, which accuracy often has when one class is rare."""
    tie_breaker = _compute_log_loss(predictions, task).mean() if task.label.classes else 0
    return compute_losses(task, predictions).mean(), tie_breaker


def _expand_grid(learner: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return the learner's settings at each point of its `search` grid."""
    grid, fixed = learner.get("search", {}), {key: value for key, value in learner.items() if key != "search"}
    return [fixed | dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


def get_median_parameters(learner: Mapping[str, Any]) -> dict[str, Any]:
    first = _expand_grid(learner)[0]
    return first | {key: values[len(values) // 2] for key, values in learner.get("search", {}).items()}


def run_grid_search(task: TrainingTask) -> tuple[TrainingTask, LabelPredictions]:
    """Return `task` with the best point of its `search` grid, and that point's out-of-fold predictions."""
    grid = _expand_grid(task.learner)
    predictions = _cross_validate_learners(
        task, grid, partial(task.progress.update, f"Cross-validating {task.label.name}")
    )
    best_index = min(range(len(grid)), key=lambda index: compute_selection_loss(task, predictions[index]))
    return replace(task, learner=grid[best_index]), predictions[best_index]
