"""The estimator of a damage head: gross errors such as omissions, additions and unrelated sentences."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from qe_core.base.schema import Finding, SideName
from qe_core.data.segments import Segments
from qe_core.estimators import EstimatorContext, FeatureExtractor, Prediction
from qe_core.estimators.heads import DamageHead, compute_damage_odds, pool_row_odds, select_flagged_segments
from qe_core.resources.lexical.word_alignment import REQUIRED_RESOURCES, find_unaligned_spans
from qe_core.resources.store import PairResources

_MESSAGES = {
    "unrelated": "This seems unrelated to the source: few of its words translate the source's.",
    "omission": "The translation seems to leave this out.",
    "addition": "Nothing in the source seems to account for this.",
    "untranslated": "This seems to be left untranslated.",
    "repetition": "This repeats itself where the source does not.",
    "low_quality": "This does not read like a sound translation: its words seem out of order.",
}
_UNALIGNED_SIDES: dict[str, SideName] = {"omission": "source", "addition": "target"}


@dataclass(frozen=True)
class DamageEstimator:
    head: DamageHead
    extract_features: FeatureExtractor
    resources: PairResources

    @property
    def output_fields(self) -> dict[str, pa.DataType]:
        return {}

    def predict(self, segments: Segments, context: EstimatorContext) -> Prediction:
        head, rows, threshold = self.head, segments.row_indices, context.policy.review_below
        probabilities = head.predictor.predict(self.extract_features(segments, head.predictor.features))
        # Only the check can tell a correct copy, such as a quoted error message, from untranslated text.
        copied_rows = [finding.row for finding in context.check_findings if finding.code == "untranslated"]
        is_translated, class_index = ~np.isin(rows, copied_rows), 1 + head.kinds.index("untranslated")
        probabilities[is_translated, 0] += probabilities[is_translated, class_index]
        probabilities[is_translated, class_index] = 0

        odds = compute_damage_odds(probabilities)
        scores = head.compute_scores(pool_row_odds(odds, segments.offsets))
        segment_scores = head.compute_scores(odds)
        flagged = select_flagged_segments(segments, odds, scores, segment_scores, threshold)
        codes = [head.kinds[index] for index in probabilities[flagged, 1:].argmax(axis=1)]
        return Prediction(scores, segment_scores, self._make_findings(segments, flagged.tolist(), codes))

    def _make_findings(self, segments: Segments, indices: list[int], codes: list[str]) -> list[Finding]:
        findings, resources = [], self.resources
        has_lexicons = all(resources.store.contains(spec, resources.pair) for spec in REQUIRED_RESOURCES)
        for index, code in zip(indices, codes, strict=True):
            side = _UNALIGNED_SIDES.get(code, "target")
            tokens = segments.get_side(side)
            start, stop = tokens.offsets[index : index + 2]
            if code in _UNALIGNED_SIDES and has_lexicons:
                spans = find_unaligned_spans(segments, resources, side)
                start, stop = spans.start[index], spans.stop[index]
            span = tokens.get_span(index, start, stop - 1) if start < stop else (0, 0)
            findings.append(Finding(int(segments.row_indices[index]), code, side, *span, _MESSAGES[code]))
        return findings
