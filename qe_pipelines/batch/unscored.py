"""Detects and explains a run in which most rows got no score, which counts as a failure."""

from qe_core.base.schema import UNSCORED_REASONS
from qe_pipelines.monitoring import Summary
from qe_pipelines.outputs.formatting import format_count

_HINTS = {
    "unsupported_pair": "Check --pair and the language columns, or give a --model for that pair.",
    "bad_row": "Most often the file is not UTF-8, or a column is empty: qe_findings gives the causes.",
    "too_long": "Check that each row holds one post.",
}


def is_mostly_unscored(summary: Summary) -> bool:
    return 2 * _count_unscored_rows(summary) > summary.row_count


def explain_unscored_rows(summary: Summary) -> str:
    reason = max(UNSCORED_REASONS, key=lambda code: summary.flag_counts.get(code, 0))
    share = f"{_count_unscored_rows(summary):,} of {format_count(summary.row_count)}"
    return f"{share} could not be scored, mostly as {reason}. {_HINTS[reason]}"


def _count_unscored_rows(summary: Summary) -> int:
    """Count by flag, because a row without a score still gets a verdict if a check finds a fault."""
    return sum(summary.flag_counts.get(reason, 0) for reason in UNSCORED_REASONS)
