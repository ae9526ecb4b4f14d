"""Monitoring of a stream: /metrics, /healthz, and drift detection over time windows."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from prometheus_client import Metric

from qe_core.base.errors import QEError
from qe_pipelines.monitoring.baseline import Baseline
from qe_pipelines.monitoring.drift import Drift
from qe_pipelines.monitoring.prometheus import metrics
from qe_pipelines.monitoring.prometheus.server import MetricsServer
from qe_pipelines.monitoring.reference import make_pinned_baseline, read_reference
from qe_pipelines.monitoring.summary import Group, Summary

UNHEALTHY_AFTER_SECONDS = 60
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class StreamMonitorSettings:
    reference: Sequence[str] = ()  # result directories that replace the rolling baseline
    metrics_port: int | None = None  # None starts no server
    metrics_host: str = "127.0.0.1"
    drift_minutes: float = 60


class StreamMonitor:
    """One thread updates it. The server's threads only read, and attributes are replaced, not mutated."""

    def __init__(
        self,
        settings: StreamMonitorSettings,
        model_signature: str,
        policy_signature: str,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.total = Summary()
        self.lag_by_partition: dict[str | None, int] = {}
        self.lost_count = 0
        self.server: MetricsServer | None = None
        self._settings, self._signatures, self._clock = settings, (model_signature, policy_signature), clock
        self._window, self._window_start = Summary(), clock()
        self._rolling_baseline = Baseline()
        self._pinned_baseline: Baseline | None = None
        self._drifts: dict[Group, Drift] = {}
        self._last_heartbeat = float("-inf")
        if records := read_reference(settings.reference):
            try:
                self._pinned_baseline = make_pinned_baseline(records, *self._signatures)
            except QEError as error:
                logger.warning("%s", error)

    def __enter__(self) -> Self:
        host, port = self._settings.metrics_host, self._settings.metrics_port
        if port is not None:
            try:
                self.server = MetricsServer(host, port, metrics.make_registry(self._collect), self.is_healthy)
                logger.info("Metrics are on port %s.", self.server.port)
            except (OSError, OverflowError) as error:
                logger.warning("Scoring continues without metrics: cannot bind %s:%s: %s", host, port, error)
        return self

    def __exit__(self, *_: object) -> None:
        if self.server:
            self.server.close()

    def is_healthy(self) -> bool:
        return self._clock() - self._last_heartbeat < UNHEALTHY_AFTER_SECONDS

    def record_heartbeat(self) -> None:
        """Record that the broker responded, with or without messages."""
        self._last_heartbeat = self._clock()

    def record_loss(self, message_count: int) -> None:
        if message_count:
            self.lost_count += message_count
            logger.warning(
                "Lost %s messages: the broker removed them before they were scored. "
                "Increase the queue's retention, or start more consumers.",
                f"{message_count:,}",
            )

    def record_batch(self, summary: Summary) -> list[str]:
        """Count durably written rows. Return the drift alerts of the window if it has just ended."""
        self.record_heartbeat()
        self.total = Summary.merge([self.total, summary], protected_groups=self.total.groups)
        self._window = Summary.merge([self._window, summary], protected_groups=self.total.groups)
        if self._clock() - self._window_start < 60 * self._settings.drift_minutes:
            return []
        window, rolling = self._window, self._rolling_baseline
        self._window, self._window_start = Summary(), self._clock()
        drifts = Baseline((self._pinned_baseline or rolling).history, rolling.pending).detect_drift(window)
        self._rolling_baseline = rolling.add_run(window, drifts)
        # A group keeps its last result while its rows are pooled. The alert of a group without rows ends.
        pending = self._rolling_baseline.pending.groups
        self._drifts = {group: drift for group, drift in self._drifts.items() if group in pending} | {
            drift.group: drift for drift in drifts if drift.state != "too_few_rows"
        }
        return [str(drift) for drift in drifts if drift.has_alert]

    def _collect(self) -> Iterator[Metric]:
        yield metrics.build_model_info(*self._signatures)
        yield from metrics.build_stream_status(
            self.lag_by_partition, self.lost_count, is_healthy=self.is_healthy()
        )
        yield from metrics.build_stream_counts(self.total)
        yield from metrics.build_drift_metrics(list(self._drifts.values()))
