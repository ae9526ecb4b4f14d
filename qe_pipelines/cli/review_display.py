"""The terminal output of `qe review import`."""

from collections.abc import Sequence

from qe_core.config.policy import PairPolicy
from qe_pipelines.cli.terminal import format_count
from qe_pipelines.review import thresholds
from qe_pipelines.review.annotations import ReviewRound
from qe_pipelines.review.estimates import Estimate, Estimates
from qe_pipelines.review.training import TrainingSetSummary
from qe_pipelines.storage.locations import Location


def print_estimates(rounds: Sequence[ReviewRound], estimates: Estimates) -> None:
    def print_estimate(title: str, estimate: Estimate | None, format_spec: str, description: str) -> None:
        text = estimate and "{} ({} to {})".format(*(format(value, format_spec) for value in estimate))
        print(f"  {title:<10} {text or 'not known':<24} {description}")

    annotations = [annotation for review_round in rounds for annotation in review_round.annotations]
    post_count = sum(len(review_round.sample.posts) for review_round in rounds)
    bad_count = sum(not annotation.is_good for annotation in annotations)
    print(f"{len(annotations):,} of {post_count:,} posts have an answer, and {bad_count:,} of those are bad.")
    if disputed_count := sum(len(review_round.disputed_posts) for review_round in rounds):
        print(f"Left out: {disputed_count:,} that one sheet calls good and another bad.")
    print("\nOver all scored posts, with 95% intervals:")
    print_estimate("precision", estimates.precision, ".0%", "of flagged posts are bad")
    print_estimate("recall", estimates.recall, ".0%", "of bad posts were flagged")
    print_estimate("missed", estimates.missed, ",.0f", "bad posts passed")
    if not (estimates.precision and estimates.missed):
        print("The figures need answers to the random sample, which is at the end of the sheet.")


def print_proposals(proposals: Sequence[thresholds.Proposal], *, by_precision: bool) -> None:
    minimum = thresholds.MIN_ANNOTATIONS
    print()
    if not proposals:
        print(f"A threshold needs answers to {minimum} flagged posts and to the random sample.")
    for proposal in proposals:
        precision = "" if proposal.precision is None else f", about {proposal.precision:.0%} of them bad"
        effect = f"{proposal.review_below} flags about {proposal.post_count:,} a night{precision}."
        prefix = "" if proposal.is_met else "no threshold meets the goal. At best, "
        print(f"{proposal.pair or 'All pairs'}: {prefix}{effect}")
    if not all(proposal.is_met for proposal in proposals):
        if by_precision:
            print(f"Thresholds that flag fewer than {minimum} answered posts are not evaluated.")
        print("Checks flag posts at any threshold. To disable one, lower its severity in the policy.")
    if feasible := [proposal for proposal in proposals if proposal.is_met]:
        print(f"\nFor the policy file:\n{thresholds.format_policy(feasible, PairPolicy().fail_below)}")


def print_training_set(summary: TrainingSetSummary, directory: Location) -> None:
    train, held_out = (
        f"{directory.child(name)} holds {format_count(count, 'post')}"
        for name, count in summary.row_counts.items()
    )
    print(
        f"\n{train}, for qe train --labelled with --label good\n{held_out} of other threads, for qe compare"
    )
    if summary.model_labelled_count:
        print(f"Of these, {summary.model_labelled_count:,} are model-labelled, by the judge")
    if summary.excluded_count:
        print(f"Left out {format_count(summary.excluded_count, 'post')} for repeating a held-out source")
