"""A linear epsilon-SVR that is refitted quickly when only its targets change.

It minimises libsvm's objective, |w|^2 / 2 + C sum(max(|target - w.x - b| - epsilon, 0)), by the method of
multipliers. A round softens the tube's two edges and solves that problem by Newton's method; the
multipliers then move the soft edges, so that rounds converge to the exact solution. Only the rows on an
edge, about one for each feature, enter the Hessian.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from qe_core.arrays.jit import jit

_EDGE_WIDTH = 0.004  # the width of a soft edge, in standard deviations of the targets
_TOLERANCE = 1e-5  # how far a row may still move in a round, in the same unit
_MAX_ROUNDS = 200
_MAX_STEPS = 100


class Solution(NamedTuple):
    weights: np.ndarray  # the intercept is last
    fitted: np.ndarray  # for each row
    multipliers: np.ndarray  # each row's multiplier, scaled so that C is the width of a soft edge
    weighted_feature_sum: np.ndarray  # `multipliers @ features`


class LinearSVR:
    def __init__(self, features: np.ndarray, C: float, epsilon: float, target_std: float) -> None:
        """`features` are standardized, and `target_std` is the targets' standard deviation."""
        self._features = np.column_stack([features, np.ones(len(features))])
        self._columns = np.ascontiguousarray(self._features.T)
        self._epsilon = epsilon
        self._width = _EDGE_WIDTH * target_std
        self._tolerance = _TOLERANCE * target_std
        # The whole objective is divided by C / width. The intercept is not penalised.
        self._penalty = np.append(np.full(features.shape[1], self._width / C), 0)
        self._min_curvature = np.diag(np.maximum(self._penalty, 1e-6))

    def solve(self, targets: np.ndarray, start: Solution | None = None) -> Solution:
        rows, size = self._features.shape
        solution = start or Solution(np.zeros(size), np.zeros(rows), np.zeros(rows), np.zeros(size))
        for _ in range(_MAX_ROUNDS):
            previous, solution = solution, self.run_iteration(targets, solution)
            if np.abs(solution.multipliers - previous.multipliers).max() < self._tolerance:
                break
        return solution

    def run_iteration(self, targets: np.ndarray, start: Solution) -> Solution:
        """One round. From the solution for slightly different targets, it comes very near the new one."""
        weights = start.weights
        multipliers = start.multipliers.copy()
        feature_sum = start.weighted_feature_sum.copy()
        residuals, on_edge = targets + start.multipliers - start.fitted, np.zeros(len(targets), bool)
        tube = (self._epsilon, self._width)
        _update_multipliers(self._features, residuals, *tube, multipliers, feature_sum, on_edge)
        for _ in range(_MAX_STEPS):
            edge, negative_gradient = self._features[on_edge], feature_sum - self._penalty * weights
            direction = lapack.dposv(edge.T @ edge + self._min_curvature, negative_gradient)[1]
            fitted_changes, penalized = direction @ self._columns, self._penalty * direction
            step = _search_line(residuals, fitted_changes, *tube, penalized @ weights, penalized @ direction)
            weights = weights + step * direction
            residuals -= step * fitted_changes
            if not _update_multipliers(self._features, residuals, *tube, multipliers, feature_sum, on_edge):
                break
        return Solution(weights, targets + start.multipliers - residuals, multipliers, feature_sum)


@jit
def _update_multipliers(
    features: np.ndarray,
    residuals: np.ndarray,
    epsilon: float,
    width: float,
    multipliers: np.ndarray,
    feature_sum: np.ndarray,
    on_edge: np.ndarray,
) -> int:
    """Update the last three arguments in place, and count the rows that crossed a soft edge's border."""
    crossing_count = 0
    for row in range(len(residuals)):
        excess = abs(residuals[row]) - epsilon
        multiplier = np.copysign(min(max(excess, 0.0), width), residuals[row])
        is_on_edge = (excess > 0) & (excess < width)
        change = multiplier - multipliers[row]
        if change != 0:
            crossing_count += not (is_on_edge and on_edge[row] and multiplier * multipliers[row] > 0)
            for column in range(len(feature_sum)):
                feature_sum[column] += change * features[row, column]
        multipliers[row], on_edge[row] = multiplier, is_on_edge
    return crossing_count


@jit
def _search_line(
    residuals: np.ndarray,
    fitted_changes: np.ndarray,
    epsilon: float,
    width: float,
    slope: float,
    curvature: float,
) -> float:
    """Return the step that minimizes the objective: the root of an increasing, piecewise linear derivative.

    `slope` and `curvature` are those of the penalty.
    """
    step, low, high = 1.0, 0.0, np.inf
    for _ in range(_MAX_STEPS):
        first, second = slope + step * curvature, curvature
        for row in range(len(residuals)):
            residual = residuals[row] - step * fitted_changes[row]
            excess = abs(residual) - epsilon
            first -= np.copysign(min(max(excess, 0.0), width), residual) * fitted_changes[row]
            second += ((excess > 0) & (excess < width)) * fitted_changes[row] * fitted_changes[row]
        if abs(first) <= 0.01 * step * second:
            break
        low, high = (step, high) if first < 0 else (low, step)
        newton = step - first / second
        step = newton if low < newton < high else min((low + high) / 2, 2 * step)
    return step
