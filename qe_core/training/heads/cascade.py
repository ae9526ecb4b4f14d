"""Trains the first stage of a cascade, and the rule that routes a row to the encoder."""

from dataclasses import replace

import numpy as np

from qe_core.base.errors import QEError
from qe_core.estimators.heads import Cascade, LabelPredictions
from qe_core.resources.neural.encoder import ENCODER
from qe_core.training.heads import calibration
from qe_core.training.learners.cross_validation import fit_predictor, run_grid_search
from qe_core.training.task import TrainingTask


def drop_encoder_features(task: TrainingTask) -> TrainingTask:
    encoder_features = {
        name
        for group in task.feature_groups
        if ENCODER in group.required_resources
        for name in group.features
    }
    names = [name for name in task.examples.feature_names if name not in encoder_features]
    if not 0 < len(names) < len(task.examples.feature_names):
        raise QEError(
            "A cascade needs features with and without the encoder. Use the recipe semantic-cascade."
        )
    return replace(task, examples=task.examples.select_features(names))


def train_cascade(
    task: TrainingTask, full: LabelPredictions, share: float, false_alarm_rate: float
) -> tuple[Cascade, LabelPredictions]:
    """Return the cascade and its out-of-fold predictions; `full` has those from all features.

    The `share` of rows whose first-stage predictions are nearest the review threshold go to the encoder.
    """
    first_task, first = run_grid_search(drop_encoder_features(task))
    threshold = calibration.fit_review_threshold(
        task.label, task.examples.values, first.expected, false_alarm_rate
    )
    # Slightly below the quantile, so that rows with one prediction, such as a clipped 0, are all excluded.
    radius = 0.9999 * float(np.quantile(np.abs(first.expected - threshold), share))
    cascade = Cascade(fit_predictor(first_task), [threshold - radius, threshold + radius])
    is_uncertain = cascade.is_uncertain(first.expected)
    task.progress.log(f"The encoder will see {is_uncertain.mean():.0%} of rows like these.")
    values, expected = (np.where(is_uncertain, *stages) for stages in zip(full[:2], first[:2], strict=True))
    if full.probabilities is None or first.probabilities is None:
        return cascade, LabelPredictions(values, expected, None)
    return cascade, LabelPredictions(
        values, expected, np.where(is_uncertain[:, None], full.probabilities, first.probabilities)
    )
