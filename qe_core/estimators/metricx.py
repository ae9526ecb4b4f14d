"""MetricX-24 as an estimator. A row is as bad as its worst segment."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from qe_core.arrays import ragged
from qe_core.base.schema import Finding
from qe_core.data.segments import Segments
from qe_core.estimators import EstimatorContext, Prediction
from qe_core.estimators.heads import THRESHOLD_SCORE
from qe_core.resources.neural.metricx import MAX_ERROR_SCORE, MetricX
from qe_core.text.characters import FILLER

METRICX_COLUMN = "qe_metricx"
MAJOR_ERROR_SCORE = 5.0  # the MQM weight of one major error, which maps to the review threshold


@dataclass(frozen=True)
class MetricXEstimator:
    metricx: MetricX
    message_prefix: str = ""

    @property
    def output_fields(self) -> dict[str, pa.DataType]:
        return {METRICX_COLUMN: pa.float64()}

    def predict(self, segments: Segments, context: EstimatorContext) -> Prediction:
        target = segments.target
        texts = (
            [text.replace(FILLER, "") for text in side.get_group_texts()]
            for side in (segments.source, target)
        )
        errors = self.metricx.predict(*texts)
        scores = np.interp(errors, (0, MAJOR_ERROR_SCORE, MAX_ERROR_SCORE), (1, THRESHOLD_SCORE, 0))
        findings = []
        for index in np.flatnonzero(scores < context.policy.review_below).tolist():
            start, stop = target.offsets[index : index + 2]
            span = target.get_span(index, start, stop - 1) if start < stop else (0, 0)
            message = (
                f"{self.message_prefix}MetricX-24 gives {errors[index]:.1f} error points; a major error is 5."
            )
            findings.append(
                Finding(int(segments.row_indices[index]), "low_quality", "target", *span, message)
            )
        columns = {METRICX_COLUMN: pa.array(ragged.segment_max(errors, segments.offsets))}
        return Prediction(ragged.segment_min(scores, segments.offsets), scores, findings, columns)
