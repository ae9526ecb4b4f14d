"""Feature selection. Cross-validation chooses the method, and selection is repeated in every fold."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Annotated, Literal, get_args

import numpy as np
from msgspec import Meta

from qe_core.training.learners.cross_validation import (
    FeatureSelectionTask,
    compute_selection_loss,
    cross_validate,
    get_median_parameters,
)
from qe_core.training.steps.selection import methods as filters
from qe_core.training.steps.selection.pca import fit_pca
from qe_core.training.task import TrainingTask

_SUBSET_METHODS = {
    "information_gain": filters.select_by_information_gain,
    "correlation": filters.select_by_correlation,
    "naive_bayes": filters.select_by_naive_bayes,
}
Method = Literal["none", "information_gain", "correlation", "naive_bayes", "pca"]
Scope = Literal["whole", "family"]
METHODS, SCOPES = get_args(Method), get_args(Scope)


def apply(
    task: TrainingTask,
    *,
    methods: Annotated[Sequence[Method], Meta(min_length=1)] = METHODS,
    scopes: Annotated[Sequence[Scope], Meta(min_length=1)] = SCOPES,
) -> TrainingTask:
    """Try each of `methods` on the `whole` feature set, or within each feature group (`family`)."""
    candidates = [_Selection(method, scope) for method in methods if method != "none" for scope in scopes]
    tasks = {"no selection": task} if "none" in methods else {}
    tasks |= {str(candidate): candidate.wrap_task(task) for candidate in candidates}
    losses: dict[str, tuple[float, float]] = {}
    if len(tasks) > 1:
        # Methods are compared at one setting of the learner. The full search follows, for the winner.
        learner = get_median_parameters(task.learner)
        for name, candidate_task in tasks.items():
            task.progress.update(f"Selecting features for {task.label.name}", len(losses), len(tasks))
            losses[name] = compute_selection_loss(
                task, cross_validate(replace(candidate_task, learner=learner))
            )
    name = min(tasks, key=lambda name: losses.get(name, ()))
    best = tasks[name]
    selected = (best.select(best) if isinstance(best, FeatureSelectionTask) else best).examples.feature_names
    summary = "; ".join(f"{name} {loss:.3f}" for name, (loss, _) in losses.items())
    task.progress.log(
        f"{task.label.name} uses {name}: {len(selected)} of {len(task.examples.feature_names)} features."
        + (f" Cross-validated losses: {summary}." if summary else "")
    )
    return best


def get_feature_group_indices(names: Iterable[str]) -> dict[str, list[int]]:
    """Return the indices of each group's features. A feature's name starts with its group's."""
    indices: dict[str, list[int]] = {}
    for index, name in enumerate(names):
        indices.setdefault(name.partition(".")[0], []).append(index)
    return indices


@dataclass(frozen=True)
class _Selection:
    method: str
    scope: str

    def __str__(self) -> str:
        return f"{self.method} {'within families' if self.scope == 'family' else 'over the whole set'}"

    def wrap_task(self, task: TrainingTask) -> TrainingTask:
        attributes = {field.name: getattr(task, field.name) for field in fields(TrainingTask)}
        return FeatureSelectionTask(**attributes, select=self._select)

    def _select(self, task: TrainingTask) -> TrainingTask:
        examples = task.examples
        names = examples.feature_names
        blocks = list(get_feature_group_indices(names).values())
        if self.scope == "whole":
            blocks = [list(range(len(names)))]
        if self.method == "pca":
            return replace(task, fit_projection=partial(fit_pca, blocks=blocks))
        targets = examples.get_targets(task.label)
        classes = targets if task.label.classes else filters.discretize(targets[:, None])[0]
        bins, method = filters.discretize(examples.features), _SUBSET_METHODS[self.method]
        selected = [
            block[index] for block in blocks for index in method(bins[block], classes, examples.groups)
        ]
        # A learner needs at least one feature.
        selected = selected or [int(np.argmax(filters.compute_mutual_information(bins, classes)))]
        return replace(task, examples=examples.select_features([names[index] for index in sorted(selected)]))
