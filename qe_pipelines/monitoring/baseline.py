"""The earlier runs that a run is compared with."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import zip_longest

import numpy as np

from qe_pipelines.monitoring.drift import MIN_ROWS, Drift, detect_drift
from qe_pipelines.monitoring.histogram import count_rows, make_empty
from qe_pipelines.monitoring.summary import Group, Summary

MAX_BASELINE_RUNS = 14


@dataclass(frozen=True)
class Baseline:
    """The history of each pair and system.

    Attributes:
        history: Entry i holds each group's i-th latest run without a fall in quality.
        pending: The rows of groups with under `MIN_ROWS`. They are pooled with the following runs until
            there are enough, and then count as one run.
    """

    history: tuple[Summary, ...] = ()
    pending: Summary = field(default_factory=Summary)

    @cached_property
    def _histories(self) -> dict[Group, list[np.ndarray]]:
        histories: dict[Group, list[np.ndarray]] = {}
        for run in self.history:
            for group, counts in run.groups.items():
                histories.setdefault(group, []).append(counts)
        return histories

    def get_histograms(self, group: Group) -> list[np.ndarray]:
        """Return one histogram per run. A new system gets the sum over the other systems of its pair."""
        if group in self._histories:
            return self._histories[group]
        histories = [history for other, history in self._histories.items() if other.pair == group.pair]
        return [np.sum(run, axis=0) for run in zip_longest(*histories, fillvalue=make_empty())]

    def get_recent_histograms(self, group: Group) -> list[np.ndarray]:
        """Like `get_histograms`, but a small group with no history yet gets its pending rows."""
        return self.get_histograms(group) or [self.pending.groups.get(group, make_empty())]

    def detect_drift(self, summary: Summary) -> list[Drift]:
        """Test each group of `summary`, and then each target language that has several pairs."""
        drifts = []
        for group, counts in sorted(self._pool_with_pending(summary).items()):
            is_new = group not in self._histories
            drift = detect_drift(group, counts, self.get_histograms(group), is_new_system=is_new)
            drifts.append(replace(drift, is_pooled=counts is not summary.groups[group]))
        degraded = {drift.group for drift in drifts if drift.quality}
        for target, members in summary.group_by_target_language().items():
            # Each pair and system keeps its own strata, so a change in their mix is no change in quality.
            current = np.concatenate([summary.groups[group] for group in members])
            histories = map(self.get_recent_histograms, members)
            history = [np.concatenate(run) for run in zip_longest(*histories, fillvalue=make_empty())]
            drift = detect_drift(target, current, history)
            # The alert of a single pair is more specific. The mix of pairs also moves the input statistics.
            is_explained = not drift.quality or not degraded.isdisjoint(members)
            drifts.append(replace(drift, is_silent=is_explained))
        return drifts

    def add_run(self, summary: Summary, drifts: Sequence[Drift]) -> Baseline:
        """Return the baseline with `summary` added, except for the groups whose quality fell in `drifts`."""
        degraded = {drift.group for drift in drifts if drift.quality and drift.has_alert}
        histories, pending = dict(self._histories), dict(self.pending.groups)
        for group, counts in self._pool_with_pending(summary).items():
            pending.pop(group, None)
            if group in degraded or group.target_language_group in degraded:
                continue
            if count_rows(counts) < MIN_ROWS:
                pending[group] = counts
            else:
                histories[group] = [counts, *histories.get(group, ())]
        runs = [
            Summary({group: history[age] for group, history in histories.items() if age < len(history)})
            for age in range(MAX_BASELINE_RUNS)
        ]
        # Merging applies the cardinality limits to groups that are absent from the current run.
        *history, pooled = (
            Summary.merge([run], protected_groups=summary.groups) for run in (*runs, Summary(pending))
        )
        return Baseline(tuple(run for run in history if run.groups), pooled)

    def _pool_with_pending(self, summary: Summary) -> dict[Group, np.ndarray]:
        pending = self.pending.groups
        return {
            group: counts + pending[group] if group in pending and count_rows(counts) < MIN_ROWS else counts
            for group, counts in summary.groups.items()
        }
