"""`qe report`."""

import argparse

from qe_pipelines.cli.commands.options import parse_positive_int
from qe_pipelines.report.content import build_report_content
from qe_pipelines.report.history import read_history
from qe_pipelines.report.page import write_page
from qe_pipelines.runtime.process import EXIT_SUCCESS
from qe_pipelines.storage.locations import Location


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "directories",
        nargs="+",
        metavar="DIR",
        help="outputs of qe score; the last night is shown, the rest is its trend",
    )
    parser.add_argument("--output", required=True, metavar="FILE", help="the HTML file to write")
    parser.add_argument(
        "--posts",
        type=parse_positive_int,
        default=500,
        metavar="N",
        help="maximum number of posts in the page (%(default)s)",
    )


def run(arguments: argparse.Namespace) -> int:
    history, file = read_history(arguments.directories), Location.from_uri(arguments.output)
    write_page(build_report_content(history, arguments.posts), file)
    print(f"Wrote the report of {history[-1].name} to {file}")
    return EXIT_SUCCESS
