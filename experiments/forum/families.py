"""Figures 1 and 2, of each feature group alone, and what each group adds to the baseline.

Here the learner has one fixed setting, so nothing is tuned on the rows that are reported.
"""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from experiments.forum.classification import compute_auc, get_fold_indices, select_groups
from experiments.forum.display import print_table
from qe_core.training.learners.cross_validation import cross_validate, get_median_parameters
from qe_core.training.steps.selection import get_feature_group_indices
from qe_core.training.task import TrainingTask

_AXES = {"accuracy": "Accuracy (%)", "mae": "MAE (lower is better)", "auc": "Area under the ROC curve"}


def plot_groups(tasks: Mapping[str, TrainingTask], second_metric: str, title: str, path: Path) -> None:
    """Accuracy, as in the paper, over a measure that says more when one class is common."""
    names = _list_groups(tasks)
    figure = Figure(figsize=(11, 7), layout="constrained")
    panels = dict(zip(("accuracy", second_metric), figure.subplots(2, sharex=True), strict=True))
    for index, (series, task) in enumerate(tasks.items()):
        present = [name for name in names if name in get_feature_group_indices(task.examples.feature_names)]
        results = [_evaluate_groups(task, {name}) for name in present]
        positions = np.array([names.index(name) for name in present]) + 0.6 * (index + 0.5) / len(tasks) - 0.3
        for metric, panel in panels.items():
            panel.plot(
                positions,
                [result[metric] for result in results],
                "os^"[index % 3],
                color=f"C{index}",
                label=series,
            )
        majority = np.unique(task.examples.values, return_counts=True)[1].max() / len(task.examples)
        panels["accuracy"].axhline(100 * majority, color=f"C{index}", linestyle=":", linewidth=1)
    for metric, panel in panels.items():
        panel.set_ylabel(_AXES[metric])
        for position in range(0, len(names), 2):
            panel.axvspan(position - 0.5, position + 0.5, color="0.95", zorder=0)
    panels[second_metric].set_xticks(range(len(names)), names, rotation=40, ha="right")
    panels["accuracy"].set_title(f"{title}. Dotted lines are the majority class.")
    figure.legend(*panels["accuracy"].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.savefig(path, dpi=90)
    print(f"\nDrew {path}")


def print_gains(tasks: Mapping[str, tuple[TrainingTask, str]]) -> None:
    """`tasks` gives each column's task and measure."""
    names = _list_groups({title: task for title, (task, _) in tasks.items()})
    columns = []
    for task, metric in tasks.values():
        alone, present = (
            _evaluate_groups(task, {"baseline"})[metric],
            get_feature_group_indices(task.examples.feature_names),
        )
        gains = {
            name: f"{_evaluate_groups(task, {'baseline', name})[metric] - alone:+.3f}" for name in present
        }
        columns.append(gains | {"baseline": f"{alone:.3f}"})
    print_table(
        "The baseline alone, then the change when one family joins it, by cross-validation",
        ["Family", *(f"{title}, {metric}" for title, (_, metric) in tasks.items())],
        [[name, *(column.get(name, "") for column in columns)] for name in names],
    )


def _list_groups(tasks: Mapping[str, TrainingTask]) -> list[str]:
    fullest_first = sorted((task.examples.feature_names for task in tasks.values()), key=len, reverse=True)
    return list(get_feature_group_indices(name for names in fullest_first for name in names))


def _evaluate_groups(task: TrainingTask, groups: set[str]) -> dict[str, float]:
    predictions = cross_validate(
        replace(select_groups(task, groups), learner=get_median_parameters(task.learner))
    )
    y_true = task.examples.values
    results = {
        "accuracy": 100 * np.mean(predictions.values == y_true),
        "mae": np.abs(predictions.values - y_true).mean(),
    }
    return results | (
        {"auc": compute_auc(y_true, predictions.expected, get_fold_indices(task))}
        if len(task.label.classes) == 2
        else {}
    )
