"""What the cross-encoder predicts for a segment."""

from collections.abc import Iterable

import numpy as np

from qe_core.base.memoization import cached_on
from qe_core.base.schema import SIDES
from qe_core.data.segments import Segments
from qe_core.features import FeatureGroup
from qe_core.resources import Resources
from qe_core.resources.neural.cross_encoder import CROSS_ENCODER
from qe_core.resources.neural.cross_encoder.outputs import (
    GROSS_KINDS,
    SENTENCE_OUTPUTS,
    SENTENCE_VECTOR_WIDTH,
)
from qe_core.resources.neural.cross_encoder.runtime import CrossEncoder, PairOutput
from qe_core.text.characters import FILLER

_NAMES = (
    *SENTENCE_OUTPUTS,
    *(f"{side}_{name}" for side in SIDES for name in ("peak", "mean")),
    "log_length",
    "log_ratio",
    *GROSS_KINDS[1:],
)
OUTPUT_FEATURES = tuple(f"cross_encoder.{name}" for name in _NAMES)
VECTOR_FEATURES = tuple(f"cross_encoder.vector_{index}" for index in range(SENTENCE_VECTOR_WIDTH))
# Masked code or a masked quotation becomes one word. Only FILLER changes the offsets.
_UNMASKING = str.maketrans({FILLER: None, "\ufffc": "X", "\u2029": " "})
_MIN_TOKEN_LOGIT = -8.0  # also that of an empty side


def make_feature_groups(*, vector: bool = False) -> list[FeatureGroup]:
    """`vector` adds the hidden layer from which the network computes its sentence outputs."""
    groups = [FeatureGroup("cross_encoder", OUTPUT_FEATURES, _compute_outputs, (CROSS_ENCODER,))]
    if vector:
        groups.append(FeatureGroup("cross_encoder_vector", VECTOR_FEATURES, _get_vectors, (CROSS_ENCODER,)))
    return groups


@cached_on("segments")
def encode_segments(segments: Segments, encoder: CrossEncoder) -> list[PairOutput]:
    """Return each segment's output. Its offsets count the characters of the segment other than FILLER."""
    sources, targets = (
        [text.translate(_UNMASKING) for text in segments.get_side(side).get_group_texts()] for side in SIDES
    )
    return encoder.encode_pairs(list(zip(sources, targets, strict=True)))


def _compute_outputs(segments: Segments, resources: Resources) -> Iterable[np.ndarray]:
    rows = [
        (
            *output.sentence,
            *_summarize_tokens(output.source.logits),
            *_summarize_tokens(output.target.logits),
            np.log1p(len(output.source.logits)),
            np.log1p(len(output.target.logits)) - np.log1p(len(output.source.logits)),
            *output.kind_logits[1 : len(GROSS_KINDS)] - output.kind_logits[0],
        )
        for output in encode_segments(segments, resources[CROSS_ENCODER])
    ]
    return np.array(rows, np.float64).reshape(-1, len(OUTPUT_FEATURES)).T


def _summarize_tokens(logits: np.ndarray) -> tuple[float, float]:
    """Return the highest logit, and the logarithm of the mean probability."""
    if not len(logits):
        return _MIN_TOKEN_LOGIT, _MIN_TOKEN_LOGIT
    logits = np.maximum(logits, _MIN_TOKEN_LOGIT)
    return logits.max(), np.log(np.mean(1 / (1 + np.exp(-logits))))


def _get_vectors(segments: Segments, resources: Resources) -> Iterable[np.ndarray]:
    vectors = [output.vector for output in encode_segments(segments, resources[CROSS_ENCODER])]
    return np.array(vectors, np.float64).reshape(-1, SENTENCE_VECTOR_WIDTH).T
