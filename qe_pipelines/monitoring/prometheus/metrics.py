"""Summaries as Prometheus metrics. One process builds them from the merged counts of all workers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate

from prometheus_client import CollectorRegistry, Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from qe_core.base.schema import CODES, VERDICTS
from qe_core.config.judge import JUDGE_STATUSES, TOKEN_COUNTERS
from qe_pipelines.monitoring import histogram
from qe_pipelines.monitoring.drift import Drift
from qe_pipelines.monitoring.summary import Summary

GROUP_LABELS = ("pair", "system")


class _CallbackCollector(Collector):
    def __init__(self, get_families: Callable[[], Iterable[Metric]]) -> None:
        self._get_families = get_families

    def collect(self) -> Iterable[Metric]:
        return self._get_families()


def make_registry(get_families: Callable[[], Iterable[Metric]]) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_CallbackCollector(get_families))
    return registry


_JUDGE_METRICS = (
    ("rows", "Rows selected for the judge, by status,", "status", JUDGE_STATUSES),
    ("changes", "Rows whose local verdict the judge reversed", "change", ("flagged", "cleared")),
    ("tokens", "Tokens that the judge used", "kind", TOKEN_COUNTERS),
)


def build_run_counts(summary: Summary) -> Iterator[Metric]:
    """Each batch run replaces the previous values, so they are gauges."""
    return _build_counts(summary, GaugeMetricFamily, "qe_run", "in the last run")


def build_stream_counts(summary: Summary) -> Iterator[Metric]:
    return _build_counts(summary, CounterMetricFamily, "qe_stream", "since the stream started")


def build_service_counts(summary: Summary) -> Iterator[Metric]:
    return _build_counts(summary, CounterMetricFamily, "qe_serve", "since the service started")


def _build_counts(
    summary: Summary, family: type[GaugeMetricFamily | CounterMetricFamily], prefix: str, period: str
) -> Iterator[Metric]:
    rows = family(f"{prefix}_rows", f"Rows by verdict {period}.", labels=[*GROUP_LABELS, "verdict"])
    flags = family(f"{prefix}_flags", f"Rows with each flag {period}.", labels=[*GROUP_LABELS, "flag"])
    scores = HistogramMetricFamily(f"{prefix}_score", f"qe_score of the rows {period}.", labels=GROUP_LABELS)
    bucket_labels = [*map(floatToGoString, histogram.SCORE_BOUNDS), "+Inf"]
    for group, counts in sorted(summary.groups.items()):
        # Zeros are written too: increase() misses the first rows of a series that starts above zero.
        for metric, names in ((rows, VERDICTS), (flags, CODES)):
            for name, count in histogram.get_column_totals(counts, names).items():
                metric.add_metric([*group, name], count)
        cumulative = list(accumulate(histogram.get_column_totals(counts, histogram.SCORE_BUCKETS).values()))
        buckets = list(zip(bucket_labels, [*cumulative, cumulative[-1]], strict=True))
        scores.add_metric(group, buckets, float(histogram.sum_columns(counts, "score").sum()))
    stages = family(f"{prefix}_stage_seconds", f"Time in each stage {period}, all workers.", labels=["stage"])
    for stage, seconds in sorted(summary.stage_seconds.items()):
        stages.add_metric([stage], seconds)
    yield from (rows, flags, scores, stages)
    for name, description, label, keys in _JUDGE_METRICS if summary.judge_counts else ():
        metric = family(f"{prefix}_judge_{name}", f"{description} {period}.", labels=[label])
        for key in keys:
            metric.add_metric([key], summary.judge_counts.get(key, 0))
        yield metric


def build_drift_metrics(drifts: Sequence[Drift]) -> Iterator[Metric]:
    tested = GaugeMetricFamily(
        "qe_drift_judged", "1 if there were enough rows and a baseline.", labels=GROUP_LABELS
    )
    alert = GaugeMetricFamily(
        "qe_drift_alert", "1 if quality fell or traffic changed.", labels=[*GROUP_LABELS, "kind"]
    )
    signal = GaugeMetricFamily(
        "qe_drift_signal_z", "Each signal that moved, in standard errors.", labels=[*GROUP_LABELS, "signal"]
    )
    expected = GaugeMetricFamily(
        "qe_drift_expected_flagged_ratio",
        "Share of such posts that the baseline flagged.",
        labels=GROUP_LABELS,
    )
    for drift in drifts:
        tested.add_metric(drift.group, drift.state not in ("no_baseline", "too_few_rows"))
        alert.add_metric([*drift.group, "quality"], drift.has_alert and bool(drift.quality))
        alert.add_metric([*drift.group, "traffic"], drift.has_alert and bool(drift.traffic))
        for change in drift.quality + drift.traffic if drift.has_alert else ():
            signal.add_metric([*drift.group, change.signal], change.z)
        if drift.expected_flagged_ratio is not None:
            expected.add_metric(drift.group, drift.expected_flagged_ratio)
    yield from (tested, alert, signal, expected)


def build_model_info(model_signature: str, policy_signature: str) -> Metric:
    info = GaugeMetricFamily("qe_model_info", "The model and policy in use.", labels=["model", "policy"])
    info.add_metric([model_signature, policy_signature], 1)
    return info


def build_run_status(end_time: float, *, succeeded: bool) -> Iterator[Metric]:
    yield GaugeMetricFamily("qe_run_success", "1 if the last run succeeded.", succeeded)
    yield GaugeMetricFamily("qe_run_end_timestamp_seconds", "When the last run ended.", end_time)
    if succeeded:
        yield GaugeMetricFamily("qe_last_success_timestamp_seconds", "When a run last succeeded.", end_time)


def build_run_duration(seconds: float) -> Metric:
    return GaugeMetricFamily("qe_run_duration_seconds", "Wall-clock time of the last finished run.", seconds)


def build_stream_status(
    lag_by_partition: dict[str | None, int], lost_count: int, *, is_healthy: bool
) -> Iterator[Metric]:
    yield GaugeMetricFamily("qe_stream_healthy", "1 if the stream can reach its broker.", is_healthy)
    yield CounterMetricFamily("qe_stream_lost_messages", "Messages removed before scoring.", lost_count)
    lag = GaugeMetricFamily("qe_stream_lag_messages", "Messages waiting in the queue.", labels=["partition"])
    for partition, message_count in lag_by_partition.items():
        lag.add_metric([] if partition is None else [partition], message_count)
    yield lag
