"""`qe score`: the nightly job."""

import argparse
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date

from qe_core.base.errors import QEError
from qe_pipelines import monitoring
from qe_pipelines.batch import date_partitions
from qe_pipelines.batch.driver import run_batch_job
from qe_pipelines.batch.executor import Executor
from qe_pipelines.batch.job import Job
from qe_pipelines.batch.preview import run_preview
from qe_pipelines.batch.quality_gates import ALERT_MESSAGES, QualityGate
from qe_pipelines.batch.unscored import explain_unscored_rows, is_mostly_unscored
from qe_pipelines.cli.commands.job_options import (
    add_empty_option,
    add_executor_options,
    add_input_paths,
    add_text_options,
    make_executor,
    make_scoring_options,
)
from qe_pipelines.cli.commands.judge_options import add_judge_options
from qe_pipelines.cli.commands.monitoring_options import add_batch_monitoring_options, make_monitor_settings
from qe_pipelines.cli.commands.options import add_model_options
from qe_pipelines.cli.commands.source_options import add_source_options, make_read_options
from qe_pipelines.cli.sinks import SINKS
from qe_pipelines.cli.terminal import print_summary, print_warning, show_progress_bar
from qe_pipelines.outputs.formatting import format_count
from qe_pipelines.runtime.process import EXIT_FAILURE, EXIT_QUALITY_GATE, EXIT_SUCCESS
from qe_pipelines.storage.locations import Location
from qe_pipelines.storage.lock import LockedError

_FLAGS_REQUIRING_OUTPUT = ("night", "scheduler", "reference", "new_baseline", "metrics_file", "pushgateway")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_paths(parser)
    destination = parser.add_mutually_exclusive_group()
    destination.add_argument("--output", metavar="DIR", help="a directory for the Parquet files")
    destination.add_argument(
        "--format", choices=SINKS, help="without --output, how rows are printed (default: table)"
    )
    add_source_options(parser)
    parser.add_argument(
        "--night",
        metavar="DATE",
        help="write a dated partition, and fill {night} in INPUT: a date, yesterday, today or FIRST..LAST",
    )
    add_empty_option(parser)
    add_text_options(parser)
    parser.add_argument(
        "--fail-on",
        action="append",
        default=[],
        metavar="WHAT[=N%]",
        help=f"exit with {EXIT_QUALITY_GATE} on drift, volume, or a share like flagged=10%%; repeatable",
    )
    add_model_options(parser)
    add_judge_options(parser, has_budget=True)
    add_executor_options(parser)
    add_batch_monitoring_options(parser)


def run(arguments: argparse.Namespace) -> int:
    gates = [QualityGate.parse(text) for text in arguments.fail_on]
    if arguments.output is None:
        return _print_rows(arguments, gates)

    dates: Sequence[date | None] = (
        date_partitions.parse_date_range(arguments.night, date.today()) if arguments.night else [None]
    )
    date_partitions.validate_placeholders(arguments.inputs, dates, make_read_options(arguments))
    executor, output = make_executor(arguments), Location.from_uri(arguments.output)
    settings = make_monitor_settings(monitoring.BatchMonitorSettings, arguments)
    settings.validate()
    template, exit_codes = None, set()
    for partition_date in dates:
        try:
            template = template or _make_job(arguments)
            inputs = date_partitions.expand_placeholders(template.inputs, partition_date)
            job = replace(template, inputs=inputs, partition_date=partition_date)
            exit_codes.add(_score_partition(job, executor, output, gates, settings))
        except Exception as error:
            if not isinstance(error, LockedError):  # the lock holder publishes its own status
                _publish_failure(output, partition_date, settings)
            if template is None or len(dates) == 1 or not isinstance(error, QEError):
                raise
            print_warning(f"qe score: {partition_date}: {error}")
            exit_codes.add(EXIT_FAILURE)
    return EXIT_FAILURE if EXIT_FAILURE in exit_codes else max(exit_codes)


def _make_job(arguments: argparse.Namespace) -> Job:
    return Job(
        make_scoring_options(arguments),
        arguments.inputs,
        make_read_options(arguments),
        allow_empty=arguments.allow_empty,
    )


def _publish_failure(
    output: Location, partition_date: date | None, settings: monitoring.BatchMonitorSettings
) -> None:
    with suppress(QEError, OSError):  # an unreachable output may be the cause of the failure
        if date_partitions.is_superseded(output, partition_date):
            return
    for warning in monitoring.publish_failure(time.time(), settings):
        print_warning(warning)


def _score_partition(
    job: Job,
    executor: Executor,
    output: Location,
    gates: list[QualityGate],
    settings: monitoring.BatchMonitorSettings,
) -> int:
    scorer = job.options.model.get_scorer()
    with run_batch_job(job, executor, output, show_progress_bar) as pending:
        run_info = monitoring.RunInfo(
            model_signature=scorer.signature,
            policy_signature=scorer.policy.signature,
            partition_date=job.partition_date,
            start_time=pending.start_time,
            end_time=time.time(),
            earlier_results=date_partitions.list_earlier_results(output, job.partition_date),
            succeeded=not is_mostly_unscored(pending.summary),
            superseded=date_partitions.is_superseded(output, job.partition_date),
            expected_row_count=pending.usual_row_count,
        )
        result = monitoring.publish_run(pending.summary, run_info, settings, store=pending.commit)
    print_summary(pending.summary, str(pending))
    for message in (*result.alerts, *result.warnings):
        print_warning(message)
    alerts = {"drift": result.quality_fell, "volume": result.volume_fell}
    return _get_exit_code(pending.summary, gates, alerts)


def _print_rows(arguments: argparse.Namespace, gates: list[QualityGate]) -> int:
    flags = [name.replace("_", "-") for name in _FLAGS_REQUIRING_OUTPUT if getattr(arguments, name)]
    flags += ["runner"] * (make_executor(arguments).runner != "local")
    flags += [f"fail-on {gate.metric}" for gate in gates if gate.metric in ALERT_MESSAGES]
    if flags:
        raise QEError(f"--{flags[0]} needs a result to be stored. Add --output DIR.")
    summary = run_preview(_make_job(arguments), SINKS[arguments.format or "table"]())
    print_summary(summary, f"\n{format_count(summary.row_count)}", stderr=True)
    return _get_exit_code(summary, gates, alerts={})


def _get_exit_code(summary: monitoring.Summary, gates: list[QualityGate], alerts: dict[str, bool]) -> int:
    if is_mostly_unscored(summary):
        print_warning(f"qe score: {explain_unscored_rows(summary)}")
        return EXIT_FAILURE
    violations = [message for gate in gates if (message := gate.find_violation(summary, alerts))]
    for message in violations:
        print_warning(message)
    return EXIT_QUALITY_GATE if violations else EXIT_SUCCESS
