"""Stratified estimates of precision and recall over all scored posts, from the annotated sample."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qe_pipelines.review.annotations import ReviewRound
from qe_pipelines.review.sampling import FLAGGED_STRATA, PASSED_STRATA

_DRAW_COUNT = 4000


class Estimate(NamedTuple):
    value: float
    low: float  # of the 95% interval
    high: float


@dataclass(frozen=True)
class Estimates:
    """A field is None if a stratum that it depends on has no annotation."""

    precision: Estimate | None  # the share of flagged posts that are bad
    recall: Estimate | None  # the share of bad posts that were flagged
    missed: Estimate | None  # the number of bad posts that passed

    def to_dict(self) -> dict[str, object]:
        """Serialize for `qe review import --json`."""
        estimates = {"precision": self.precision, "recall": self.recall, "missed": self.missed}
        return {
            name: estimate and {"value": estimate.value, "low": estimate.low, "high": estimate.high}
            for name, estimate in estimates.items()
        }


def estimate_metrics(rounds: Sequence[ReviewRound]) -> Estimates:
    rng = np.random.default_rng(0)
    caught, missed = (_estimate_bad_counts(rounds, strata, rng) for strata in (FLAGGED_STRATA, PASSED_STRATA))
    flagged_count = sum(
        review_round.sample.stratum_sizes[stratum] for review_round in rounds for stratum in FLAGGED_STRATA
    )
    with np.errstate(invalid="ignore"):
        return Estimates(
            *map(_summarize_samples, (caught / flagged_count, caught / (caught + missed), missed))
        )


def _estimate_bad_counts(
    rounds: Sequence[ReviewRound], strata: Sequence[str], rng: np.random.Generator
) -> np.ndarray:
    """Return the point estimate of the bad posts in `strata`, followed by posterior samples.

    One Jeffreys prior is divided among the rounds: one each would bias many small rounds upwards.
    """
    totals, prior = np.zeros(1 + _DRAW_COUNT), 0.5 / len(rounds)
    for review_round in rounds:
        for stratum in filter(review_round.sample.stratum_sizes.get, strata):
            size, annotations = review_round.sample.stratum_sizes[stratum], review_round.get_stratum(stratum)
            if not annotations:
                return totals * np.nan
            bad_count = sum(not annotation.is_good for annotation in annotations)
            rates = rng.beta(bad_count + prior, len(annotations) - bad_count + prior, _DRAW_COUNT)
            totals += [
                size * bad_count / len(annotations),
                *(bad_count + rng.binomial(size - len(annotations), rates)),
            ]
    return totals


def _summarize_samples(values: np.ndarray) -> Estimate | None:
    if np.isnan(values[0]):
        return None
    low, high = np.nanquantile(values[1:], [0.025, 0.975])
    return Estimate(*map(float, (values[0], min(low, values[0]), max(high, values[0]))))
