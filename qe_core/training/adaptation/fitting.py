"""Fits the correction: a logistic regression whose offset is the base model's logit.

The penalty shrinks it towards the base model, not towards a constant. So few labels change little, and labels
of the riskiest rows alone, such as a judge's, keep the base model's ranking of the others.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit
from scipy.stats import rankdata
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score

from qe_core.evaluation.folds import make_group_folds
from qe_core.predictors.inference import predict_linear
from qe_core.predictors.numerics import Arrays, fit_scaler, standardize

_MAX_NEWTON_STEPS, _TOLERANCE = 20, 0.01
_MIN_CURVATURE = 0.01  # bounds the step for a row on which the base model is confident and wrong


@dataclass(frozen=True)
class AdaptationSet:
    """Every array has one entry per row."""

    inputs: np.ndarray  # shape (rows, inputs); NaN where a row's pair lacks a feature
    base_logits: np.ndarray  # of the probability that the row is bad
    is_bad: np.ndarray
    groups: np.ndarray

    def take(self, indices: np.ndarray) -> AdaptationSet:
        return AdaptationSet(*(values[indices] for values in vars(self).values()))


class HeldOutResult(NamedTuple):
    base_auc: float
    adapted_auc: float
    standard_error: float  # of their difference

    @property
    def gain(self) -> float:
        return self.adapted_auc - self.base_auc


def fit_correction(examples: AdaptationSet, penalties: np.ndarray) -> Arrays:
    """Return the arrays of a linear predictor. `penalties` has the L2 penalty of each standardized input."""
    inputs = examples.inputs
    means = np.nansum(inputs, axis=0) / np.maximum(np.isfinite(inputs).sum(axis=0), 1)
    inputs = np.where(np.isnan(inputs), means, inputs)
    arrays = fit_scaler(inputs) | {"lowest": inputs.min(axis=0), "highest": inputs.max(axis=0)}
    design_matrix = standardize(arrays, inputs) / np.sqrt(penalties)
    model, corrections = Ridge(alpha=1), np.zeros(len(inputs))
    # LogisticRegression takes no offset, so this is iteratively reweighted ridge regression.
    for _ in range(_MAX_NEWTON_STEPS):
        probabilities = expit(examples.base_logits + corrections)
        curvatures = np.maximum(probabilities * (1 - probabilities), _MIN_CURVATURE)
        targets = corrections + (examples.is_bad - probabilities) / curvatures
        previous, corrections = (
            corrections,
            model.fit(design_matrix, targets, curvatures).predict(design_matrix),
        )
        if np.abs(corrections - previous).max() < _TOLERANCE:
            break
    return arrays | {"weights": model.coef_ / np.sqrt(penalties), "intercept": np.array(model.intercept_)}


def predict_logits(arrays: Arrays, examples: AdaptationSet) -> np.ndarray:
    inputs = np.where(np.isnan(examples.inputs), arrays["centre"], examples.inputs)
    return examples.base_logits + predict_linear(arrays, inputs)


def predict_fold(train: AdaptationSet, test: AdaptationSet, penalties: np.ndarray) -> np.ndarray:
    """Return logits without the intercept, which differs by fold and would distort a pooled ranking."""
    arrays = fit_correction(train, penalties)
    return predict_logits(arrays, test) - arrays["intercept"]


def predict_out_of_fold(examples: AdaptationSet, penalties: np.ndarray) -> np.ndarray:
    logits = np.empty(len(examples.is_bad))
    for train_indices, test_indices in make_group_folds(examples.groups):
        logits[test_indices] = predict_fold(
            examples.take(train_indices), examples.take(test_indices), penalties
        )
    return logits


def cross_validate_correction(examples: AdaptationSet, penalties: np.ndarray) -> HeldOutResult:
    """Compare the corrected logits of held-out groups with the base model's."""
    y_true, logits = examples.is_bad, predict_out_of_fold(examples, penalties)
    differences = _compute_influences(y_true, logits) - _compute_influences(y_true, examples.base_logits)
    by_group = np.bincount(np.unique(examples.groups, return_inverse=True)[1], differences)
    base_auc, adapted_auc = (
        float(roc_auc_score(y_true, values)) for values in (examples.base_logits, logits)
    )
    return HeldOutResult(base_auc, adapted_auc, float(by_group.std(ddof=1) * np.sqrt(len(by_group))))


def _compute_influences(y_true: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return each row's term in DeLong's variance of the AUC."""
    ranks, influences = rankdata(scores), np.empty(len(scores))
    for mask, sign in ((y_true, 1), (~y_true, -1)):
        placements = (ranks[mask] - rankdata(scores[mask])) / (~mask).sum()
        influences[mask] = sign * (placements - placements.mean()) / mask.sum()
    return influences
