"""Estimators measure the quality of aligned segments. Only the policy turns their output into a verdict."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
import pyarrow as pa

from qe_core.base.schema import Finding
from qe_core.config.policy import PairPolicy
from qe_core.data.posts import Posts
from qe_core.data.segments import Segments

# From segments and feature names to a matrix of shape (segments, names).
type FeatureExtractor = Callable[[Segments, Sequence[str]], np.ndarray]


@dataclass(frozen=True)
class Prediction:
    """An estimator's output for a batch of rows.

    Attributes:
        scores: For each row, 0 to 1 on the scale of `qe_score`. 1 leaves the row to the other estimators.
        segment_scores: The same for each segment, or None if the estimator does not score segments.
        findings: The errors, with their spans.
        columns: The values of the estimator's `output_fields`, one for each row.
    """

    scores: np.ndarray
    segment_scores: np.ndarray | None = None
    findings: list[Finding] = field(default_factory=list)
    columns: dict[str, pa.Array] = field(default_factory=dict)

    def merge(self, other: Prediction) -> Prediction:
        """Return the lower score of each row, the first segment scores, and all findings and columns."""
        return Prediction(
            np.minimum(self.scores, other.scores),
            other.segment_scores if self.segment_scores is None else self.segment_scores,
            self.findings + other.findings,
            self.columns | other.columns,
        )


@dataclass(frozen=True)
class EstimatorContext:
    """What is known of a batch when an estimator runs."""

    posts: Posts
    policy: PairPolicy
    check_findings: Sequence[Finding]
    previous: Prediction  # the merged output of the estimators that ran before


class Estimator(Protocol):
    @property
    def output_fields(self) -> Mapping[str, pa.DataType]:
        """The names and types of the result columns that it adds."""

    def predict(self, segments: Segments, context: EstimatorContext) -> Prediction:
        """Score the rows of `context.posts`, which `segments` divides. Rows must not affect each other."""


def run_estimators(
    estimators: Iterable[Estimator],
    segments: Segments,
    posts: Posts,
    policy: PairPolicy,
    check_findings: Sequence[Finding],
) -> Prediction:
    """Run `estimators` in order, and merge their predictions."""
    context = EstimatorContext(posts, policy, check_findings, Prediction(np.ones(len(posts))))
    for estimator in estimators:
        context = replace(context, previous=context.previous.merge(estimator.predict(segments, context)))
    return context.previous
