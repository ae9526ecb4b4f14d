"""Monitoring of a batch run: detect drift, store the run record with the result, then export metrics."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from http.client import HTTPException
from pathlib import Path

from prometheus_client import Metric, generate_latest

from qe_core.base.errors import QEError
from qe_pipelines.monitoring.baseline import Baseline
from qe_pipelines.monitoring.prometheus import exporters, metrics
from qe_pipelines.monitoring.reference import make_pinned_baseline, read_reference
from qe_pipelines.monitoring.run_record import SUMMARY_FILE, RunRecord, read_run_record
from qe_pipelines.monitoring.summary import Summary
from qe_pipelines.monitoring.volume import Volume
from qe_pipelines.storage.locations import Location

DEFAULT_JOB = "forum-qe"
_DATE_PATTERN = re.compile(r"\d{4}[-/_.]?\d\d[-/_.]?\d\d(?:[T_-]?\d\d(?:[-:]?\d\d){0,2})?")
METRICS_FILE = "_metrics.prom"
MAX_SEARCHED_RUNS = 30  # earlier results searched for one with the same model and policy


@dataclass(frozen=True)
class BatchMonitorSettings:
    reference: Sequence[str] = ()  # result directories that replace the rolling baseline
    new_baseline: bool = False
    metrics_file: Path | None = None
    pushgateway: str | None = None
    metrics_job: str | None = None
    output: str | None = None

    @property
    def schedule(self) -> str:
        """The label value that tells recurring jobs apart: the given name, or the output without dates."""
        output = self.output and _DATE_PATTERN.sub("*", str(Location.from_uri(self.output)))
        return self.metrics_job or output or DEFAULT_JOB

    def validate(self) -> None:
        """Raise `QEError` for an invalid setting. An unreachable destination is only a warning, later."""
        read_reference(self.reference)
        if self.pushgateway:
            exporters.parse_gateway_url(self.pushgateway)
        if self.metrics_file:
            with suppress(OSError):
                exporters.read_text_file(self.metrics_file)


@dataclass(frozen=True)
class RunInfo:
    model_signature: str
    policy_signature: str
    partition_date: date | None
    start_time: float  # Unix time
    end_time: float
    earlier_results: Sequence[str] = ()  # result directories, whose names sort by date
    succeeded: bool = True
    superseded: bool = False  # a later partition exists, whose metrics must not be replaced
    expected_row_count: int = 0  # of a usual run, or 0 if unknown


@dataclass(frozen=True)
class MonitoringResult:
    alerts: list[str]
    quality_fell: bool
    warnings: list[str]
    volume_fell: bool


def publish_run(
    summary: Summary,
    run: RunInfo,
    settings: BatchMonitorSettings,
    store: Callable[[dict[str, bytes]], object],
) -> MonitoringResult:
    """Detect drift, pass the sidecar files by name to `store`, and export metrics once it has returned."""
    warnings: list[str] = []
    record = _build_run_record(summary, run, settings, warnings)
    volume = Volume(summary.row_count, 0 if settings.new_baseline else run.expected_row_count)
    families = [
        *metrics.build_run_status(run.end_time, succeeded=run.succeeded),
        metrics.build_run_duration(run.end_time - run.start_time),
        metrics.build_model_info(run.model_signature, run.policy_signature),
        *metrics.build_run_counts(summary),
        *metrics.build_drift_metrics(record.drifts),
        *volume.build_metrics(),
    ]
    labelled = exporters.add_labels(families, schedule=settings.schedule)
    exposition = generate_latest(metrics.make_registry(lambda: labelled))
    store({SUMMARY_FILE: record.to_bytes(), METRICS_FILE: exposition})
    if not run.superseded:
        warnings += _export_metrics(families, settings, replace_all=run.succeeded)
    alerts = [str(drift) for drift in record.drifts if drift.has_alert]
    alerts += [str(volume)] if volume.has_alert else []
    quality_fell = any(drift.quality and drift.has_alert for drift in record.drifts)
    return MonitoringResult(alerts, quality_fell, warnings, volume.has_alert)


def publish_failure(end_time: float, settings: BatchMonitorSettings) -> list[str]:
    """Export the metrics of a failed run, and return warnings about unreachable destinations."""
    families = list(metrics.build_run_status(end_time, succeeded=False))
    return _export_metrics(families, settings, replace_all=False)


def _build_run_record(
    summary: Summary, run: RunInfo, settings: BatchMonitorSettings, warnings: list[str]
) -> RunRecord:
    signatures = run.model_signature, run.policy_signature
    rolling = Baseline() if settings.new_baseline else _load_rolling_baseline(summary, run, warnings)
    pinned = None
    if settings.reference:
        try:
            pinned = make_pinned_baseline(read_reference(settings.reference), *signatures)
        except QEError as error:
            warnings.append(str(error))
    drifts = Baseline((pinned or rolling).history, rolling.pending).detect_drift(summary)
    return RunRecord(run.partition_date, run.end_time, *signatures, summary, drifts, rolling, pinned)


def _load_rolling_baseline(summary: Summary, run: RunInfo, warnings: list[str]) -> Baseline:
    for location in sorted(run.earlier_results, reverse=True)[:MAX_SEARCHED_RUNS]:
        try:
            record = read_run_record(location)
        except QEError as error:
            warnings.append(f"Drift detection skips one night. {error}")
            continue
        if record and record.signatures == (run.model_signature, run.policy_signature):
            is_rerun = record.summary.to_dict()["groups"] == summary.to_dict()["groups"]
            return record.baseline if is_rerun else record.baseline.add_run(record.summary, record.drifts)
    return Baseline()


def _export_metrics(families: list[Metric], settings: BatchMonitorSettings, replace_all: bool) -> list[str]:
    warnings = []
    if settings.metrics_file:
        try:
            exporters.write_text_file(
                settings.metrics_file, settings.schedule, families, replace_all=replace_all
            )
        except (OSError, QEError) as error:
            warnings.append(f"The metrics file was not written: {error}")
    if settings.pushgateway:
        job = settings.metrics_job or DEFAULT_JOB
        grouping_key = {} if settings.metrics_job else {"schedule": settings.schedule}
        try:
            exporters.push_metrics(settings.pushgateway, job, grouping_key, families, replace_all)
        except (OSError, HTTPException, ValueError, QEError) as error:
            warnings.append(f"The metrics did not reach the Pushgateway: {error}")
    return warnings
