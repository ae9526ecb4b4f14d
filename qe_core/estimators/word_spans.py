"""Locates errors with the word-level model, in rows that another estimator flagged without a location."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from qe_core.arrays import ragged
from qe_core.base.schema import Finding
from qe_core.data.segments import Segments
from qe_core.estimators import EstimatorContext, Prediction
from qe_core.resources.store import PairResources
from qe_core.resources.supervised.word_model import WORD_MODEL
from qe_core.text import characters, scanner
from qe_core.text.excerpts import format_excerpt

MAX_WORD_SPANS = 3  # for each row
_UNLOCATED_CODES = ("low_quality", "unrelated")


@dataclass(frozen=True)
class WordSpanEstimator:
    resources: PairResources

    @property
    def output_fields(self) -> dict[str, pa.DataType]:
        return {}

    def predict(self, segments: Segments, context: EstimatorContext) -> Prediction:
        """Add a finding for each of a row's riskiest spans, under the code that flagged the row."""
        prediction = Prediction(np.ones(len(context.posts)))
        codes = {row: code for row, code, *_ in context.previous.findings if code in _UNLOCATED_CODES}
        if not codes or not self.resources.store.contains(WORD_MODEL, self.resources.pair):
            return prediction
        rows, model = sorted(codes), self.resources[WORD_MODEL]
        subset = segments.take(np.array(rows))
        target, risks = subset.target, model.predict_error_probabilities(subset, self.resources)
        is_error = (risks > model.threshold) & (target.kinds != scanner.PUNCTUATION)
        groups = target.group_indices
        # Adjacent errors in one segment form one span.
        is_joined = is_error[1:] & is_error[:-1] & (groups[1:] == groups[:-1])
        firsts = np.flatnonzero(is_error & ~np.insert(is_joined, 0, False))
        lasts = np.flatnonzero(is_error & ~np.append(is_joined, False))
        span_rows = subset.row_indices[groups[firsts]]
        span_risks = ragged.segment_max(risks * is_error, np.append(firsts, len(risks)))
        ranks = np.arange(len(firsts)) - np.searchsorted(span_rows, span_rows)
        for index in np.sort(np.lexsort((-span_risks, span_rows))[ranks < MAX_WORD_SPANS]):
            row, first, last = rows[span_rows[index]], firsts[index], lasts[index]
            text = characters.to_string(target.chars[target.starts[first] : target.ends[last]])
            span = target.get_span(groups[first], first, last)
            message = f"{format_excerpt(text)} may be wrong."
            prediction.findings.append(Finding(row, codes[row], "target", *span, message))
        return prediction
