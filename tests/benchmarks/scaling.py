"""Time and memory of each interface as a process, from one row to ten times `--rows`."""

import json
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from tests.benchmarks.scoring import POST_TEMPLATES, make_posts
from tests.benchmarks.timing import (
    PAIR,
    QE_EXECUTABLE,
    make_sentence_pairs,
    measure_baseline,
    measure_command,
    parse_arguments,
    print_header,
    print_row,
)

PYTHON_CALL = """
import sys, pyarrow.parquet as pq, qe_core
qe_core.load("starter", pair=sys.argv[2]).score(pq.read_table(sys.argv[1]))
"""
BEAM_PIPELINE = """
import sys, apache_beam as beam, pyarrow.parquet as pq
from qe_pipelines import ScoreTranslations
def read(path):
    yield from pq.ParquetFile(path).iter_batches(5000)
with beam.Pipeline(runner="FnApiRunner") as pipeline:
    rows = pipeline | beam.Create([sys.argv[1]]) | beam.FlatMap(read)
    rows | ScoreTranslations("starter", pair=sys.argv[2])
"""


def write_input(table, directory, suffix="parquet"):
    """Write `table` in the format `suffix`, and return the paths."""
    path = directory / f"rows.{suffix}"
    if suffix == "parquet":
        # One row group is the hardest case for both memory and parallelism.
        pq.write_table(table, path, row_group_size=len(table))
    elif suffix in ("csv", "tsv"):
        delimiter = "," if suffix == "csv" else "\t"
        pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(delimiter=delimiter))
    elif suffix == "txt":
        return [
            write_lines(table[side].to_pylist(), directory / f"{side}.txt") for side in ("source", "target")
        ]
    else:
        write_lines((json.dumps(row, ensure_ascii=False) for row in table.to_pylist()), path)
    return [path]


def write_lines(lines, path):
    with pa.output_stream(path) as file:
        file.write("".join(f"{line}\n" for line in lines).encode())
    return path


class InterfaceRunner:
    """Each method runs one interface on a table, and returns its resource usage."""

    def __init__(self, directory):
        self.directory = directory

    def measure_job(self, table, subcommand="score", suffix="parquet", workers=1):
        output = self.directory / f"{subcommand}-{len(table)}"
        shutil.rmtree(output, ignore_errors=True)
        options = ("--pair", PAIR, "--model", "starter", "--workers", workers, "--output", output)
        return measure_command(
            QE_EXECUTABLE, subcommand, *write_input(table, self.directory, suffix), *options
        )

    def measure_on_results(self, subcommand, suffix, table):
        """Run a command on the output of the last `qe score` with the same row count."""
        output = self.directory / f"{len(table)}.{suffix}"
        return measure_command(
            QE_EXECUTABLE, *subcommand, self.directory / f"score-{len(table)}", "--output", output
        )

    def measure_evaluate(self, table):
        labelled = table.append_column("rating", [np.random.default_rng(0).random(len(table))])
        options = ("--pair", PAIR, "--model", "starter", "--label", "rating")
        return measure_command(QE_EXECUTABLE, "evaluate", *write_input(labelled, self.directory), *options)

    def measure_script(self, table, code):
        return measure_command(sys.executable, "-c", code, *write_input(table, self.directory), PAIR)


def benchmark_interface(name, interface, table, sizes):
    """Print one table row, and return the usage at each size."""
    usages = [interface(table[:size]) for size in sizes]
    cells = [f"{usage.wall_seconds:.1f} s, {usage.peak_mb:,.0f} MB" for usage in usages]
    cost = (usages[-1].cpu_seconds - usages[1].cpu_seconds) / measure_baseline(table[sizes[1] : sizes[-1]])
    print_row(name, *cells, *[""] * (4 - len(sizes)), f"{cost:.1f}")
    return usages


def main():
    options = parse_arguments(__doc__)
    sizes = (1, options.rows // 100, options.rows, max_rows := 10 * options.rows)
    table = make_sentence_pairs(options.data, 3 * max_rows)
    print_header("Interface, with the starter", *(f"Rows: {size:,}" for size in sizes), "Y a row")
    with tempfile.TemporaryDirectory() as directory:
        runner = InterfaceRunner(Path(directory))
        runner.measure_job(table[: sizes[1]])  # compiles, if nothing has yet
        with_two_workers = partial(runner.measure_job, workers=2)
        one = benchmark_interface("`qe score`, Parquet", runner.measure_job, table, sizes)
        two = benchmark_interface("The same, two workers", with_two_workers, table, sizes)
        benchmark_interface(
            "`qe report`", partial(runner.measure_on_results, ["report"], "html"), table, sizes
        )
        benchmark_interface(
            "`qe review export`",
            partial(runner.measure_on_results, ["review", "export"], "csv"),
            table,
            sizes,
        )
        for kind, templates in POST_TEMPLATES.items():
            benchmark_interface(
                f"`qe score`, {kind}, two workers", with_two_workers, make_posts(table, templates), sizes
            )
        others = {
            "`qe score`, CSV": partial(runner.measure_job, suffix="csv"),
            "`qe score`, TSV": partial(runner.measure_job, suffix="tsv"),
            "`qe score`, JSON Lines": partial(runner.measure_job, suffix="jsonl"),
            "`qe score`, gzipped JSON Lines": partial(runner.measure_job, suffix="jsonl.gz"),
            "`qe score`, line-aligned text": partial(runner.measure_job, suffix="txt"),
            "`qe features`": partial(runner.measure_job, subcommand="features"),
            "The Python call": partial(runner.measure_script, code=PYTHON_CALL),
            "`ScoreTranslations`": partial(runner.measure_script, code=BEAM_PIPELINE),
        }
        for name, interface in others.items():
            benchmark_interface(name, interface, table, sizes[:-1])
        benchmark_interface(
            "`qe evaluate`, which needs two rows", runner.measure_evaluate, table, (2, *sizes[1:-1])
        )

    print_header(f"`qe score` on {max_rows:,} sentences, start-up included", "Measured", "Target")
    one_rate, two_rate = (max_rows / usages[-1].wall_seconds for usages in (one, two))
    print_row("Rows a second: one worker, two", f"{one_rate:,.0f}; {two_rate:,.0f}", "")
    print_row("Two workers against one", f"{two_rate / one_rate:.2f} times", "1.8")
    print_row(
        "Time against a tenth of the rows", f"{one[-1].wall_seconds / one[-2].wall_seconds:.1f} times", "11"
    )
    print_row("Memory against a tenth of the rows", f"{one[-1].peak_mb / one[-2].peak_mb:.2f} times", "1")


if __name__ == "__main__":
    main()
