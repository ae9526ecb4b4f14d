"""Tests whether augmented rows help, on rows that had no part in making them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from qe_core.evaluation.folds import make_group_folds
from qe_core.evaluation.significance import ONE_SIDED_CRITICAL_Z
from qe_core.training.learners.cross_validation import cross_validate
from qe_core.training.task import Dataset, TrainingTask


@dataclass(frozen=True)
class _PerFoldDataset(Dataset):
    """Augmented rows whose `take` returns, for a fold, the rows that were made from that fold alone.

    Pseudo-labels carry information from every training row, and would leak a fold's test labels into it.
    """

    by_indices: Mapping[bytes, Dataset]

    def take(self, indices: np.ndarray) -> Dataset:
        fold_dataset = self.by_indices.get(indices.tobytes())
        return super().take(indices) if fold_dataset is None else fold_dataset


@dataclass(frozen=True)
class Candidate:
    """One augmentation, applied separately to the full task and then to each fold's training rows."""

    tasks: Sequence[TrainingTask]

    @staticmethod
    def from_task(task: TrainingTask) -> Candidate:
        return Candidate(
            [task, *(task.take(train_indices) for train_indices, _ in make_group_folds(task.examples.groups))]
        )

    @cached_property
    def task(self) -> TrainingTask:
        full_task, *folds = self.tasks
        if not full_task.augmented_examples:
            return full_task
        by_indices: dict[bytes, Dataset] = {}
        empty = full_task.augmented_examples.take(np.arange(0))
        for fold in folds:
            key = np.flatnonzero(np.isin(full_task.augmented_examples.groups, fold.examples.groups)).tobytes()
            # With few augmented rows, two folds can have the same key. Then neither gets any.
            by_indices[key] = empty if key in by_indices else fold.augmented_examples or empty
        columns = {field.name: getattr(full_task.augmented_examples, field.name) for field in fields(Dataset)}
        return replace(full_task, augmented_examples=_PerFoldDataset(**columns, by_indices=by_indices))

    @cached_property
    def errors(self) -> np.ndarray:
        """Each labelled row's out-of-fold absolute error."""
        return np.abs(cross_validate(self.task).values - self.task.examples.values)

    def is_significantly_better(self, other: Candidate) -> bool:
        groups = np.unique(self.task.examples.groups, return_inverse=True)[1]
        gains = np.bincount(groups, other.errors - self.errors)
        return bool(gains.mean() > ONE_SIDED_CRITICAL_Z * gains.std(ddof=1) / np.sqrt(len(gains)))
