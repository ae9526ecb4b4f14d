"""The estimator of a risk head: errors of meaning, with their kind and their spans on both sides."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from qe_core.arrays import ragged
from qe_core.base.schema import ERROR_PROBABILITY, Finding, SideName
from qe_core.data.segments import Segments
from qe_core.estimators import EstimatorContext, FeatureExtractor, Prediction
from qe_core.estimators.error_spans import find_error_spans
from qe_core.estimators.heads import RiskHead, compute_damage_odds, pool_row_odds, select_flagged_segments
from qe_core.features.general.cross_encoder import encode_segments
from qe_core.resources import Resources
from qe_core.resources.neural.cross_encoder import CROSS_ENCODER
from qe_core.resources.neural.cross_encoder.outputs import ERROR_KINDS, GROSS_KINDS
from qe_core.resources.neural.cross_encoder.runtime import PairOutput
from qe_core.text.excerpts import format_excerpt

# For each kind, a message for each side on which it has spans.
_MESSAGES: dict[str, dict[SideName, str]] = {
    "mistranslation": {
        "target": "{} may not mean what the source says.",
        "source": "{} may be mistranslated.",
    },
    "omission": {"source": "The translation seems to leave out {}."},
    "addition": {"target": "Nothing in the source seems to account for {}."},
    "unrelated": {"target": "{} seems unrelated to the source."},
    "untranslated": {"target": "{} seems to be left untranslated."},
    "repetition": {"target": "{} repeats itself where the source does not."},
}
_CORRECT_COPY_ODDS = 0.02


@dataclass(frozen=True)
class CrossEncoderEstimator:
    head: RiskHead
    extract_features: FeatureExtractor
    resources: Resources

    @property
    def output_fields(self) -> dict[str, pa.DataType]:
        return {ERROR_PROBABILITY: pa.float64()}

    def predict(self, segments: Segments, context: EstimatorContext) -> Prediction:
        head, rows, threshold = self.head, segments.row_indices, context.policy.review_below
        copied_rows = [finding.row for finding in context.check_findings if finding.code == "untranslated"]
        odds = compute_segment_odds(head, segments, self.extract_features, copied_rows)
        is_translated = ~np.isin(rows, copied_rows)

        row_odds = pool_row_odds(odds, segments.offsets)
        scores, segment_scores = head.compute_scores(row_odds), head.compute_scores(odds)
        flagged = select_flagged_segments(segments, odds, scores, segment_scores, threshold)
        outputs = encode_segments(segments, self.resources[CROSS_ENCODER])
        findings: list[Finding] = []
        features = self.extract_features(segments, head.predictor.features)[flagged]
        error_classes = head.predictor.predict(features)[:, 1:].argmax(axis=1)
        for index, error_class in zip(flagged.tolist(), error_classes.tolist(), strict=True):
            network_kind = ERROR_KINDS[outputs[index].kind_logits.argmax()]
            kind = (network_kind, *GROSS_KINDS)[error_class]
            code = "mistranslation" if kind == "untranslated" and is_translated[index] else kind
            findings += self._make_findings(segments, index, outputs[index], kind, code)
        probabilities = head.compute_error_probabilities(row_odds, count_source_characters(segments))
        return Prediction(scores, segment_scores, findings, {ERROR_PROBABILITY: pa.array(probabilities)})

    def _make_findings(
        self, segments: Segments, index: int, output: PairOutput, kind: str, code: str
    ) -> Iterator[Finding]:
        row, span_threshold = int(segments.row_indices[index]), self.head.span_threshold
        for side, message in _MESSAGES[kind].items():
            tokens, scores = segments.get_side(side), output.source if side == "source" else output.target
            spans = find_error_spans(
                tokens, index, scores, -np.inf if kind == "unrelated" else span_threshold
            )
            for start, end, text in spans:
                yield Finding(row, code, side, start, end, message.format(format_excerpt(text)))


def compute_segment_odds(
    head: RiskHead, segments: Segments, extract_features: FeatureExtractor, untranslated_rows: Sequence[int]
) -> np.ndarray:
    """Return each segment's odds of an error. `untranslated_rows` are those that the check flagged."""
    odds = compute_damage_odds(head.predictor.predict(extract_features(segments, head.predictor.features)))
    if head.adapter:
        odds *= head.adapter.compute_odds_ratios(segments, extract_features)[segments.row_indices]
    # Only the check can tell a correct copy, such as a quoted error message, from untranslated text.
    odds[~np.isin(segments.row_indices, untranslated_rows) & find_copied_segments(segments)] = (
        _CORRECT_COPY_ODDS
    )
    return odds


def find_copied_segments(segments: Segments) -> np.ndarray:
    """Mark the segments whose two sides have the same tokens, whatever their case."""
    source, target = segments.source.join_tokens(), segments.target.join_tokens()
    return np.array([first == second for first, second in zip(source, target, strict=True)], bool)


def count_source_characters(segments: Segments) -> np.ndarray:
    """Return the number of characters in the source tokens of each row."""
    return ragged.segment_sum(segments.source.sum(segments.source.char_lengths), segments.offsets)
