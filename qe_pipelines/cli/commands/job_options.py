"""Options of the commands that run a Beam job."""

import argparse

from qe_core.base.errors import QEError
from qe_pipelines.batch.executor import Executor
from qe_pipelines.cli.commands.options import make_model_settings, parse_positive_int
from qe_pipelines.runtime.scoring_options import ScoringOptions


def add_input_paths(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs",
        nargs="+",
        metavar="INPUT",
        help="files, directories or globs; - for standard input; or a database or forum URL with --query",
    )


def add_empty_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--allow-empty", action="store_true", help="accept an input without rows after a result with rows"
    )


def add_executor_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("execution")
    group.add_argument(
        "--workers", type=parse_positive_int, metavar="N", help="local processes (default: all cores)"
    )
    group.add_argument(
        "--runner", default="local", metavar="NAME", help="local (default), dask, or a runner of Beam's"
    )
    group.add_argument("--scheduler", metavar="ADDRESS", help="the Dask scheduler")
    group.add_argument(
        "--beam", action="append", default=[], metavar="NAME=VALUE", help="a Beam option; may be repeated"
    )


def make_executor(arguments: argparse.Namespace) -> Executor:
    return Executor.from_options(arguments.runner, arguments.workers, arguments.scheduler, arguments.beam)


def add_text_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--no-text", action="store_true", help="leave the posts' text out of the output")
    parser.add_argument(
        "--keep", action="append", default=[], metavar="COLUMN", help="a text column that --no-text keeps"
    )


def make_scoring_options(arguments: argparse.Namespace) -> ScoringOptions:
    if arguments.keep and not arguments.no_text:
        raise QEError("--keep requires --no-text. Without it, every column is kept.")
    return ScoringOptions(
        make_model_settings(arguments).pin_signatures(),
        include_text=not arguments.no_text,
        kept_columns=tuple(arguments.keep),
    )
