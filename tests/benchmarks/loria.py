"""TER against sacrebleu, and the search against refitting libsvm. All in CPU time."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from sacrebleu.metrics.lib_ter import translation_edit_rate

from experiments.loria import AUGMENTATION_COLUMNS, load_task_and_dev_set, run_search
from qe_core.text import ter
from qe_core.text.tokens import tokenize
from qe_core.training.learners.cross_validation import fit_predictor, run_grid_search
from qe_core.training.progress import ProgressReporter
from qe_core.training.steps.augmentation import pseudo_labeling
from tests.benchmarks.timing import measure_cpu_time, parse_arguments, print_header, print_row


def benchmark_edit_rate(data_directory):
    table = pq.read_table(data_directory / "labelled" / "wmt13_en-es")
    target, edited = tokenize(table["target"]), tokenize(table["post_edit"])
    totals = ter.compute_edits(target.hashes, target.offsets, edited.hashes, edited.offsets).total
    pairs = [
        (left.split(), right.split())
        for left, right in zip(target.join_tokens(), edited.join_tokens(), strict=True)
    ]
    expected = []
    peer_seconds = measure_cpu_time(
        lambda: expected.extend(translation_edit_rate(*pair)[0] for pair in pairs)
    )
    seconds = min(
        measure_cpu_time(lambda: ter.compute_hter(table["target"], table["post_edit"])) for _ in range(3)
    )
    print_row(
        "TER against sacrebleu's, with our tokenization counted",
        f"equal on {np.sum(totals == expected):,} of {len(table):,} pairs; "
        f"{peer_seconds / seconds:.0f} times faster",
        "50 times",
    )


def benchmark_search(data_directory, temporary_directory, iterations):
    task, dev = load_task_and_dev_set(data_directory, temporary_directory)
    task = run_grid_search(task)[0]
    scored = pseudo_labeling.pseudo_label_examples(
        task, pseudo_labeling.make_unlabelled_examples(task, AUGMENTATION_COLUMNS)
    )
    warm_up = run_search(
        replace(task, cache_directory=temporary_directory / "warm-up"), scored, [dev], 100, ProgressReporter()
    )
    peer_seconds = min(
        measure_cpu_time(lambda: fit_predictor(pseudo_labeling.add_examples(task, warm_up.tuned())))
        for _ in range(3)
    )
    seconds = measure_cpu_time(
        lambda: run_search(
            replace(task, cache_directory=temporary_directory), scored, [dev], iterations, ProgressReporter()
        )
    )
    seconds /= iterations
    print_row(
        f"An iteration of the search, over the first {iterations:,}, against a refit by libsvm",
        f"{1000 * seconds:.1f} ms against {1000 * peer_seconds:.0f} ms: "
        f"{peer_seconds / seconds:.0f} times faster",
        "30 times",
    )


def main():
    options = parse_arguments(__doc__)
    print_header("The LORIA system", "Measured", "Target")
    benchmark_edit_rate(options.data)
    with tempfile.TemporaryDirectory() as temporary_directory:
        benchmark_search(options.data, Path(temporary_directory), 100 if options.tiny else 3000)


if __name__ == "__main__":
    main()
