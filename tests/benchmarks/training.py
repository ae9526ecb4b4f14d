"""The cost of training each recipe with an empty cache, and of using what it trains."""

import tempfile
from pathlib import Path

import pyarrow.parquet as pq

from qe_core.base.languages import LanguagePair
from qe_pipelines.readers import read_parallel
from tests.benchmarks.scoring import ScoringBenchmark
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


def measure_training(directory, recipe, *options):
    """Train into `directory / recipe`, and return the resource usage."""
    with tempfile.TemporaryDirectory() as cache:
        return measure_command(
            QE_EXECUTABLE, "train", recipe, "--output", directory / recipe, "--cache", cache, *options
        )


def benchmark_corpus_sizes(data_directory, directory, max_pairs):
    french = read_parallel([str(data_directory / "corpora/en-fr/open/*.tsv.gz")], LanguagePair("en", "fr"))[
        :max_pairs
    ]
    print_header("`qe train fast`, pairs", "Time", "Memory", "CPU time against the line above")
    previous = None
    for step in (100, 10, 1):
        corpus = french.take(list(range(0, len(french), step)))
        pq.write_table(corpus, directory / "corpus.parquet")
        usage = measure_training(
            directory, "fast", "--pair", "en-fr", "--parallel", directory / "corpus.parquet"
        )
        growth = f"{usage.cpu_seconds / previous.cpu_seconds:.1f} times (target: 11)" if previous else ""
        print_row(f"{len(corpus):,}", f"{usage.wall_seconds:.0f} s", f"{usage.peak_mb:,.0f} MB", growth)
        previous = usage


def benchmark_recipes(data_directory, directory, table, settings):
    """`settings` has more options of `qe train` for each recipe. All learn HTER."""
    labelled, corpora = (
        data_directory / "labelled" / "wmt13_en-es",
        sorted(data_directory.glob(f"corpora/{PAIR}/open/*.tsv.gz")),
    )
    inputs = ["--pair", PAIR, "--parallel", *corpora, "--labelled", labelled / "train.parquet"]
    benchmark, baseline = ScoringBenchmark(directory), measure_baseline(table[1:])
    sizes = f"1 row; {len(table):,}; Y a row"
    print_header("Recipe", "`qe train`", "`qe evaluate`", f"`qe features`: {sizes}", f"`qe score`: {sizes}")
    for recipe, options in settings.items():
        usage, model = (
            measure_training(directory, recipe, *inputs, "--label", "hter", *options),
            directory / recipe,
        )
        cells = [f"{usage.wall_seconds:.0f} s, {usage.peak_mb:,.0f} MB"]
        evaluation = measure_command(QE_EXECUTABLE, "evaluate", labelled / "dev.parquet", "--model", model)
        cells.append(f"{evaluation.wall_seconds:.1f} s")
        for subcommand in ("features", "score"):
            single, full = (
                benchmark.measure_run(rows, subcommand, "--model", model) for rows in (table[:1], table)
            )
            cost = (full.cpu_seconds - single.cpu_seconds) / baseline
            cells.append(f"{single.wall_seconds:.1f} s; {full.wall_seconds:.1f} s; {cost:,.1f}")
        print_row(f"`{recipe}`", *cells)


def main():
    options = parse_arguments(__doc__)
    table = make_sentence_pairs(options.data, options.rows // 2)
    with tempfile.TemporaryDirectory() as name:
        benchmark_corpus_sizes(options.data, Path(name), 5 * options.rows)
        benchmark_recipes(
            options.data, Path(name), table, dict.fromkeys(("baseline", "fast", "loria", "forum"), ())
        )


if __name__ == "__main__":
    main()
