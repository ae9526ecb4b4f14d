"""The stream on Redis: throughput beside the batch job's, latency at a steady rate, and memory over time."""

import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from subprocess import DEVNULL

import numpy as np
import psutil
import pyarrow.parquet as pq

from tests.benchmarks import timing
from tests.benchmarks.timing import PAIR, print_header, print_row
from tests.support.brokers import Redis
from tests.support.cli import start_process

MODEL_OPTIONS = ("--model", "starter", "--pair", PAIR)
MESSAGES_PER_SECOND = 500


def make_command(redis, directory, name):
    return [timing.QE_EXECUTABLE, "stream", redis.get_url(name), *MODEL_OPTIONS, "--output", directory / name]


@contextmanager
def run_consumer(redis, directory, name, warm_up_messages, *options):
    """Start a consumer, and yield it once it has scored `warm_up_messages`."""
    redis.send(name, warm_up_messages)
    with start_process(
        *make_command(redis, directory, name), *options, stdout=DEVNULL, stderr=DEVNULL
    ) as process:
        while not redis.client.xinfo_groups(name) or count_acknowledged(redis, name) < len(warm_up_messages):
            time.sleep(0.1)
        yield process


def count_acknowledged(redis, name):
    """Count the durable messages: one consumer acknowledges in order, and only after writing."""
    (group,) = redis.client.xinfo_groups(name)
    return (group["entries-read"] or 0) - group["pending"]


def benchmark_throughput(redis, directory, table):
    seconds = {}
    for size in (1, small_count := len(table) // 100, len(table)):
        name = f"backlog-{time.time_ns()}"
        pq.write_table(table[:size], directory / f"{name}.parquet")
        redis.send(name, table[:size].to_pylist())
        batch = ["score", directory / f"{name}.parquet", *MODEL_OPTIONS, "--workers", 1]
        job = timing.measure_command(timing.QE_EXECUTABLE, *batch, "--output", directory / f"{name}-batch")
        consumer = timing.measure_command(*make_command(redis, directory, name), "--until-empty")
        seconds[size] = np.array([job.wall_seconds, consumer.wall_seconds])
        print_row(f"A backlog of {size:,}, start-up included", f"{seconds[size][1]:.1f} s", "")
    batch, stream = (len(table) - small_count) / (seconds[len(table)] - seconds[small_count])
    print_row("Rows a second on one core: batch job, stream", f"{batch:,.0f}; {stream:,.0f}", "")
    print_row("Throughput against the batch job's, start-up apart", f"{stream / batch:.0%}", "70%")


def benchmark_latency(redis, directory, rows):
    warm_up_messages, rows = rows[:100], rows[100:]
    with run_consumer(redis, directory, "steady", warm_up_messages):
        send_times = time.monotonic() + np.arange(len(rows)) / MESSAGES_PER_SECOND

        def produce_messages():
            for send_time, row in zip(send_times, rows, strict=True):
                time.sleep(max(0, send_time - time.monotonic()))
                redis.client.xadd("steady", row)

        threading.Thread(target=produce_messages).start()
        commit_times = []
        while len(commit_times) < len(rows):
            time.sleep(0.01)
            new_count = count_acknowledged(redis, "steady") - len(warm_up_messages) - len(commit_times)
            commit_times += [time.monotonic()] * new_count
    median, p99 = np.percentile(commit_times - send_times, [50, 99])
    print_row(
        f"Enqueue to durable result at {MESSAGES_PER_SECOND} messages a second: median, 99th percentile",
        f"{median:.2f} s, {p99:.2f} s",
        "1 s",
    )


def benchmark_memory(redis, directory, rows):
    """Measure memory over many micro-batches of one message each."""
    with run_consumer(redis, directory, "long", rows[:1], "--batch-size", 1) as process:
        redis.send("long", rows[1:])
        megabytes = []
        for tenth in range(1, 11):
            while count_acknowledged(redis, "long") < len(rows) * tenth // 10:
                time.sleep(0.2)
            megabytes.append(f"{psutil.Process(process.pid).memory_info().rss / 2**20:.0f}")
    print_row(f"MB after each tenth of {len(rows):,} micro-batches", ", ".join(megabytes), "flat")


def main():
    arguments = timing.parse_arguments(f"{__doc__} There are a tenth as many micro-batches as --rows.")
    table = timing.make_sentence_pairs(arguments.data, arguments.rows)
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        redis = Redis(name, fsync="everysec")
        stack.callback(redis.stop)
        print_header("The stream on Redis", "Measured", "Target")
        benchmark_throughput(redis, Path(name), table)
        benchmark_latency(redis, Path(name), table[: max(200, len(table) // 10)].to_pylist())
        benchmark_memory(redis, Path(name), table[: len(table) // 10].to_pylist())


if __name__ == "__main__":
    main()
