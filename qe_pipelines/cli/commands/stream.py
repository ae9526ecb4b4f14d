"""`qe stream`: score messages from a queue until stopped."""

import argparse
import signal
import threading
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from qe_core.base.errors import QEError
from qe_pipelines.cli.commands.job_options import add_text_options, make_scoring_options
from qe_pipelines.cli.commands.judge_options import add_judge_options
from qe_pipelines.cli.commands.monitoring_options import add_stream_monitoring_options, make_monitor_settings
from qe_pipelines.cli.commands.options import (
    add_input_options,
    add_model_options,
    parse_column_mapping,
    parse_positive_int,
)
from qe_pipelines.cli.terminal import format_count, print_summary, print_warning
from qe_pipelines.connectors.brokers import MAX_CLAIM_AFTER_SECONDS, BrokerAddress, ConsumerSettings
from qe_pipelines.monitoring import Summary
from qe_pipelines.monitoring.stream import StreamMonitor, StreamMonitorSettings
from qe_pipelines.outputs.parquet_sink import ParquetSink
from qe_pipelines.runtime.process import EXIT_SUCCESS, limit_threads
from qe_pipelines.storage.locations import Location
from qe_pipelines.streaming.messages import decode_messages

MAX_BATCH_SIZE = 50_000


def _parse_seconds(text: str) -> float:
    if not 0 <= float(text) <= MAX_CLAIM_AFTER_SECONDS:
        raise argparse.ArgumentTypeError(f"give from 0 to {MAX_CLAIM_AFTER_SECONDS} seconds")
    return float(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("queue", metavar="QUEUE", help="redis://HOST:6379/STREAM or kafka://HOST:9092/TOPIC")
    parser.add_argument("--output", metavar="DIR", help="a directory for the Parquet files")
    parser.add_argument("--output-queue", metavar="QUEUE", help="a queue for the results, as JSON")
    add_input_options(parser)
    add_text_options(parser)
    add_model_options(parser)
    add_judge_options(parser)
    add = partial(parser.add_argument_group("consuming").add_argument, metavar="NAME")
    add("--group", default=ConsumerSettings.group, help="consumer group (%(default)s)")
    add("--consumer", help="this consumer, unique in its group (host and process)")
    add(
        "--batch-size",
        type=parse_positive_int,
        default=4_000,
        metavar="N",
        help="at most, per batch (%(default)s)",
    )
    add("--kafka-config", type=Path, metavar="FILE", help="client settings, as name=value lines")
    add = partial(add, type=_parse_seconds, metavar="SECONDS")
    add("--claim-after", default=ConsumerSettings.claim_after, help="consumer timeout (%(default)s)")
    add("--linger", default=0.2, help="time to accumulate a batch (%(default)s)")
    parser.add_argument("--until-empty", action="store_true", help="stop when no message is left")
    parser.add_argument("--keep-going", action="store_true", help="never stop for malformed messages")
    add_stream_monitoring_options(parser)


def run(arguments: argparse.Namespace) -> int:
    stop = threading.Event()
    with ExitStack() as stack:
        for number in (signal.SIGTERM, signal.SIGINT):
            # Setting an event takes its lock, which the interrupted code may be holding.
            previous_handler = signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
            stack.callback(signal.signal, number, previous_handler)
        summary = _run_stream(arguments, stop, stack)
    print_summary(summary, f"Scored {format_count(summary.row_count, 'message')}.")
    return EXIT_SUCCESS


def _run_stream(arguments: argparse.Namespace, stop: threading.Event, stack: ExitStack) -> Summary:
    source, destination = _parse_addresses(arguments)
    if arguments.batch_size > MAX_BATCH_SIZE:
        raise QEError(f"--batch-size is at most {MAX_BATCH_SIZE:,}. For more speed, start more consumers.")
    column_mapping, options = parse_column_mapping(arguments), make_scoring_options(arguments)
    scorer = options.model.get_scorer()
    scorer.validate_schema(decode_messages([], column_mapping)[0].schema)

    consumer_settings = ConsumerSettings(
        arguments.group, arguments.consumer or ConsumerSettings().name, arguments.claim_after
    )
    consumer = stack.enter_context(closing(source.open_consumer(consumer_settings)))
    producer = destination.open_producer() if destination else None
    sink = ParquetSink(Location.from_uri(arguments.output)) if arguments.output else None
    monitor_settings = make_monitor_settings(StreamMonitorSettings, arguments)
    monitor = stack.enter_context(StreamMonitor(monitor_settings, scorer.signature, scorer.policy.signature))
    from qe_pipelines.streaming.loop import PollSettings, Stream

    limit_threads()
    print_warning(f"Reading {source} as {consumer_settings.name} of group {consumer_settings.group}.")
    poll_settings = PollSettings(
        arguments.batch_size, arguments.linger, arguments.until_empty, arguments.keep_going
    )
    Stream(options, column_mapping, poll_settings, consumer, sink, producer, monitor, stop).run()
    return monitor.total


def _parse_addresses(arguments: argparse.Namespace) -> tuple[BrokerAddress, BrokerAddress | None]:
    if not arguments.output and not arguments.output_queue:
        raise QEError("No output is set. Give --output DIR, --output-queue QUEUE or both.")
    settings = _read_properties(arguments.kafka_config) if arguments.kafka_config else {}
    source = BrokerAddress.from_uri(arguments.queue, settings)
    destination = BrokerAddress.from_uri(arguments.output_queue, settings) if arguments.output_queue else None
    if destination and destination.is_same_as(source):
        raise QEError(f"Results sent to {source} would be scored again. Give another --output-queue.")
    return source, destination


def _read_properties(path: Path) -> dict[str, str]:
    settings = {}
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").split("\n"), 1):
        name, equals, value = line.strip().partition("=")
        if name and not name.startswith("#"):
            if not equals:
                raise QEError(f"Line {number} of {path} is not a setting. Write it as name=value.")
            settings[name.strip()] = value.strip()
    return settings
