"""`qe serve`: score rows over HTTP until stopped."""

import argparse
import os

from qe_pipelines.cli.commands.judge_options import add_judge_options
from qe_pipelines.cli.commands.options import (
    add_input_options,
    add_model_options,
    make_model_settings,
    parse_column_mapping,
    parse_positive_int,
)
from qe_pipelines.cli.terminal import format_count, print_summary
from qe_pipelines.runtime.process import EXIT_SUCCESS
from qe_pipelines.service.server import run_service
from qe_pipelines.service.settings import TOKEN_VARIABLE, ServiceSettings

MAX_DEFAULT_WORKERS = 4  # each holds its own copy of the model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--host",
        default=ServiceSettings.host,
        metavar="ADDRESS",
        help=f"the address to listen on (%(default)s); any but loopback needs a token in {TOKEN_VARIABLE}",
    )
    parser.add_argument("--port", type=int, default=ServiceSettings.port, metavar="N", help="(%(default)s)")
    parser.add_argument(
        "--workers",
        type=parse_positive_int,
        default=min(os.process_cpu_count() or 1, MAX_DEFAULT_WORKERS),
        metavar="N",
        help=f"scoring processes (default: one for each core, up to {MAX_DEFAULT_WORKERS})",
    )
    parser.add_argument(
        "--max-queue",
        type=parse_positive_int,
        default=ServiceSettings.max_queue_requests,
        metavar="N",
        help="accepted requests beyond which the answer is 503 (%(default)s)",
    )
    parser.add_argument("--no-text", action="store_true", help="keep post text out of the judge's cache")
    add_input_options(parser)
    add_model_options(parser)
    add_judge_options(parser)


def run(arguments: argparse.Namespace) -> int:
    settings = ServiceSettings(
        make_model_settings(arguments).pin_signatures(),
        parse_column_mapping(arguments),
        arguments.host,
        arguments.port,
        os.environ.get(TOKEN_VARIABLE) or None,
        arguments.workers,
        arguments.max_queue,
    )
    summary = run_service(settings)
    print_summary(summary, f"Scored {format_count(summary.row_count)}.")
    return EXIT_SUCCESS
