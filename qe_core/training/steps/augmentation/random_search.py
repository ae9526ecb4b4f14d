"""LORIA's anytime random search over the pseudo-labels of augmented rows.

Each iteration perturbs some labels, refits the SVR, and keeps the change if the validation error falls.
A perturbation depends only on the seed and the iteration, so a checkpoint lists the accepted iterations.
"""

import hashlib
import json
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from qe_core.base.atomic import write_atomically
from qe_core.estimators.heads import make_label_predictions
from qe_core.predictors.numerics import fit_scaler, standardize
from qe_core.training.learners import svr
from qe_core.training.progress import ProgressReporter
from qe_core.training.steps.augmentation.pseudo_labeling import concatenate_datasets, replace_targets
from qe_core.training.steps.augmentation.solver import LinearSVR, Solution
from qe_core.training.task import Dataset, TrainingTask

_CHECKPOINT_FORMAT = 1
_CHECKPOINT_INTERVAL_SECONDS = 5
_ITERATIONS_PER_TURN = 25  # iterations that one search makes before the next has its turn
_MIN_GAIN = 1e-5  # as a share of the largest shift; less is the solver's rounding
# The surrogate for a learner other than a linear SVR, which would be too slow to refit.
_SURROGATE_SETTINGS = {"C": 0.01, "epsilon": 0.03}


@dataclass(frozen=True)
class SearchSettings:
    pdisturb: float = 0.1  # the probability that a label is shifted
    disturb: float = 0.01  # the largest shift, as a share of the label's range
    seed: int = 0


class SearchState(NamedTuple):
    """The best state so far. It is immutable, so an interruption never leaves it half updated."""

    iteration: int  # at which it was accepted
    error: float  # mean absolute, over all validation rows
    scores: np.ndarray
    solutions: list[Solution]
    accepted: tuple[int, ...]


class ValidationFold:
    """Validation examples, and a model trained on every other group."""

    def __init__(self, task: TrainingTask, training: Dataset, examples: Dataset) -> None:
        self._label, self.examples = task.label, examples
        self.train_indices = np.flatnonzero(~np.isin(training.groups, examples.groups))
        features = training.features[self.train_indices]
        target_std = training.get_targets(task.label)[self.train_indices].std() or 1.0
        is_linear = task.learner["kind"] == "svr" and task.learner.get("kernel") == "linear"
        settings = (svr.fit.__kwdefaults__ or {}) | (dict(task.learner) if is_linear else _SURROGATE_SETTINGS)
        target_scale = target_std if settings["scale_targets"] else 1.0
        self._scaler = fit_scaler(features, bool(settings["logarithms"]))
        self._scaled_features = standardize(self._scaler, examples.features)
        C, epsilon = settings["C"] * target_scale, settings["epsilon"] * target_scale
        self.model = LinearSVR(standardize(self._scaler, features), C, epsilon, target_std)

    def compute_errors(self, solution: Solution, other_examples: Dataset | None = None) -> np.ndarray:
        """Return the absolute errors of the fold's examples, or of `other_examples`."""
        examples, scaled_features = other_examples or self.examples, self._scaled_features
        if other_examples:
            scaled_features = standardize(self._scaler, other_examples.features)
        predictions = scaled_features @ solution.weights[:-1] + solution.weights[-1]
        y_pred = make_label_predictions(self._label, predictions, examples.sentence_counts).values
        return np.abs(y_pred - examples.values)


class RandomSearch:
    """Tunes the values of `scored`. One validation set is the paper's dev set; several are folds."""

    def __init__(
        self,
        task: TrainingTask,
        scored: Dataset,
        validation_sets: Sequence[Dataset],
        settings: SearchSettings,
    ) -> None:
        self._task, self._scored, self._settings = task, scored, settings
        label = task.label
        fixed = concatenate_datasets(task.get_training_datasets())
        training = concatenate_datasets([fixed, scored])
        self._fixed = fixed.get_targets(label)
        bounded = label.lowest is not None and label.highest is not None
        span = np.ptp([label.lowest, label.highest] if bounded else self._fixed)
        self._max_shift = settings.disturb * span
        self.folds = [ValidationFold(task, training, examples) for examples in validation_sets]

        scores = scored.get_targets(label)
        solutions = [fold.model.solve(self._get_targets(fold, scores)) for fold in self.folds]
        self.initial = self.best = SearchState(0, self._compute_error(solutions), scores, solutions, ())
        self.iteration_count = 0

        digest = hashlib.sha256(repr((_CHECKPOINT_FORMAT, settings, label, dict(task.learner))).encode())
        for examples in (training, *validation_sets):
            for values in (examples.features, examples.values, examples.groups):
                digest.update(values.tobytes())
        self._checkpoint = task.cache_directory / "searches" / f"{digest.hexdigest()[:24]}.json"
        self.resumed_iteration_count, self._replayed_iterations = self._load_checkpoint()
        self._saved_iteration_count = self.resumed_iteration_count

    def get_tuned_examples(self, clip: bool = False) -> Dataset:
        examples = replace_targets(self._task, self._scored, self.best.scores)
        return replace(examples, values=self._task.label.clip(examples.values)) if clip else examples

    def run_iteration(self) -> None:
        iteration = self.iteration_count + 1
        if iteration > self.resumed_iteration_count or iteration in self._replayed_iterations:
            self.best = self._try_iteration(self.best, iteration)
        self.iteration_count = iteration

    def replay_history(self) -> Iterator[SearchState]:
        """Yield the initial state and every accepted one."""
        yield (state := self.initial)
        for iteration in self.best.accepted:
            yield (state := self._try_iteration(state, iteration))

    def save_checkpoint(self) -> None:
        if self.iteration_count > self._saved_iteration_count:
            self._checkpoint.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            with write_atomically(self._checkpoint) as path:
                path.write_text(
                    json.dumps({"iterations": self.iteration_count, "accepted": self.best.accepted})
                )
            self._saved_iteration_count = self.iteration_count

    def _load_checkpoint(self) -> tuple[int, set[int]]:
        try:
            saved = json.loads(self._checkpoint.read_text())
        except FileNotFoundError, ValueError:
            return 0, set()
        return saved["iterations"], set(saved["accepted"])

    def _try_iteration(self, best: SearchState, iteration: int) -> SearchState:
        rng, scores = np.random.default_rng([self._settings.seed, iteration]), best.scores.copy()
        shifted = np.flatnonzero(rng.random(len(scores)) < self._settings.pdisturb)
        scores[shifted] += rng.uniform(-self._max_shift, self._max_shift, len(shifted))
        # One round of the solver rules out most shifts. What is accepted has been solved exactly.
        solutions = best.solutions
        for refit in (LinearSVR.run_iteration, LinearSVR.solve):
            solutions = [
                refit(fold.model, self._get_targets(fold, scores), start)
                for fold, start in zip(self.folds, solutions, strict=True)
            ]
            error = self._compute_error(solutions)
            if not error < best.error - _MIN_GAIN * self._max_shift:
                return best
        # With every added row inside the tube, the model is the same and the solver merely came closer.
        if not any(map(self._has_augmented_support_vectors, (best.solutions, solutions))):
            return best
        return SearchState(iteration, error, scores, solutions, (*best.accepted, iteration))

    def _has_augmented_support_vectors(self, solutions: list[Solution]) -> bool:
        return any(
            solution.multipliers[fold.train_indices >= len(self._fixed)].any()
            for fold, solution in zip(self.folds, solutions, strict=True)
        )

    def _get_targets(self, fold: ValidationFold, scores: np.ndarray) -> np.ndarray:
        return np.concatenate([self._fixed, scores])[fold.train_indices]

    def _compute_error(self, solutions: list[Solution]) -> float:
        errors = [fold.compute_errors(solution) for fold, solution in zip(self.folds, solutions, strict=True)]
        return float(np.concatenate(errors).mean())


def run_searches(
    searches: Sequence[RandomSearch],
    progress: ProgressReporter,
    iterations: int,
    patience: int,
    seconds: float,
) -> str:
    """Run the searches round-robin, so that they stop at the same iteration, and return why they stopped.

    A search converges after `patience` iterations without gain. Ctrl-C stops the searches, not the caller.
    """

    def is_unfinished(search: RandomSearch) -> bool:
        return search.iteration_count < min(iterations, search.best.iteration + patience)

    started = saved = time.monotonic()
    try:
        while running := list(filter(is_unfinished, searches)):
            progress.update("Tuning the added rows' scores", running[0].iteration_count, iterations)
            for search in running:
                for _ in range(_ITERATIONS_PER_TURN):
                    if is_unfinished(search):
                        search.run_iteration()
            now = time.monotonic()
            if now - started > seconds:
                return "out of time"
            if now - saved > _CHECKPOINT_INTERVAL_SECONDS:
                saved = now
                for search in searches:
                    search.save_checkpoint()
    except KeyboardInterrupt:
        return "interrupted"
    finally:
        for search in searches:
            search.save_checkpoint()
    return "at its limit" if searches[0].iteration_count == iterations else "converged"
