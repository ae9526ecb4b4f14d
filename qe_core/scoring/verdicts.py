"""Applies the policy to findings and scores. No other module assigns verdicts."""

from operator import attrgetter

import numpy as np
import pyarrow as pa

from qe_core.arrays import ragged
from qe_core.base.schema import FINDING, MODEL_FAULTS, UNSCORED_REASONS, VERDICTS, Finding
from qe_core.config.policy import PairPolicy

_VERDICT_NAMES = pa.array(VERDICTS)
_REVIEW, _FAIL, _UNSCORED = map(VERDICTS.index, ("review", "fail", "unscored"))


def assign_verdicts(findings: list[Finding], scores: np.ndarray, policy: PairPolicy) -> dict[str, pa.Array]:
    """Return the columns `qe_verdict`, `qe_flags` and `qe_findings`. `scores` is NaN for an unscored row."""
    enabled = sorted(
        (finding for finding in findings if policy.is_enabled(finding.code)), key=attrgetter("row")
    )
    severities = [_get_severity(finding, scores[finding.row], policy) for finding in enabled]
    rows = np.array([finding.row for finding in enabled], np.int64)

    verdicts = np.where(np.isnan(scores), _UNSCORED, VERDICTS.index("pass"))
    verdicts[[finding.row for finding in enabled if finding.code in UNSCORED_REASONS]] = _UNSCORED
    for verdict in (_REVIEW, _FAIL):
        verdicts[rows[np.array(severities, str) == VERDICTS[verdict]]] = verdict

    flags = dict.fromkeys((finding.row, finding.code) for finding in enabled)
    details = [
        (code, severity, *rest) for (_, code, *rest), severity in zip(enabled, severities, strict=True)
    ]
    return {
        "qe_verdict": _VERDICT_NAMES.take(verdicts),
        "qe_flags": _make_list_array(
            np.array([row for row, _ in flags], np.int64),
            pa.array([code for _, code in flags], pa.string()),
            len(scores),
        ),
        "qe_findings": _make_list_array(rows, pa.array(details, FINDING), len(scores)),
    }


def _get_severity(finding: Finding, score: float, policy: PairPolicy) -> str:
    severity = policy.severities.get(finding.code, "note")
    is_below_fail_threshold = finding.code in MODEL_FAULTS and score < policy.fail_below
    return "fail" if severity == "review" and is_below_fail_threshold else severity


def _make_list_array(rows: np.ndarray, values: pa.Array, row_count: int) -> pa.Array:
    offsets = ragged.lengths_to_offsets(np.bincount(rows, minlength=row_count))
    return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), values)
