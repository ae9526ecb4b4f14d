"""The conditions of `--fail-on`, under which a completed run exits with `EXIT_QUALITY_GATE`."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from qe_core.base.errors import QEError, format_suggestion
from qe_core.base.schema import CODES, FLAGGED
from qe_pipelines.monitoring import Summary

_GATE_PATTERN = re.compile(r"(\w+)(?:=(\d{1,2}(?:\.\d+)?)%)?")
ALERT_MESSAGES = {
    "drift": "Quality fell: see the alerts above.",
    "volume": "The volume fell: see the alert above.",
}
_METRICS = (*ALERT_MESSAGES, "flagged", "review", "fail", "unscored", *CODES)


class QualityGate(NamedTuple):
    metric: str
    max_percent: float  # of all rows, inclusive

    @classmethod
    def parse(cls, text: str) -> QualityGate:
        match = _GATE_PATTERN.fullmatch(text)
        if not match or (match[1] in ALERT_MESSAGES and match[2]):
            raise QEError(f"--fail-on {text} is invalid. Write it like drift, fail or flagged=10%.")
        if match[1] not in _METRICS:
            raise QEError(f"--fail-on has no metric {match[1]!r}. {format_suggestion(match[1], _METRICS)}")
        return cls(match[1], float(match[2] or 0))

    def find_violation(self, summary: Summary, alerts: Mapping[str, bool]) -> str | None:
        """Return a message if the run violates this gate. `alerts` has the keys of `ALERT_MESSAGES`."""
        if self.metric in ALERT_MESSAGES:
            return ALERT_MESSAGES[self.metric] if alerts[self.metric] else None
        columns = FLAGGED if self.metric == "flagged" else [self.metric]
        counts = summary.verdict_counts | summary.flag_counts
        percent = 100 * sum(counts.get(name, 0) for name in columns) / max(summary.row_count, 1)
        if percent <= self.max_percent:
            return None
        return f"Quality fell: {self.metric} is {percent:.1f}% of rows, above {self.max_percent:g}%."
