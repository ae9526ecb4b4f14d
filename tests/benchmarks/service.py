"""`qe serve` against the batch job: throughput with eight clients, and the latency of one post."""

import json
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq

from tests.benchmarks.scoring import POST_TEMPLATES, make_posts
from tests.benchmarks.timing import (
    PAIR,
    QE_EXECUTABLE,
    make_sentence_pairs,
    measure_command,
    parse_arguments,
    print_header,
    print_row,
)
from tests.support.service import start_service

CLIENT_COUNT, WORKER_COUNT = 8, 2
REQUEST_SIZES = (1, 10, 100)
# For each model, the fraction of `--rows` that takes several seconds.
ROW_FRACTIONS = {"multilingual": 0.016, "starter": 0.8}
MAX_REQUESTS = 2_000


def encode_requests(table, request_size):
    rows = table.to_pylist()
    return [
        json.dumps({"rows": rows[start : start + request_size]})
        for start in range(0, len(rows), request_size)
    ]


def send_requests(service, bodies):
    """Send `bodies` in turn on one connection, and return the seconds that each took."""
    durations = []
    with closing(service.connect()) as connection:
        for body in bodies:
            start = time.perf_counter()
            connection.request("POST", "/v1/score", body)
            response = connection.getresponse()
            content = response.read()
            assert response.status == 200, content
            durations.append(time.perf_counter() - start)
    return durations


def measure_service_rate(service, table, request_size):
    table = table[: MAX_REQUESTS * request_size]
    bodies = encode_requests(table, request_size)
    start = time.perf_counter()
    with ThreadPoolExecutor(CLIENT_COUNT) as pool:
        list(
            pool.map(
                partial(send_requests, service),
                [bodies[index::CLIENT_COUNT] for index in range(CLIENT_COUNT)],
            )
        )
    return len(table) / (time.perf_counter() - start)


def measure_batch_rate(table, directory, options):
    """Return rows a second with the start-up, which a run on one row estimates, subtracted."""
    durations = []
    for rows in (table[:1], table):
        pq.write_table(rows, path := directory / f"{len(rows)}.parquet")
        durations.append(
            measure_command(
                QE_EXECUTABLE, "score", path, "--output", path.with_suffix(""), *options
            ).wall_seconds
        )
    return len(table) / max(durations[1] - durations[0], 1e-3)


def main():
    arguments = parse_arguments(__doc__)
    sizes = (f"{size} a request" for size in REQUEST_SIZES)
    print_header("Rows a second, two workers", "Batch job", *sizes, "Three-sentence post, median")
    for model, fraction in ROW_FRACTIONS.items():
        row_count = int(arguments.rows * fraction)
        table = make_sentence_pairs(arguments.data, len(REQUEST_SIZES) * row_count + 300)
        options = "--model", model, "--pair", PAIR, "--workers", WORKER_COUNT
        with tempfile.TemporaryDirectory() as name:
            batch_rate = measure_batch_rate(table[:row_count], Path(name), options)
            with start_service(Path(name), *options) as service:
                posts = make_posts(table[-300:], POST_TEMPLATES["paragraphs"])
                latency = statistics.median(send_requests(service, encode_requests(posts, 1)))
                rates = [
                    measure_service_rate(service, table.slice(index * row_count, row_count), size)
                    for index, size in enumerate(REQUEST_SIZES)
                ]
        cells = (f"{rate:,.0f} ({rate / batch_rate:.0%})" for rate in rates)
        print_row(f"`{model}`", f"{batch_rate:,.0f}", *cells, f"{latency * 1e3:.0f} ms")


if __name__ == "__main__":
    main()
