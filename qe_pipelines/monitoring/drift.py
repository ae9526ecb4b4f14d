"""Drift detection: tests for a fall in translation quality and for a change in the input distribution.

Quality is compared within strata of similar posts, so harder input alone does not count as a fall.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from qe_core.base.schema import FAULTS, FLAGGED, VERDICTS
from qe_pipelines.monitoring import histogram
from qe_pipelines.monitoring.histogram import SCORE_BUCKETS, compute_mean, count_rows, sum_columns
from qe_pipelines.monitoring.summary import Group

MIN_ROWS = 100
MIN_EFFECTIVE_SAMPLE_SIZE = MIN_ROWS / 4
MAX_REPORTED_FLAGS = 3
# High, because about 20 signals are tested and the posts of one thread are not independent.
MIN_Z = 4.5
MIN_RISE, MIN_RELATIVE_RISE = 0.01, 0.2
MIN_DISPERSION_RUNS = 5
MIN_INPUT_Z, MIN_INPUT_SHIFT = 4.0, 0.1

# Each signal is the mean of a number from 0 to 1 that is higher for a worse row.
_RATE_COLUMNS = {
    "flagged": FLAGGED,
    "failed": ("fail",),
    "very_low_score": SCORE_BUCKETS[:2],
    **{code: (code,) for code in FAULTS},
}
SIGNALS = ("score", *_RATE_COLUMNS)
_SIGNAL_NAMES = {"flagged": "flagged posts", "failed": "failed posts", "very_low_score": "scores under 0.1"}
_INPUT_DESCRIPTIONS = {
    "tokens": ("shorter", "longer", "{:.0f} to {:.0f} tokens"),
    "noise": ("cleaner", "noisier", "{:.1%} to {:.1%} noisy words"),
    "unknown": ("more familiar", "less familiar", "{:.1%} to {:.1%} unknown words"),
}

type DriftState = Literal["no_baseline", "too_few_rows", "steady", "traffic_changed", "quality_fell"]


class SignalChange(NamedTuple):
    signal: str
    baseline_value: float
    current_value: float
    z: float

    def __str__(self) -> str:
        old, new = self.baseline_value, self.current_value
        if self.signal in _INPUT_DESCRIPTIONS:
            lower, higher, template = _INPUT_DESCRIPTIONS[self.signal]
            return f"{higher if self.z > 0 else lower} ({template.format(old, new)})"
        if self.signal == "score":
            return f"the mean score fell from {1 - old:.2f} to {1 - new:.2f}"
        return f"{_SIGNAL_NAMES.get(self.signal, self.signal)} rose from {old:.1%} to {new:.1%}"


@dataclass(frozen=True)
class Drift:
    """The test result for one group. Changes are significant and large, and sorted by descending z."""

    group: Group
    state: DriftState
    quality: tuple[SignalChange, ...] = ()
    traffic: tuple[SignalChange, ...] = ()
    expected_flagged_ratio: float | None = None  # predicted by the baseline for the current input
    is_new_system: bool = False  # if so, the baseline is the pair's other systems
    is_pooled: bool = False  # the rows of earlier runs were added to reach `MIN_ROWS`
    is_silent: bool = False  # a result for a target language that adds nothing to those of its pairs

    @property
    def has_alert(self) -> bool:
        return bool(self.quality or self.traffic) and not self.is_silent

    @property
    def message(self) -> str:
        posts = " and ".join(map(str, self.traffic))
        if self.state == "quality_fell":
            suffix = f"The posts are also {posts}." if posts else "The posts are as usual."
            headline = "the translations got worse"
            if self.is_new_system:
                headline = "this new system does worse than the others"
            if self.is_pooled:
                headline += " over its recent runs together"
            return f"{headline}: {'; '.join(map(str, self._select_reported_changes()))}. {suffix}"
        if self.state == "traffic_changed" and self.expected_flagged_ratio is None:
            return f"the posts are {posts}, and too unlike the baseline's to compare their translations."
        return {
            "traffic_changed": f"the posts are {posts}. Allowing for that, no fall in quality shows.",
            "steady": "no change.",
            "too_few_rows": "too few posts to compare yet.",
            "no_baseline": "no baseline yet for this model and policy.",
        }[self.state]

    def _select_reported_changes(self) -> list[SignalChange]:
        """Return one aggregate signal, since those are highly correlated, and then the top flags."""
        overall = [change for change in self.quality if change.signal not in FAULTS]
        flags = [change for change in self.quality if change.signal in FAULTS]
        return sorted(overall, key=lambda change: change.signal != "flagged")[:1] + flags[:MAX_REPORTED_FLAGS]

    def __str__(self) -> str:
        return f"{self.group}: {self.message}"


def detect_drift(
    group: Group, current: np.ndarray, history: Sequence[np.ndarray], *, is_new_system: bool = False
) -> Drift:
    """Compare the histogram `current` with `history`, which has one histogram per baseline run.

    The histograms of several groups may be concatenated, which keeps their strata separate.
    """
    baseline = sum(history, np.zeros_like(current))
    if count_rows(current) < MIN_ROWS:
        return Drift(group, "too_few_rows")
    if count_rows(baseline) < MIN_ROWS:
        return Drift(group, "no_baseline")
    traffic = _detect_input_changes(current, baseline)
    ratios = {change.signal: change.current_value / (change.baseline_value or math.inf) for change in traffic}
    growth = ratios["tokens"] if ratios.get("tokens", 0) > 1 else 0
    before, after, z = compare_histograms(current, baseline, growth)
    z /= np.sqrt(_estimate_dispersion(history, baseline))
    is_worse = (z >= MIN_Z) & (after - before >= np.maximum(MIN_RISE, MIN_RELATIVE_RISE * before))
    if not traffic:
        after = _compute_raw_means(current)  # report the value that users can compute from the output
    quality = tuple(
        SignalChange(SIGNALS[index], float(before[index]), float(after[index]), float(z[index]))
        for index in np.argsort(-z)
        if is_worse[index]
    )
    expected = float(before[SIGNALS.index("flagged")])
    if math.isnan(expected):
        return Drift(group, "traffic_changed" if traffic else "too_few_rows", traffic=traffic)
    state: DriftState = "quality_fell" if quality else "traffic_changed" if traffic else "steady"
    return Drift(group, state, quality, traffic, expected, is_new_system)


def compare_histograms(
    current: np.ndarray, baseline: np.ndarray, growth: float = 0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each signal's baseline mean, current mean and z-score, or NaN if few strata are shared.

    Strata have Mantel-Haenszel weights. The arcsine transform stabilizes the variance of rare flags.

    Args:
        growth: The factor by which posts became longer, or 0. Fault rates grow with length even within a
            stratum, so only the rise beyond that factor counts towards z.
    """
    rows, sums, squares = np.stack([_compute_moments(baseline), _compute_moments(current)], axis=1)
    weights = rows[0] * rows[1] / np.maximum(rows[0] + rows[1], 1)
    size = weights.sum(axis=1)
    size[size < MIN_EFFECTIVE_SAMPLE_SIZE] = np.nan
    means, mean_squares = (
        (weights * totals / np.maximum(rows, 1)).sum(axis=2) / size for totals in (sums, squares)
    )
    means = means.clip(0, 1)
    # The variance relative to a Bernoulli variable's: 1 for a rate, and less for the score.
    ratio = ((mean_squares - means**2).sum(axis=0) + 1e-6) / ((means - means**2).sum(axis=0) + 1e-6)
    allowed = np.maximum(means[0], 1 - (1 - _compute_raw_means(baseline)) ** growth)
    angles = 2 * np.arcsin(np.sqrt([allowed, means[1]]))
    return means[0], means[1], (angles[1] - angles[0]) * np.sqrt(size / ratio.clip(1e-6))


def _compute_raw_means(counts: np.ndarray) -> np.ndarray:
    rows, sums, _ = _compute_moments(counts).sum(axis=2)
    return (sums / np.maximum(rows, 1)).clip(0, 1)


def _compute_moments(counts: np.ndarray) -> np.ndarray:
    """Return row counts, sums and sums of squares, each of shape (signals, strata)."""
    rows, scored, score = (sum_columns(counts, *names) for names in (VERDICTS, SCORE_BUCKETS, ["score"]))
    hits = [sum_columns(counts, *names) for names in _RATE_COLUMNS.values()]
    squared_losses = scored - 2 * score + sum_columns(counts, "score_squared")
    return np.array([[scored, *[rows] * len(hits)], [scored - score, *hits], [squared_losses, *hits]])


def _estimate_dispersion(history: Sequence[np.ndarray], baseline: np.ndarray) -> np.ndarray | float:
    """Return the ratio of between-run variance to sampling variance, as in Laney's control chart."""
    runs = [run for run in history if count_rows(run) >= MIN_ROWS]
    if len(runs) < MIN_DISPERSION_RUNS:
        return 1.0
    z = np.nan_to_num([compare_histograms(run, baseline - run)[2] for run in runs])
    return np.maximum(1.0, (z**2).mean(axis=0))


def _detect_input_changes(current: np.ndarray, baseline: np.ndarray) -> tuple[SignalChange, ...]:
    """Run a Mann-Whitney test per input statistic. The effect size is P(new > old) - P(new < old)."""
    distributions = [
        sum_columns(counts, *SCORE_BUCKETS)
        .reshape(-1, histogram.STRATUM_COUNT)
        .sum(axis=0)[:-1]
        .reshape(histogram.INPUT_BIN_SHAPE)
        for counts in (baseline, current)
    ]
    sizes = [int(bins.sum()) for bins in distributions]
    if min(sizes) < MIN_ROWS:
        return ()
    changes = []
    for axis, name in enumerate(histogram.INPUT_BIN_EDGES):
        old, new = (np.moveaxis(bins, axis, 0).sum(axis=(1, 2)) / bins.sum() for bins in distributions)
        shift = float(new @ (2 * old.cumsum() - old - 1))
        z = shift / math.sqrt((1 / sizes[0] + 1 / sizes[1]) / 3)
        if abs(z) >= MIN_INPUT_Z and abs(shift) >= MIN_INPUT_SHIFT:
            changes.append(SignalChange(name, compute_mean(baseline, name), compute_mean(current, name), z))
    return tuple(sorted(changes, key=lambda change: -abs(change.z)))
