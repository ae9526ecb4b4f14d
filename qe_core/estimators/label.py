"""The estimator of a label's heads, such as those of HTER or of a reviewer's rating."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qe_core.base.labels import LabelSpec
from qe_core.base.schema import Finding
from qe_core.base.text_columns import cast_to_text
from qe_core.data.segments import Segments
from qe_core.estimators import EstimatorContext, FeatureExtractor, Prediction
from qe_core.estimators.heads import LabelHead


def get_label_fields(label: LabelSpec) -> dict[str, pa.DataType]:
    name = f"qe_{label.name}"
    if label.classes:
        classes = pa.struct({f"{value:g}": pa.float64() for value in label.classes})
        return {name: pa.float64(), f"{name}_probabilities": classes}
    return dict.fromkeys((name, f"{name}_low", f"{name}_high"), pa.float64())


@dataclass(frozen=True)
class LabelEstimator:
    heads: Sequence[LabelHead]  # of one label: the head for any system, then those for named systems
    extract_features: FeatureExtractor
    is_primary: bool  # only the primary label affects `qe_score`

    @property
    def output_fields(self) -> dict[str, pa.DataType]:
        return get_label_fields(self.heads[0].label)

    def predict(self, segments: Segments, context: EstimatorContext) -> Prediction:
        label, table, fields = self.heads[0].label, segments.table, self.output_fields
        head_indices, sentence_counts = np.zeros(len(table), np.int64), np.diff(segments.offsets)
        if len(self.heads) > 1 and "system" in table.column_names:
            systems = pa.array([head.system for head in self.heads], pa.large_string())
            head_indices = pc.index_in(cast_to_text(table["system"]), systems).fill_null(0).to_numpy()

        values, expected, scores = np.empty((3, len(table)))
        details = np.empty((len(label.classes) or 2, len(table)))  # class probabilities, or interval bounds
        for index in np.unique(head_indices):
            head, rows = self.heads[index], np.flatnonzero(head_indices == index)
            output = head.calibrate(self._run_head(head, segments, rows), sentence_counts[rows])
            values[rows], expected[rows], probabilities = output
            scores[rows] = head.compute_scores(output.expected)
            details[:, rows] = (
                head.compute_intervals(values[rows]) if probabilities is None else probabilities.T
            )

        arrays = [pa.array(detail) for detail in details]
        if label.classes:
            arrays = [pa.StructArray.from_arrays(arrays, fields=fields[f"qe_{label.name}_probabilities"])]
        columns = dict(zip(fields, [pa.array(values), *arrays], strict=True))
        if not self.is_primary:
            return Prediction(np.ones(len(table)), columns=columns)
        flagged = np.flatnonzero((scores < context.policy.review_below) & (scores < context.previous.scores))
        lengths = pc.utf8_length(context.posts.target.text).to_pylist()
        message = f"The model expects a poor {label.name}:"
        findings = [
            Finding(row, "low_quality", "target", 0, lengths[row], f"{message} {expected[row]:.3g}.")
            for row in flagged.tolist()
        ]
        return Prediction(scores, scores[segments.row_indices], findings, columns)

    def _run_head(self, head: LabelHead, segments: Segments, rows: np.ndarray) -> np.ndarray:
        """Return the raw predictions of `rows`. A cascade runs `head.predictor` on uncertain rows only."""
        predictor = head.cascade.predictor if head.cascade else head.predictor
        predictions = predictor.predict(
            segments.pool(self.extract_features(segments, predictor.features))[rows]
        )
        if head.cascade:
            sentence_counts = np.diff(segments.offsets)[rows]
            is_uncertain = head.cascade.select_uncertain_rows(head.label, predictions, sentence_counts)
            if is_uncertain.any():
                subset = segments.take(rows[is_uncertain])
                features = subset.pool(self.extract_features(subset, head.predictor.features))
                predictions[is_uncertain] = head.predictor.predict(features)
        return predictions
