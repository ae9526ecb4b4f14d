"""Scoring with the starter: its start-up, the Python call, and what each kind of text costs."""

import os
import shutil
import statistics
import tempfile
import time
from pathlib import Path
from unittest import mock

import pyarrow as pa
import pyarrow.parquet as pq

import qe_core
from tests.benchmarks.timing import (
    PAIR,
    QE_EXECUTABLE,
    TOKEN_PATTERN,
    make_sentence_pairs,
    measure_baseline,
    measure_command,
    measure_cpu_time,
    parse_arguments,
    print_header,
    print_row,
)

STARTUP_ROW_COUNT = 2000  # rows of the run that estimates the start-up cost
MARKUPS = (
    '<p>{0} <a href="https://forum.example.org/t/{n}">#{n}</a></p>\n'
    "<p><strong>{1}</strong> <code>ls -l</code></p>\n<p>{2}</p>",
    "{0} [#{n}](https://forum.example.org/t/{n})\n\n**{1}** `ls -l`\n\n- {2}",
    "{0} [url=https://forum.example.org/t/{n}]#{n}[/url]\n\n[b]{1}[/b] [code]ls -l[/code]\n\n{2}",
)
POST_TEMPLATES = {"paragraphs": ["{0} {1} {2}"], "marked-up posts": MARKUPS}


def make_posts(table, templates):
    """Join every three sentences into one post."""
    columns = {}
    for side in ("source", "target"):
        texts = table[side].to_pylist()
        columns[side] = [
            templates[n % len(templates)].format(*texts[3 * n : 3 * n + 3], n=n)
            for n in range(len(texts) // 3)
        ]
    return pa.table(columns)


def count_tokens(table):
    """Count tokens with the pattern that defines Y, which includes markup."""
    return sum(
        len(TOKEN_PATTERN.findall(text)) for side in ("source", "target") for text in table[side].to_pylist()
    )


class ScoringBenchmark:
    def __init__(self, directory):
        self.directory = directory

    def measure_run(self, table, subcommand="score", *options):
        path, output = self.directory / "rows.parquet", self.directory / "output"
        pq.write_table(table, path)
        shutil.rmtree(output, ignore_errors=True)
        defaults = ["--output", output, "--pair", PAIR, "--workers", 1]
        model = [] if "--model" in options else ["--model", "starter"]
        return measure_command(QE_EXECUTABLE, subcommand, path, *defaults, *model, *options)

    def measure_marginal_cpu(self, table, *arguments):
        """Return the CPU seconds for `table`, excluding start-up."""
        small_count = min(STARTUP_ROW_COUNT, len(table) // 2)
        small, large = self.measure_run(table[:small_count], *arguments), self.measure_run(table, *arguments)
        return (large.cpu_seconds - small.cpu_seconds) * len(table) / (len(table) - small_count)


def main():
    options = parse_arguments(__doc__)
    table = make_sentence_pairs(options.data, options.rows)
    baseline = measure_baseline(table)
    tokens = count_tokens(table) / len(table) / 2
    print_header("Scoring with the starter", "Measured", "Target")
    print_row(f"Y, at {tokens:.0f} tokens a side", f"{baseline / len(table) * 1e6:.1f} microseconds", "")

    scorer = qe_core.load("starter", pair=PAIR)
    scorer.score(table[:STARTUP_ROW_COUNT])
    print_row("The Python call", f"{measure_cpu_time(lambda: scorer.score(table)) / baseline:.1f} Y", "")
    durations = []
    for row in range(200):
        start = time.perf_counter()
        scorer.score(table[row : row + 1])
        durations.append(time.perf_counter() - start)
    print_row("The Python call on one row, median", f"{statistics.median(durations) * 1e3:.1f} ms", "5 ms")

    with tempfile.TemporaryDirectory() as name:
        benchmark = ScoringBenchmark(Path(name))
        print_row("`qe --help`", f"{measure_command(QE_EXECUTABLE, '--help').wall_seconds:.2f} s", "0.3 s")
        with mock.patch.dict(os.environ, NUMBA_CACHE_DIR=str(Path(name, "compiled"))):
            first = benchmark.measure_run(table[:100])
        print_row("`qe score` on 100 rows, with nothing compiled yet", f"{first.wall_seconds:.1f} s", "15 s")
        print_row("`qe score` on 100 rows", f"{benchmark.measure_run(table[:100]).wall_seconds:.1f} s", "3 s")
        plain = benchmark.measure_marginal_cpu(table)
        print_row("`qe score`, all of it, on sentences", f"{plain / baseline:.1f} Y", "9 Y")
        for kind, templates in POST_TEMPLATES.items():
            rows = make_posts(table, templates)
            cost, growth = (
                benchmark.measure_marginal_cpu(rows) / plain,
                count_tokens(rows) / count_tokens(table),
            )
            print_row(
                f"The same sentences as {kind}: in all; for each token",
                f"{cost:.2f}; {cost / growth:.2f} times",
                "1.5 a token",
            )


if __name__ == "__main__":
    main()
