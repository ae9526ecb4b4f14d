"""Values of the policy's `review_below` that meet a budget or a precision."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qe_pipelines.review.annotations import ReviewRound
from qe_pipelines.review.sampling import CLEAR_PASS_SCORE, FLAGGED_STRATA
from qe_pipelines.review.score_histogram import THRESHOLD_STEPS

MIN_ANNOTATIONS = 20  # among the posts that a threshold flags


@dataclass(frozen=True)
class Proposal:
    pair: str | None  # None for all pairs
    review_below: float
    post_count: int  # flagged per night
    precision: float | None  # None if too few of those posts are annotated
    is_met: bool  # if not, this is the closest threshold

    def to_dict(self) -> dict[str, object]:
        """Serialize for `qe review import --json`."""
        threshold = {"pair": self.pair, "review_below": self.review_below}
        return threshold | {"posts": self.post_count, "precision": self.precision, "met": self.is_met}


@dataclass(frozen=True)
class _Curve:
    """One entry for each threshold."""

    post_counts: np.ndarray
    precision: np.ndarray
    true_positives: np.ndarray

    def make_proposal(self, step: int, pair: str | None, *, is_met: bool) -> Proposal:
        precision = None if np.isnan(self.precision[step]) else float(self.precision[step])
        return Proposal(pair, step / THRESHOLD_STEPS, round(self.post_counts[step]), precision, is_met)


def propose_for_budget(rounds: Sequence[ReviewRound], budget: int) -> list[Proposal]:
    """Propose one threshold for all pairs: the budget is shared, and a score means the same in each."""
    curve = _compute_curve(rounds, _list_pairs(rounds))
    feasible_steps = np.flatnonzero(curve.post_counts <= budget)
    return [curve.make_proposal(int(feasible_steps.max(initial=0)), None, is_met=bool(len(feasible_steps)))]


def propose_for_precision(rounds: Sequence[ReviewRound], target: float) -> list[Proposal]:
    """Propose the lowest threshold that maximizes recall at precision `target`, overall and per pair."""
    pairs, proposals = _list_pairs(rounds), []
    for pair in [None, *pairs] if len(pairs) > 1 else [None]:
        curve = _compute_curve(rounds, [pair] if pair else pairs)
        if (is_feasible := curve.precision >= target).any():
            proposals.append(
                curve.make_proposal(
                    int(np.where(is_feasible, curve.true_positives, -1).argmax()), pair, is_met=True
                )
            )
        elif not np.isnan(curve.precision).all():
            proposals.append(curve.make_proposal(int(np.nanargmax(curve.precision)), pair, is_met=False))
    return proposals


def format_policy(proposals: Sequence[Proposal], fail_below: float) -> str:
    """Lines for a policy file, in which `fail_below` may not be above `review_below`."""
    lines = []
    for proposal in proposals:
        lines += [f"[pairs.{proposal.pair}]"] if proposal.pair else []
        lines.append(f"review_below = {proposal.review_below}")
        if proposal.review_below < fail_below:
            lines.append(f"fail_below = {proposal.review_below}")
    return "\n".join(lines)


def _list_pairs(rounds: Sequence[ReviewRound]) -> list[str]:
    return sorted({pair for review_round in rounds for pair in review_round.sample.score_histogram.flagged})


def _compute_curve(rounds: Sequence[ReviewRound], pairs: Sequence[str]) -> _Curve:
    posts, annotated, weights, true_positives = np.zeros((4, THRESHOLD_STEPS + 1))
    unknown_from = THRESHOLD_STEPS + 1  # the first threshold that flags a stratum without annotations
    for review_round in rounds:
        histogram = review_round.sample.score_histogram
        posts += sum(
            histogram.count_flagged_by_threshold(pair) for pair in pairs if pair in histogram.flagged
        )
        for stratum, size in review_round.sample.stratum_sizes.items():
            annotations = review_round.get_stratum(stratum)
            if size and not annotations:
                unknown_from = min(unknown_from, _find_first_threshold(review_round, stratum))
            for annotation in annotations:
                pair, step = annotation.post["qe_pair"], annotation.post["step"]
                if pair in pairs:
                    first = histogram.get_effective_step(pair, step, flagged=stratum in FLAGGED_STRATA) + 1
                    annotated[first:] += 1
                    weights[first:] += size / len(annotations)
                    true_positives[first:] += size / len(annotations) * (not annotation.is_good)
    is_known = (annotated >= MIN_ANNOTATIONS) & (np.arange(THRESHOLD_STEPS + 1) < unknown_from)
    precision = np.where(is_known, true_positives / np.maximum(weights, 1), np.nan)
    return _Curve(posts / len(rounds), precision, true_positives)


def _find_first_threshold(review_round: ReviewRound, stratum: str) -> int:
    if stratum in FLAGGED_STRATA:
        return 0
    if stratum == "clear":
        return round(CLEAR_PASS_SCORE * THRESHOLD_STEPS) + 1
    return int(np.sum(list(review_round.sample.score_histogram.passed.values()), axis=0).nonzero()[0][0])
