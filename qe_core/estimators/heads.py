"""Heads: a fitted predictor with its calibration, for one label or for damage, a pair and a system."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from qe_core.arrays import ragged
from qe_core.base.labels import LabelSpec
from qe_core.base.languages import LanguagePair
from qe_core.data.segments import Segments
from qe_core.estimators.adapter import Adapter
from qe_core.predictors.predictor import Predictor

# What a head's calibrated threshold becomes on the scale of `qe_score`.
THRESHOLD_SCORE = 0.5
INTERVAL_COVERAGE = 0.9
_EPSILON = 1e-9


class LabelPredictions(NamedTuple):
    """One entry for each row."""

    values: np.ndarray  # on the label's own scale; for classes, the likeliest
    expected: np.ndarray  # the same for regression; for classes, their mean by probability
    probabilities: np.ndarray | None


def make_label_predictions(
    label: LabelSpec, predictions: np.ndarray, sentence_counts: np.ndarray
) -> LabelPredictions:
    """Convert a predictor's output, which is for a row's average sentence, to values of `label`."""
    if label.classes:
        classes = np.array(label.classes)
        return LabelPredictions(classes[predictions.argmax(axis=1)], predictions @ classes, predictions)
    values = label.clip(predictions * sentence_counts if label.pooling == "sum" else predictions)
    return LabelPredictions(values, values, None)


def apply_temperature(probabilities: np.ndarray, shares: np.ndarray, power: float) -> np.ndarray:
    """Scale `probabilities` around the class priors `shares`. `power` is the inverse temperature."""
    weights = shares * ((probabilities + _EPSILON) / shares) ** power
    return weights / weights.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class ClassCalibration:
    """How a classifier's output becomes calibrated probabilities and a class."""

    shares: list[float]
    power: float
    threshold: float | None = None  # of the second of two classes; None for the likeliest class

    def calibrate(self, label: LabelSpec, predictions: np.ndarray) -> LabelPredictions:
        calibrated = make_label_predictions(
            label, apply_temperature(predictions, np.array(self.shares), self.power), np.ones(0)
        )
        if self.threshold is None:
            return calibrated
        assert calibrated.probabilities is not None
        return calibrated._replace(
            values=np.where(calibrated.probabilities[:, 1] > self.threshold, *label.classes[::-1])
        )


@dataclass(frozen=True)
class Cascade:
    """A cheap first-stage predictor. The head's predictor runs only on the rows that it leaves uncertain."""

    predictor: Predictor
    uncertain_range: list[float]  # the inclusive range of expected values that go to the second stage

    def select_uncertain_rows(
        self, label: LabelSpec, predictions: np.ndarray, sentence_counts: np.ndarray
    ) -> np.ndarray:
        return self.is_uncertain(make_label_predictions(label, predictions, sentence_counts).expected)

    def is_uncertain(self, expected: np.ndarray) -> np.ndarray:
        return (self.uncertain_range[0] <= expected) & (expected <= self.uncertain_range[1])


@dataclass(frozen=True)
class LabelHead:
    label: LabelSpec
    pair: LanguagePair | None  # None for any pair
    system: str | None  # None for any system
    predictor: Predictor
    score_map: list[list[float]]  # knots: ascending label values, and the `qe_score` of each
    margins: list[list[float]]  # knots: ascending predictions, and the offsets to their intervals' ends
    results: dict[str, Any] = field(default_factory=dict)
    classes: ClassCalibration | None = None
    cascade: Cascade | None = None

    def calibrate(self, predictions: np.ndarray, sentence_counts: np.ndarray) -> LabelPredictions:
        if self.classes:
            return self.classes.calibrate(self.label, predictions)
        return make_label_predictions(self.label, predictions, sentence_counts)

    def compute_scores(self, expected: np.ndarray) -> np.ndarray:
        values, scores = self.score_map
        return np.interp(expected, values, scores)

    def compute_intervals(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        knots, lower_margins, upper_margins = self.margins
        low, high = (
            self.label.clip(values + np.interp(values, knots, margin))
            for margin in (lower_margins, upper_margins)
        )
        return low, high


@dataclass(frozen=True)
class DamageHead:
    """Classifies a segment as a good translation (class 0) or as one kind of synthetic damage."""

    pair: LanguagePair | None
    predictor: Predictor
    kinds: list[str]  # of classes 1 and up
    threshold: float  # log-odds of damage
    results: dict[str, Any] = field(default_factory=dict)

    def compute_scores(self, odds: np.ndarray) -> np.ndarray:
        return convert_odds_to_scores(odds, self.threshold)


@dataclass(frozen=True)
class RiskHead:
    """Gives a segment's odds of a major error, from the cross-encoder's outputs and other features."""

    pair: LanguagePair | None
    predictor: Predictor
    threshold: float  # the log-odds that get a `qe_score` of THRESHOLD_SCORE
    # Of a logistic regression on a row: the weights of its log-odds and its log length, and the intercept.
    probability_coefficients: list[float]
    span_threshold: float  # the lowest logit of a token in an error span
    results: dict[str, Any] = field(default_factory=dict)
    adapter: Adapter | None = None

    def compute_scores(self, odds: np.ndarray) -> np.ndarray:
        return convert_odds_to_scores(odds, self.threshold)

    def compute_error_probabilities(self, row_odds: np.ndarray, character_counts: np.ndarray) -> np.ndarray:
        """Return each row's probability of a major error. Unlike the score, it grows with length."""
        odds_weight, length_weight, intercept = self.probability_coefficients
        logits = odds_weight * np.log(row_odds) + length_weight * np.log1p(character_counts) + intercept
        return 1 / (1 + np.exp(-logits))


def convert_odds_to_scores(odds: np.ndarray, threshold: float) -> np.ndarray:
    # Without the square root, nearly all scores would be close to 0 or 1.
    return 1 / (1 + np.sqrt(odds / np.exp(threshold)))


def compute_damage_odds(probabilities: np.ndarray) -> np.ndarray:
    return (probabilities[:, 1:].sum(axis=1) + _EPSILON) / (probabilities[:, 0] + _EPSILON)


def pool_row_odds(odds: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return the mean of each row's segment `odds`.

    As scores this is a soft minimum. Odds span many orders of magnitude, so one bad sentence dominates, and
    more sentences of the same quality change nothing.
    """
    return ragged.segment_mean(odds, offsets)


def select_flagged_segments(
    segments: Segments, odds: np.ndarray, scores: np.ndarray, segment_scores: np.ndarray, threshold: float
) -> np.ndarray:
    """Return the indices of the worst segment of each row under `threshold`, and of its others under it."""
    rows = segments.row_indices
    is_worst = odds == ragged.segment_max(odds, segments.offsets)[rows]
    return np.flatnonzero((scores < threshold)[rows] & (is_worst | (segment_scores < threshold)))
