"""The data and settings from which one label head is trained."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from qe_core.base.labels import LabelSpec
from qe_core.features import FeatureGroup
from qe_core.training.progress import ProgressReporter


@dataclass(frozen=True)
class Dataset:
    """Labelled rows with their features. Every array has one entry per row."""

    table: pa.Table
    feature_names: tuple[str, ...]
    features: np.ndarray  # shape (rows, features): the length-weighted mean over the row's sentences
    sentence_counts: np.ndarray
    values: np.ndarray  # of the label
    groups: np.ndarray  # folds never split a group

    def __len__(self) -> int:
        return len(self.values)

    def take(self, indices: np.ndarray) -> Dataset:
        columns = (self.features, self.sentence_counts, self.values, self.groups)
        return Dataset(self.table.take(indices), self.feature_names, *(column[indices] for column in columns))

    def select_features(self, names: Sequence[str]) -> Dataset:
        columns = [self.feature_names.index(name) for name in names]
        return replace(self, feature_names=tuple(names), features=self.features[:, columns])

    def get_targets(self, label: LabelSpec) -> np.ndarray:
        """Return the learner's targets: class indices, or the label's value per sentence."""
        if label.classes:
            return np.searchsorted(label.classes, self.values)
        return self.values / self.sentence_counts if label.pooling == "sum" else self.values


@dataclass(frozen=True)
class TrainingTask:
    label: LabelSpec
    examples: Dataset
    learner: Mapping[str, Any]  # `kind`, its settings, and optionally `search` and `choose_by`
    feature_groups: Sequence[FeatureGroup]
    # Builds a dataset for other targets of the same sources, from rows, label values and groups.
    extract_features: Callable[[pa.Table, np.ndarray, np.ndarray], Dataset]
    cache_directory: Path  # for checkpoints; shared with other tasks
    progress: ProgressReporter
    # Rows that are trained on and never evaluated. Each is held out with its group.
    augmented_examples: Dataset | None = None
    # Fits a matrix of shape (features, components) to the features of the training rows.
    fit_projection: Callable[[np.ndarray], np.ndarray] | None = None

    def get_training_datasets(self) -> list[Dataset]:
        """Return the labelled examples and, if there are any, the augmented ones with the same features."""
        augmented = self.augmented_examples
        return [
            self.examples,
            *([augmented.select_features(self.examples.feature_names)] if augmented else []),
        ]

    def take(self, indices: np.ndarray) -> TrainingTask:
        examples = self.examples.take(indices)
        augmented = self.augmented_examples and self.augmented_examples.take(
            np.flatnonzero(np.isin(self.augmented_examples.groups, examples.groups))
        )
        return replace(self, examples=examples, augmented_examples=augmented)
