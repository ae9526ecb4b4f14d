"""Summaries of scored rows, drift detection and Prometheus metrics."""

from qe_pipelines.monitoring.batch import BatchMonitorSettings, RunInfo, publish_failure, publish_run
from qe_pipelines.monitoring.summary import Summary

__all__ = ["BatchMonitorSettings", "RunInfo", "Summary", "publish_failure", "publish_run"]
