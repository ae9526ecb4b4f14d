"""A linear correction of a risk head's log-odds, fitted to one forum's labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qe_core.data.segments import Segments
from qe_core.estimators import FeatureExtractor
from qe_core.predictors.predictor import Predictor

ROW_INPUTS = ("row.log_tokens", "row.log_segments")


@dataclass(frozen=True)
class Adapter:
    predictor: Predictor  # reads `ROW_INPUTS`, then the mean of each of its features over a row's segments

    def compute_odds_ratios(self, segments: Segments, extract_features: FeatureExtractor) -> np.ndarray:
        """Return, for each row, the factor by which the odds of its segments are multiplied."""
        inputs = compute_adapter_inputs(segments, extract_features, self.predictor.features)
        return np.exp(self.predictor.predict(inputs))


def compute_adapter_inputs(
    segments: Segments, extract_features: FeatureExtractor, feature_names: Sequence[str]
) -> np.ndarray:
    """Return shape (rows, `ROW_INPUTS` and `feature_names`)."""
    token_counts = np.diff(segments.source.offsets[segments.offsets])
    features = segments.pool(extract_features(segments, feature_names))
    return np.column_stack([np.log1p(token_counts), np.log(np.diff(segments.offsets)), features])
