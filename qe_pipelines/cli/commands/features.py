"""`qe features`: the batch job, writing a model's features instead of its scores."""

import argparse

from qe_pipelines.batch.driver import run_batch_job
from qe_pipelines.batch.job import Job
from qe_pipelines.cli.commands.job_options import (
    add_empty_option,
    add_executor_options,
    add_input_paths,
    make_executor,
)
from qe_pipelines.cli.commands.options import (
    add_model_options,
    make_model_settings,
)
from qe_pipelines.cli.commands.source_options import add_source_options, make_read_options
from qe_pipelines.cli.terminal import show_progress_bar
from qe_pipelines.runtime.process import EXIT_SUCCESS
from qe_pipelines.runtime.scoring_options import ScoringOptions
from qe_pipelines.storage.locations import Location


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_paths(parser)
    parser.add_argument("--output", required=True, metavar="DIR", help="a directory for the Parquet files")
    add_source_options(parser)
    add_empty_option(parser)
    add_model_options(parser)
    add_executor_options(parser)


def run(arguments: argparse.Namespace) -> int:
    executor, output = make_executor(arguments), Location.from_uri(arguments.output)
    options = ScoringOptions(make_model_settings(arguments).pin_signatures(), features_only=True)
    job = Job(options, arguments.inputs, make_read_options(arguments), allow_empty=arguments.allow_empty)
    with run_batch_job(job, executor, output, show_progress_bar) as pending:
        pending.commit({})
    print(pending)
    return EXIT_SUCCESS
