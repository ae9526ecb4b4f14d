"""A model's predictions for labelled rows, computed as `qe score` does."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from qe_core.base.errors import QEError
from qe_core.base.labels import LabelSpec, infer_label_spec
from qe_core.evaluation.label_parsing import parse_label_values, select_valid_rows
from qe_core.evaluation.metrics import get_metric_names
from qe_core.scoring.scorer import Scorer


class Predictions(NamedTuple):
    """Arrays have one entry for each row of `table`, NaN where there is no label or no prediction."""

    label: LabelSpec
    table: pa.Table  # scored
    y_true: np.ndarray
    y_pred: np.ndarray
    metric_names: list[str]

    @property
    def complete_indices(self) -> np.ndarray:
        return np.flatnonzero(~np.isnan(self.y_true + self.y_pred))


def predict_label(scorer: Scorer, table: pa.Table, name: str | None) -> Predictions:
    """A label that the model was not trained on is ranked by `qe_score`, so only correlations apply."""
    trained_labels = {label.name: label for model in reversed(scorer.models) for label in model.labels}
    if name is None and not trained_labels:
        raise QEError(
            "The model has no label of its own. Name the column to compare qe_score with: --label COLUMN"
        )
    name = name or next(label.name for model in scorer.models for label in model.labels)
    table = scorer.score(select_valid_rows(table))
    y_true = parse_label_values(table, name)
    if label := trained_labels.get(name):
        return Predictions(label, table, y_true, table[f"qe_{name}"].to_numpy(), get_metric_names(label))
    label = infer_label_spec(name, y_true[~np.isnan(y_true)], {"task": "regression"})
    return Predictions(
        label, table, y_true, label.sign * table["qe_score"].to_numpy(), ["pearson", "spearman"]
    )
