"""`qe flagged`: print the flagged rows of a stored result."""

import argparse
import sys

from qe_core.base.schema import FAULTS
from qe_pipelines.outputs.flagged_rows import format_csv, format_json_lines, iter_flagged_rows
from qe_pipelines.outputs.scored_dataset import find_scored_datasets
from qe_pipelines.runtime.process import EXIT_SUCCESS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "directory", metavar="DIR", help="an output of qe score or qe stream; of several nights, the last"
    )
    parser.add_argument("--format", choices=("jsonl", "csv"), default="jsonl", help="(%(default)s)")
    parser.add_argument(
        "--flag",
        action="append",
        default=[],
        choices=FAULTS,
        metavar="CODE",
        help="only rows with this flag; may be repeated",
    )


def run(arguments: argparse.Namespace) -> int:
    scored = find_scored_datasets(arguments.directory)[-1]
    batches = iter_flagged_rows(scored, arguments.flag)
    is_csv = arguments.format == "csv"
    chunks = format_csv(batches, scored.dataset.schema.names) if is_csv else format_json_lines(batches)
    sys.stdout.buffer.writelines(chunk.encode() for chunk in chunks)
    return EXIT_SUCCESS
