"""Paired bootstrap tests of a difference on the same rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn import config_context

from qe_core.evaluation.metrics import LOWER_IS_BETTER, MAX_RESAMPLES, METRICS, resample_groups

SIGNIFICANCE_LEVEL = 0.05
ONE_SIDED_CRITICAL_Z = 1.645  # the standard normal quantile at 1 - SIGNIFICANCE_LEVEL
# With fewer independent groups than this, resampling them finds differences where there are none.
MIN_BOOTSTRAP_GROUPS = 20


class Difference(NamedTuple):
    first: float
    second: float
    difference: float  # first minus second, with its 95% interval
    low: float
    high: float
    p_value: float  # two-sided

    def get_winner(self, lower_is_better: bool) -> int | None:
        """Return 0 for the first, 1 for the second, or None if the difference is not significant."""
        return int((self.difference > 0) == lower_is_better) if self.p_value < SIGNIFICANCE_LEVEL else None


def compare_predictions(
    metric: str, y_true: np.ndarray, first: np.ndarray, second: np.ndarray, groups: np.ndarray
) -> Difference:
    """Compare two models' predictions for the same rows by one of `METRICS`."""
    return _run_paired_bootstrap(
        lambda values, indices: METRICS[metric](y_true[indices], values[indices]), first, second, groups
    )


def compare_means(first: np.ndarray, second: np.ndarray, groups: np.ndarray) -> Difference:
    """Compare two systems' mean scores for the same sources."""
    return _run_paired_bootstrap(lambda values, indices: float(values[indices].mean()), first, second, groups)


def is_significantly_better(
    metric: str, y_true: np.ndarray, first: np.ndarray, second: np.ndarray, groups: np.ndarray
) -> bool:
    return (
        compare_predictions(metric, y_true, first, second, groups).get_winner(metric in LOWER_IS_BETTER) == 0
    )


@config_context(assume_finite=True, skip_parameter_validation=True)
def _run_paired_bootstrap(
    metric: Callable[[np.ndarray, np.ndarray], float],
    first: np.ndarray,
    second: np.ndarray,
    groups: np.ndarray,
) -> Difference:
    resample_count = int(np.clip(20_000_000 // len(groups), 200, MAX_RESAMPLES))
    resamples = resample_groups(groups, resample_count)
    samples = np.array([metric(first, indices) - metric(second, indices) for indices in resamples])
    samples = samples.round(12)  # so that rounding errors do not break ties
    # One is added, because no finite number of samples shows a probability of zero.
    tail_probability = (min((samples <= 0).sum(), (samples >= 0).sum()) + 1) / (resample_count + 1)
    first_value, second_value = (metric(values, np.arange(len(groups))) for values in (first, second))
    low, high = np.quantile(samples, [0.025, 0.975]).tolist()
    p_value = min(1.0, 2 * float(tail_probability))
    return Difference(first_value, second_value, first_value - second_value, low, high, p_value)
