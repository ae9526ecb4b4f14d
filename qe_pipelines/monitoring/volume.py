"""Detects a run that is far smaller than usual, as it is when an export is truncated."""

from collections.abc import Iterator
from typing import NamedTuple

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily

MIN_VOLUME_RATIO = 0.25  # low enough for a weekend or a holiday
MIN_EXPECTED_ROWS = 100  # a smaller forum's nights vary by more than that ratio


class Volume(NamedTuple):
    row_count: int
    expected_row_count: int  # 0 if unknown

    @property
    def has_alert(self) -> bool:
        """An empty run has none: it is published only with `--allow-empty`."""
        limit = MIN_VOLUME_RATIO * self.expected_row_count
        return self.expected_row_count >= MIN_EXPECTED_ROWS and 0 < self.row_count < limit

    def __str__(self) -> str:
        return (
            f"Far fewer rows than usual: {self.row_count:,} against {self.expected_row_count:,}. "
            "Check that the export is complete."
        )

    def build_metrics(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("qe_run_expected_rows", "Rows of a usual run.", self.expected_row_count)
        yield GaugeMetricFamily("qe_run_volume_alert", "1 if the last run had far fewer.", self.has_alert)
