"""Trains the label heads of one language pair."""

import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from qe_core.base.errors import QEError
from qe_core.base.labels import LabelSpec
from qe_core.base.languages import LanguagePair
from qe_core.base.text_columns import cast_to_text
from qe_core.data.posts import read_posts
from qe_core.data.segments import Segments
from qe_core.estimators.heads import ClassCalibration, LabelHead, apply_temperature
from qe_core.evaluation.folds import assign_cv_groups, make_group_folds
from qe_core.evaluation.label_parsing import parse_label_values
from qe_core.evaluation.metrics import compute_metrics, compute_spearman
from qe_core.evaluation.significance import ONE_SIDED_CRITICAL_Z
from qe_core.features import FeatureGroup, compute_feature_matrix
from qe_core.model.model import Model
from qe_core.resources import LABELLED, Resources
from qe_core.resources.store import PairResources, ResourceStore
from qe_core.training.builders.manager import ResourceManager
from qe_core.training.builders.primary_label import append_primary_label
from qe_core.training.heads import calibration
from qe_core.training.heads.cascade import drop_encoder_features, train_cascade
from qe_core.training.learners.cross_validation import fit_predictor, run_grid_search
from qe_core.training.progress import ProgressReporter
from qe_core.training.steps import STEPS
from qe_core.training.task import Dataset, TrainingTask

MIN_LABELLED_ROWS = 10
MIN_ROWS_PER_SYSTEM = 50
MIN_MINORITY_CLASS_ROWS = 20  # with fewer, the best decision threshold is noise
_BATCH_SIZE = 4096


class InsufficientLabelsError(QEError):
    """The labelled rows of one pair or system do not give a usable head."""


@dataclass
class _RecordingReporter(ProgressReporter):
    """Records a head's log messages for the manifest."""

    delegate: ProgressReporter
    messages: list[str] = field(default_factory=list)

    def update(self, description: str, done: int = 0, total: int | None = None) -> None:
        self.delegate.update(description, done, total)

    def log(self, message: str) -> None:
        self.messages.append(message)
        self.delegate.log(message)


class LabelTrainer:
    """Computes the features of the labelled rows once, for all of their heads."""

    def __init__(
        self,
        model: Model,
        pair: LanguagePair,
        table: pa.Table,
        feature_groups: Sequence[FeatureGroup],
        resource_manager: ResourceManager,
        progress: ProgressReporter,
    ) -> None:
        self._model, self._pair, self._table, self._feature_groups = model, pair, table, feature_groups
        self._resource_manager, self._progress = resource_manager, progress
        self._feature_names = tuple(name for group in feature_groups for name in group.features)
        self._primary_label: LabelSpec | None = None  # the first one requested

    def train_heads(self, label: LabelSpec, cache_directory: Path) -> list[LabelHead]:
        """Train a head for any system and, with `per_system`, one for each system that has enough rows."""
        task = self.make_task(label, cache_directory)
        heads = [self._train_head(task, None)]
        if self._model.recipe.per_system:
            systems = np.array(cast_to_text(task.examples.table["system"]).fill_null("").to_pylist())
            for system in filter(None, np.unique(systems).tolist()):
                indices = np.flatnonzero(systems == system)
                with suppress(InsufficientLabelsError):
                    if len(indices) >= MIN_ROWS_PER_SYSTEM and np.ptp(task.examples.values[indices]):
                        heads.append(self._train_head(task.take(indices), system))
                        continue
                self._progress.log(
                    f"{system} has too few useful labels for its own head, and uses the mixed one."
                )
        return heads

    def make_task(self, label: LabelSpec, cache_directory: Path) -> TrainingTask:
        values = parse_label_values(self._table, label.name)
        indices = np.flatnonzero(~np.isnan(values))
        group_count = len(np.unique(self._groups[indices]))
        if len(indices) < MIN_LABELLED_ROWS or group_count < 2 or not np.ptp(values[indices]):
            raise InsufficientLabelsError(
                f"{self._pair} has {len(indices)} rows labelled with {label.name!r}. Training needs at least "
                f"{MIN_LABELLED_ROWS}, with several sources and both good and bad labels; "
                "a few hundred give a useful model."
            )
        learner = self._model.recipe.learners[label.task]
        self._primary_label = self._primary_label or label
        examples = replace(self._examples, values=values).take(indices)
        learner = {key: value for key, value in learner.items() if key not in ("decide_by", "require_gain")}
        groups, extract = self._feature_groups, self._extract_features
        return TrainingTask(label, examples, learner, groups, extract, cache_directory, self._progress)

    def _train_head(self, task: TrainingTask, system: str | None) -> LabelHead:
        recorder, recipe = _RecordingReporter(self._progress), self._model.recipe
        task = replace(task, progress=recorder)
        for name, options in recipe.steps.items():
            task = STEPS.get(name).apply(task, **options)
        # Only the primary label has a cascade: each further one would send more rows to the encoder.
        is_primary = task.label == self._primary_label
        task, predictions = run_grid_search(
            drop_encoder_features(task) if recipe.cascade and not is_primary else task
        )
        label, y_true = task.label, task.examples.values
        classes = cascade = None
        if recipe.cascade and is_primary:
            cascade, predictions = train_cascade(task, predictions, recipe.cascade, recipe.false_alarm_rate)
        if predictions.probabilities is not None:
            classes = self._calibrate(task, predictions.probabilities)
            predictions = classes.calibrate(label, predictions.probabilities)
        metrics = compute_metrics(label, y_true, predictions)
        self._progress.log(
            f"{label.name} for {self._pair}{f' and {system}' if system else ''}, "
            f"cross-validated on {len(y_true):,} rows: "
            + ", ".join(f"{name} {value:.3f}" for name, value in metrics.items())
        )
        correlation = compute_spearman(y_true, predictions.expected)
        is_informative = correlation * np.sqrt(len(y_true) - 1) > ONE_SIDED_CRITICAL_Z
        if not is_informative and recipe.learners[label.task].get("require_gain", True):
            raise InsufficientLabelsError(
                f"{label.name} for {self._pair} cross-validates no better than a constant: Spearman "
                f"{correlation:.2f} on {len(y_true):,} rows. Check the labels, or label more rows. "
                f"To keep such a model, use --set learners.{label.task}.require_gain=false."
            )
        return LabelHead(
            label,
            self._pair,
            system,
            fit_predictor(task),
            calibration.fit_score_map(label, y_true, predictions.expected, recipe.false_alarm_rate),
            calibration.fit_conformal_offsets(y_true, predictions.values),
            {
                "rows": len(y_true),
                "learner": dict(task.learner),
                "cross_validated": metrics,
                "notes": recorder.messages,
            },
            classes,
            cascade,
        )

    def _calibrate(self, task: TrainingTask, probabilities: np.ndarray) -> ClassCalibration:
        label, y_true = task.label, task.examples.get_targets(task.label)
        classes = ClassCalibration(*calibration.fit_temperature(y_true, probabilities))
        rule = self._model.recipe.learners[label.task].get("decide_by", "likeliest")
        minority_count = np.bincount(y_true).min()
        if rule == "likeliest" or len(label.classes) > 2 or minority_count < MIN_MINORITY_CLASS_ROWS:
            return classes
        calibrated = apply_temperature(probabilities, np.array(classes.shares), classes.power)
        return replace(classes, threshold=calibration.fit_decision_threshold(y_true == 1, calibrated[:, 1]))

    @cached_property
    def _groups(self) -> np.ndarray:
        return assign_cv_groups(self._table)

    @cached_property
    def _examples(self) -> Dataset:
        return self._extract_features(self._table, np.zeros(len(self._groups)), self._groups)

    @cached_property
    def _folds(self) -> list[tuple[np.ndarray, Resources]]:
        """The groups of each fold, with resources built without them, so that labels do not leak."""
        required = (spec for group in self._feature_groups for spec in group.required_resources)
        specs = [spec for spec in dict.fromkeys(required) if spec.corpus == LABELLED]
        groups, final_resources = self._groups, self._model.get_resources(self._pair)
        if not specs:
            return [(groups, final_resources)]
        segments = self._append_primary_label(self._segment_posts(self._table))
        folds: list[tuple[np.ndarray, Resources]] = []
        self._temporary_directory = tempfile.TemporaryDirectory()
        for fold, (train_indices, test_indices) in enumerate(splits := make_group_folds(groups)):
            self._progress.update("Building resources from the labelled rows", fold, len(splits) + 1)
            store = ResourceStore(Path(self._temporary_directory.name, str(fold)), self._model.store)
            for spec in specs:
                self._resource_manager.build_from_segments(
                    spec, self._pair, segments.take(train_indices), store
                )
            folds.append((groups[test_indices], PairResources(store, self._pair)))
        for spec in specs:
            self._resource_manager.build_from_segments(spec, self._pair, segments, self._model.store)
        return folds

    def _append_primary_label(self, segments: Segments) -> Segments:
        assert self._primary_label
        values = parse_label_values(self._table, self._primary_label.name)
        if self._primary_label.pooling == "sum":
            values = values / np.diff(segments.offsets)
        return replace(segments, table=append_primary_label(segments.table, values))

    def _segment_posts(self, table: pa.Table) -> Segments:
        return self._model.segment_posts(read_posts(table, self._pair), self._pair)

    def _extract_features(self, table: pa.Table, values: np.ndarray, groups: np.ndarray) -> Dataset:
        features = np.full((len(table), len(self._feature_names)), np.nan)
        sentence_counts = np.ones(len(table))
        done = 0
        for test_groups, resources in self._folds:
            fold_indices = np.flatnonzero(np.isin(groups, test_groups))
            for start in range(0, len(fold_indices), _BATCH_SIZE):
                self._progress.update("Computing features", done, len(table))
                indices = fold_indices[start : start + _BATCH_SIZE]
                segments = self._segment_posts(table.take(indices))
                features[indices] = segments.pool(
                    compute_feature_matrix(self._feature_groups, self._feature_names, segments, resources)
                )
                sentence_counts[indices], done = np.diff(segments.offsets), done + len(indices)
        assert done == len(table), "every row belongs to a group of the labelled rows"
        return Dataset(table, self._feature_names, features, sentence_counts, values, groups)
