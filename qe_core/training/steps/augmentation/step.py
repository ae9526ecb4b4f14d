"""Adds rows made from post-edits and references, and tunes their pseudo-labels, if that lowers the error."""

from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from qe_core.evaluation.folds import make_group_folds
from qe_core.training.learners.cross_validation import run_grid_search
from qe_core.training.option_types import NonNegativeInt, PositiveFloat, PositiveInt
from qe_core.training.steps.augmentation.pseudo_labeling import (
    add_examples,
    make_partial_edit_examples,
    make_unlabelled_examples,
    pseudo_label_examples,
)
from qe_core.training.steps.augmentation.random_search import RandomSearch, SearchSettings, run_searches
from qe_core.training.steps.augmentation.validation import Candidate
from qe_core.training.task import Dataset, TrainingTask

MIN_GROUPS = 30
_TUNING_FOLD_COUNT = 3
_Fraction = Annotated[float, Meta(gt=0, le=1)]


def apply(
    task: TrainingTask,
    *,
    partial_edits: NonNegativeInt = 1,
    scored: Sequence[str] = ("post_edit", "reference"),
    tuning: Literal["cross-validated", "dev", "none"] = "cross-validated",
    pdisturb: _Fraction = SearchSettings.pdisturb,
    disturb: _Fraction = SearchSettings.disturb,
    seed: NonNegativeInt = SearchSettings.seed,
    iterations: PositiveInt = 1000,
    patience: PositiveInt = 500,
    seconds: PositiveFloat = 600,
    clip: bool = False,
    keep: Literal["if-better", "always"] = "if-better",
) -> TrainingTask:
    """docs/augmentation.md describes the options."""
    log, label = task.progress.log, task.label
    if label.classes:
        log(f"No rows are added for {label.name}: a class cannot be scored or shifted like a number.")
        return task
    if len(np.unique(task.examples.groups)) < MIN_GROUPS:
        log(f"No rows are added: it takes {MIN_GROUPS} different sources or threads to see if they help.")
        return task
    can_edit = partial_edits and label.name == "hter"
    edited = make_partial_edit_examples(task, partial_edits, seed) if can_edit else None
    unlabelled = make_unlabelled_examples(task, scored)
    if not edited and not unlabelled:
        log(f"No rows are added: no labelled row has a text in {' or '.join(scored) or 'post_edit'}.")
        return task

    baseline = best = Candidate.from_task(run_grid_search(task)[0])

    def select_better(candidate: Candidate, description: str) -> Candidate:
        task.progress.update(f"Validating {description}")
        is_gain = candidate.is_significantly_better(best)
        kept = is_gain or keep == "always"
        log(
            f"{'Kept' if kept else 'Left out'} {description}: the MAE of held-out rows goes from "
            f"{best.errors.mean():.4f} to {candidate.errors.mean():.4f}, "
            f"{'a' if is_gain else 'no'} clear gain."
        )
        return candidate if kept else best

    if edited:
        candidate = Candidate([add_examples(fold, edited) for fold in best.tasks])
        best = select_better(candidate, f"{len(edited):,} partly edited rows")
    if unlabelled:
        folds = best.tasks
        candidate = Candidate([add_examples(fold, pseudo_label_examples(fold, unlabelled)) for fold in folds])
        best = select_better(candidate, f"{len(unlabelled):,} rows scored by the first model")
        if tuning != "none":
            settings = SearchSettings(pdisturb, disturb, seed)
            searches = [_make_search(fold, unlabelled, tuning, settings) for fold in folds]
            reason = run_searches(searches, task.progress, iterations, patience, seconds)
            log(_format_outcome(searches[0], reason))
            tuned = [
                add_examples(fold, search.get_tuned_examples(clip))
                for fold, search in zip(folds, searches, strict=True)
            ]
            best = select_better(Candidate(tuned), "the rows with tuned scores")
    return task if best is baseline else best.task


def _make_search(
    task: TrainingTask, unlabelled: Dataset, tuning: str, settings: SearchSettings
) -> RandomSearch:
    groups = task.examples.groups
    if tuning == "cross-validated":
        validation_sets = [
            task.examples.take(test_indices)
            for _, test_indices in make_group_folds(groups, _TUNING_FOLD_COUNT)
        ]
        return RandomSearch(task, pseudo_label_examples(task, unlabelled), validation_sets, settings)
    ordered_groups = groups[np.sort(np.unique(groups, return_index=True)[1])]
    is_dev = np.isin(groups, ordered_groups[len(ordered_groups) * 4 // 5 :])
    training, dev = task.take(np.flatnonzero(~is_dev)), task.examples.take(np.flatnonzero(is_dev))
    return RandomSearch(training, pseudo_label_examples(training, unlabelled), [dev], settings)


def _format_outcome(search: RandomSearch, reason: str) -> str:
    resumed_count = min(search.resumed_iteration_count, search.iteration_count)
    resumed = f" ({resumed_count:,} from an earlier run)" if resumed_count else ""
    outcome = f"Tuning stopped, {reason}, after {search.iteration_count:,} iterations{resumed}. "
    if search.best.accepted:
        outcome += (
            f"It accepted {len(search.best.accepted):,}, and the MAE that it tuned on went from "
            f"{search.initial.error:.4f} to {search.best.error:.4f}."
        )
    else:
        outcome += "It accepted none. Shifts smaller than the SVR's epsilon change nothing."
    return outcome + " Run the same command to go on." * (reason in ("interrupted", "out of time"))
