"""`qe review export` and `qe review import`."""

import argparse
import json
import shlex
from collections import Counter

from qe_core.base.errors import QEError
from qe_pipelines.cli.commands.options import parse_positive_int
from qe_pipelines.cli.review_display import print_estimates, print_proposals, print_training_set
from qe_pipelines.cli.terminal import format_count
from qe_pipelines.outputs.scored_dataset import find_scored_datasets
from qe_pipelines.review import thresholds
from qe_pipelines.review.annotations import read_rounds
from qe_pipelines.review.estimates import Estimates, estimate_metrics
from qe_pipelines.review.judged_rows import read_judged_rows
from qe_pipelines.review.sample_manifest import get_manifest_location
from qe_pipelines.review.sampling import sample_posts
from qe_pipelines.review.sheet import write_sheet
from qe_pipelines.review.training import update_training_set
from qe_pipelines.runtime.process import EXIT_SUCCESS
from qe_pipelines.storage.locations import Location

MAX_POST_COUNT = 100_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    subcommands = parser.add_subparsers(required=True)

    export = subcommands.add_parser("export", help="write the worst posts and a random sample as a sheet")
    export.set_defaults(run_subcommand=_run_export)
    add = export.add_argument
    add("directory", metavar="DIR", help="an output of qe score; of several nights, the last")
    add("--output", required=True, metavar="FILE", help="the .csv or .xlsx file to write")
    add("--top", type=_parse_count, default=100, metavar="N", help="worst posts (%(default)s)")
    add("--sample", type=_parse_count, default=90, metavar="N", help="random posts (%(default)s)")
    add("--weight", metavar="COLUMN", help="prioritize posts by this number, such as views")
    add("--delimiter", choices=[",", ";"], default=",", metavar="CHAR", help="; where decimals are like 1,5")
    add("--seed", type=_parse_count, default=0, metavar="N", help="for another random sample")

    importer = subcommands.add_parser("import", help="read filled-in sheets: metrics, thresholds, labels")
    importer.set_defaults(run_subcommand=_run_import)
    importer.add_argument("sheets", nargs="*", metavar="FILE", help="filled-in sheets, next to their keys")
    importer.add_argument(
        "--judged", action="append", default=[], metavar="DIR", help="add a judge's answers to --output"
    )
    importer.add_argument("--output", metavar="DIR", help="add the labels to the training files here")
    importer.add_argument("--json", action="store_true", help="print the metrics as JSON")
    add_goal = importer.add_mutually_exclusive_group().add_argument
    add_goal("--precision", type=_parse_ratio, metavar="0.8", help="propose thresholds for it")
    add_goal("--budget", type=parse_positive_int, metavar="N", help="propose one for N flags a night")


def run(arguments: argparse.Namespace) -> int:
    arguments.run_subcommand(arguments)
    return EXIT_SUCCESS


def _parse_count(text: str) -> int:
    return 0 if text == "0" else parse_positive_int(text)


def _parse_ratio(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal() or not 0 < float(text) <= 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a ratio between 0 and 1, like 0.8")
    return float(text)


def _run_export(arguments: argparse.Namespace) -> None:
    file = Location.from_uri(arguments.output)
    if not file.name.lower().endswith((".csv", ".xlsx")):
        raise QEError(f"The sheet is a CSV file or a workbook. End the name {file.name} with .csv or .xlsx.")
    if arguments.top + arguments.sample > MAX_POST_COUNT:
        raise QEError(f"A queue holds at most {MAX_POST_COUNT:,} posts. Lower --top or --sample.")
    scored = find_scored_datasets(arguments.directory)[-1]
    sample = sample_posts(
        scored,
        top_count=arguments.top,
        sample_size=arguments.sample,
        weight=arguments.weight,
        seed=arguments.seed,
    )
    write_sheet(sample, file, delimiter=arguments.delimiter, weight=arguments.weight)
    counts = Counter(post["stratum"] for post in sample.posts)
    print(
        f"Wrote {format_count(len(sample.posts), 'post')} to {file}: the worst {counts['top']:,}, "
        f"and at random {counts['flagged']:,} flagged and {counts['near'] + counts['clear']:,} passed.\n"
        "Write good or bad under verdict, or a better translation under post_edit. "
        f"Keep {get_manifest_location(file).name} beside it, then:\n"
        f"  qe review import {shlex.quote(arguments.output)}"
    )


def _run_import(arguments: argparse.Namespace) -> None:
    if not (arguments.sheets or arguments.judged) or (arguments.judged and not arguments.output):
        raise QEError("Give filled-in sheets, or --judged DIR with --output DIR, or both.")
    rounds = read_rounds(arguments.sheets) if arguments.sheets else []
    # Labels hold for any model, but precision and thresholds belong to one.
    signature = rounds[-1].sample.signature if rounds else None
    current = [
        review_round for review_round in rounds if signature and review_round.sample.signature == signature
    ]
    estimates, proposals = estimate_metrics(current) if current else Estimates(None, None, None), []
    if arguments.precision and current:
        proposals = thresholds.propose_for_precision(current, arguments.precision)
    if arguments.budget and current:
        proposals = thresholds.propose_for_budget(current, arguments.budget)
    summary = None
    if arguments.output:
        judged_rows = (row for directory in arguments.judged for row in read_judged_rows(directory))
        summary = update_training_set(Location.from_uri(arguments.output), rounds, judged_rows)

    if arguments.json:
        print(json.dumps({
            "answers": sum(len(review_round.annotations) for review_round in current),
            **estimates.to_dict(),
            "proposals": [proposal.to_dict() for proposal in proposals],
            "rows": summary.row_counts if summary else {},
        }))  # fmt: skip
        return
    if current:
        print_estimates(current, estimates)
        if len(current) < len(rounds):
            print("These figures leave out the queues of another model or policy than the last sheet's.")
        if arguments.precision or arguments.budget:
            print_proposals(proposals, by_precision=bool(arguments.precision))
    elif rounds:
        print("The last sheet mixes the scores of several models or policies, so it gives no figures.")
    if summary:
        print_training_set(summary, Location.from_uri(arguments.output))
