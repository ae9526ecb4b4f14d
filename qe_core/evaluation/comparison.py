"""Compares two models, or two MT systems, on the same rows."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qe_core.base.errors import QEError, format_suggestion
from qe_core.base.labels import infer_label_spec
from qe_core.base.text_columns import cast_to_text
from qe_core.data.pseudo_references import compute_source_keys
from qe_core.evaluation.folds import assign_cv_groups
from qe_core.evaluation.label_parsing import parse_label_values, select_valid_rows
from qe_core.evaluation.metrics import LOWER_IS_BETTER
from qe_core.evaluation.predictions import predict_label
from qe_core.evaluation.significance import (
    MIN_BOOTSTRAP_GROUPS,
    Difference,
    compare_means,
    compare_predictions,
)
from qe_core.scoring.scorer import Scorer

# Below this difference in mean `qe_score`, people agree with under 90% of the significant verdicts: a model
# prefers some styles of translation, which more rows do not average out. See docs/accuracy.md.
MIN_SCORE_DIFFERENCE = 0.1


class ComparisonResult(NamedTuple):
    label: str
    row_count: int
    results: dict[str, Difference]  # by metric; the first one decides
    lower_is_better: bool  # for the first metric
    min_difference: float = 0.0  # in the first metric, for there to be a winner

    def get_winner(self) -> int | None:
        """Return 0 for the first, 1 for the second, or None for a small or insignificant difference."""
        primary = next(iter(self.results.values()))
        return (
            primary.get_winner(self.lower_is_better)
            if abs(primary.difference) >= self.min_difference
            else None
        )


def compare_models(table: pa.Table, scorers: Sequence[Scorer], label: str | None) -> ComparisonResult:
    trained_names = (label.name for scorer in scorers for model in scorer.models for label in model.labels)
    name = label or next(trained_names, None)
    first, second = (predict_label(scorer, table, name) for scorer in scorers)
    indices = np.intersect1d(first.complete_indices, second.complete_indices)
    groups = _assign_bootstrap_groups(
        first.table.take(indices), f"a {name!r} label and a score from both models"
    )
    if first.metric_names == second.metric_names:
        metric_names, y_preds = first.metric_names, [first.y_pred, second.y_pred]
    else:
        # They predict on different scales, but both rank the rows.
        reference = first if f"qe_{name}" in first.table.column_names else second
        metric_names = ["spearman", "pearson"]
        y_preds = [
            reference.label.sign * predictions.table["qe_score"].to_numpy() for predictions in (first, second)
        ]
    results = {
        metric: compare_predictions(
            metric, first.y_true[indices], y_preds[0][indices], y_preds[1][indices], groups
        )
        for metric in metric_names
    }
    return ComparisonResult(first.label.name, len(indices), results, metric_names[0] in LOWER_IS_BETTER)


def compare_systems(
    table: pa.Table, systems: Sequence[str], label: str | None, load_scorer: Callable[[], Scorer]
) -> ComparisonResult:
    """Compare `systems` by `label`, or without one by `qe_score`. Only then is `load_scorer` called."""
    if "system" not in table.column_names:
        raise QEError("The input has no column 'system'. Name the one to use: --column system=YOURS")
    system_names = pc.unique(cast_to_text(table["system"]).drop_null()).to_pylist()
    for system in systems:
        if system not in system_names:
            raise QEError(
                f"No row has the system {system!r}. {format_suggestion(system, system_names[:100])}"
            )
    table = select_valid_rows(table)
    table = table.filter(pc.is_in(cast_to_text(table["system"]), pa.array(systems)))
    if label:
        name, values = label, parse_label_values(table, label)
        lower_is_better = infer_label_spec(name, values[~np.isnan(values)], {}).better == "lower"
    else:
        name, lower_is_better = "qe_score", False
        values = load_scorer().score(table)[name].to_numpy()

    # A source that a system translated several times counts once, at its mean.
    _, first_indices, sources = np.unique(compute_source_keys(table), return_index=True, return_inverse=True)
    system_of_row = cast_to_text(table["system"]).to_numpy(zero_copy_only=False)
    masks = [(system_of_row == system) & ~np.isnan(values) for system in systems]
    counts = np.array([np.bincount(sources[mask], minlength=len(first_indices)) for mask in masks])
    totals = np.array([np.bincount(sources[mask], values[mask], len(first_indices)) for mask in masks])
    shared = counts.all(axis=0)
    groups = _assign_bootstrap_groups(
        table.take(first_indices[shared]), f"a value of {name} for both systems"
    )
    first, second = totals[:, shared] / counts[:, shared]
    results = {f"mean {name}": compare_means(first, second, groups)}
    min_difference = 0.0 if label else MIN_SCORE_DIFFERENCE
    return ComparisonResult(name, int(counts[:, shared].sum()), results, lower_is_better, min_difference)


def _assign_bootstrap_groups(table: pa.Table, requirement: str) -> np.ndarray:
    """Group by thread or document if that gives enough groups to resample, or else by source."""
    sources = np.unique(compute_source_keys(table), return_inverse=True)[1]
    if (count := sources.max(initial=-1) + 1) < MIN_BOOTSTRAP_GROUPS:
        raise QEError(
            f"Only {count} different sources have {requirement}, and a test needs {MIN_BOOTSTRAP_GROUPS}. "
            "Give more rows, or check --label and --pair."
        )
    groups = assign_cv_groups(table)
    return groups if len(np.unique(groups)) >= MIN_BOOTSTRAP_GROUPS else sources
