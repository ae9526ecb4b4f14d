"""Builds the page's data. The page's script only filters, sums and draws it."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from qe_core.base.schema import CODES, FAULTS, FLAGGED, NOTES, SEVERITIES, SIDES, VERDICTS
from qe_pipelines.monitoring import histogram
from qe_pipelines.monitoring.summary import OTHER, Group, group_rows
from qe_pipelines.outputs.formatting import format_value, get_web_url
from qe_pipelines.outputs.scored_dataset import POST_COLUMNS, VERDICT_COLUMNS
from qe_pipelines.report.highlight import split_highlights
from qe_pipelines.report.history import RunHistoryEntry
from qe_pipelines.report.top_findings import select_worst_posts

Z_95 = 1.96
MAX_FINDINGS, MAX_ID_CHARS = 12, 80


def build_report_content(history: Sequence[RunHistoryEntry], max_posts: int) -> dict[str, Any]:
    current_run = history[-1]
    worst_tables = [
        select_worst_posts(scored.iter_batches((*VERDICT_COLUMNS, *POST_COLUMNS, "url")), max_posts)
        for scored in current_run.sources
    ]
    return {
        "model": current_run.signature[0],
        "policy": current_run.signature[1],
        "pinned": current_run.pinned,
        "bounds": histogram.SCORE_BOUNDS,
        "faults": FAULTS,
        "notes": NOTES,
        "nights": [_describe_run(entry) for entry in history],
        "groups": [_describe_group(current_run, group) for group in sorted(current_run.summary.groups)],
        "languages": _describe_target_languages(current_run),
        "posts": [
            post for rows in worst_tables if rows is not None for post in _describe_posts(rows, current_run)
        ],
    }


def compute_wilson_interval(hit_count: int, total: int) -> tuple[float, float]:
    center = hit_count + Z_95**2 / 2
    margin = Z_95 * math.sqrt(hit_count * (total - hit_count) / total + Z_95**2 / 4)
    return max(center - margin, 0) / (total + Z_95**2), min((center + margin) / (total + Z_95**2), 1)


def _get_named_counts(counts: np.ndarray) -> dict[str, int]:
    column_totals = histogram.get_column_totals(counts, VERDICTS + CODES)
    totals = {"rows": histogram.count_rows(counts), "flagged": histogram.count_columns(counts, *FLAGGED)}
    return totals | {name: number for name, number in column_totals.items() if number}


def _describe_run(entry: RunHistoryEntry) -> dict[str, Any]:
    degraded_groups = {drift.group for drift in entry.drifts if drift.quality and drift.has_alert}
    groups = [
        {
            **group._asdict(),
            "counts": _get_named_counts(counts),
            "fell": not degraded_groups.isdisjoint({group, group.target_language_group}),
        }
        for group, counts in entry.summary.groups.items()
    ]
    return {"name": entry.name, "signature": " ".join(entry.signature), "groups": groups}


def _describe_group(current_run: RunHistoryEntry, group: Group) -> dict[str, Any]:
    current = current_run.summary.groups[group]
    baseline = sum(current_run.baseline.get_recent_histograms(group), histogram.make_empty())
    counts, mean = _get_named_counts(current), histogram.compute_mean(current, "score")
    scored = histogram.count_columns(current, *histogram.SCORE_BUCKETS)
    drifts = [drift for drift in current_run.drifts if drift.group == group]
    drift = max(drifts, key=lambda drift: (bool(drift.quality), bool(drift.traffic)), default=None)
    variance = max(histogram.compute_mean(current, "score_squared") - mean**2, 0)
    margin = Z_95 * math.sqrt(variance / max(scored - 1, 1))
    return {
        **group._asdict(),
        "name": str(group),
        "state": drift.state if drift else "no_baseline",
        "message": drift.message if drift else "",
        "counts": counts | histogram.get_column_totals(current, histogram.SCORE_BUCKETS) | {"scored": scored},
        "before": _get_named_counts(baseline)
        | histogram.get_column_totals(baseline, histogram.SCORE_BUCKETS)
        | {"scored": histogram.count_columns(baseline, *histogram.SCORE_BUCKETS)},
        "intervals": {
            name: compute_wilson_interval(counts.get(name, 0), counts["rows"]) for name in ("flagged", *CODES)
        },
        "score": [mean, margin][:scored],  # one row has no margin
        "swapped": histogram.count_columns(current, "swapped"),
    }


def _describe_target_languages(current_run: RunHistoryEntry) -> list[dict[str, Any]]:
    """Return the drift result of each target language that has several pairs."""
    drifts = (drift for drift in current_run.drifts if drift.group == drift.group.target_language_group)
    return [
        {
            "language": drift.group.pair[2:],
            "name": str(drift.group),
            "state": drift.state,
            "message": drift.message,
            "alert": drift.has_alert,
        }
        for drift in drifts
    ]


def _describe_posts(rows: pa.Table, current_run: RunHistoryEntry) -> list[dict[str, Any]]:
    groups, group_indices = group_rows(rows["qe_pair"], rows)
    posts = []
    for row, group_index in zip(rows.to_pylist(), group_indices, strict=True):
        # Use the same overflow group as the summary.
        keys = groups[group_index], Group(groups[group_index].pair, OTHER)
        group = next((key for key in keys if key in current_run.summary.groups), Group(OTHER, OTHER))
        findings = sorted(row["qe_findings"] or [], key=lambda item: -SEVERITIES.index(item["severity"]))
        descriptions = Counter((item["code"], item["severity"], item["message"] or "") for item in findings)
        posts.append({
            **group._asdict(),
            "name": str(group),
            "id": format_value(row["id"])[:MAX_ID_CHARS],
            "url": get_web_url(row["url"]),
            "score": row["qe_score"],
            "verdict": row["qe_verdict"],
            "flags": row["qe_flags"],
            "findings": [[*description, count] for description, count in descriptions.items()][:MAX_FINDINGS],
            "more": max(len(descriptions) - MAX_FINDINGS, 0),
            "sides": [_highlight_side(row[side], side, findings) for side in SIDES],
        })  # fmt: skip
    return posts


def _highlight_side(text: str | bytes | None, side: str, findings: list[dict[str, Any]]) -> list | None:
    faults = [finding for finding in findings if finding["severity"] != "note"]
    spans = [(fault["start"], fault["end"]) for fault in faults if fault["side"] == side]
    return None if text is None else split_highlights(format_value(text), spans)
