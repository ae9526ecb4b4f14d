"""The recipes that use the encoder, and its speed beside sentence-transformers' on one thread.

For the comparison, set PEER to a Python that has sentence-transformers.
"""

import json
import os
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import qe_core
from qe_core.resources.neural.encoder import DEFAULT_ENCODER_NAME
from tests.benchmarks.timing import (
    PAIR,
    make_sentence_pairs,
    measure_baseline,
    measure_cpu_time,
    parse_arguments,
    print_header,
    print_row,
)
from tests.benchmarks.training import benchmark_recipes

SENTENCE_TRANSFORMERS_SCRIPT = """
import json, sys, time
from sentence_transformers import SentenceTransformer
model, texts = SentenceTransformer(sys.argv[1], device="cpu"), json.load(sys.stdin)
model.encode(texts[:64])
start = time.process_time()
model.encode(texts)
print(time.process_time() - start)
"""


def measure_sentence_transformers(python, rows):
    process = subprocess.run(
        [python, "-c", SENTENCE_TRANSFORMERS_SCRIPT, DEFAULT_ENCODER_NAME],
        input=json.dumps(rows["source"].to_pylist() + rows["target"].to_pylist()),
        env=os.environ | {"OMP_NUM_THREADS": "1", "HF_HUB_DISABLE_PROGRESS_BARS": "1"},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    return float(process.stdout)


def benchmark_python_calls(directory, rows, warm_up):
    """Time the Python call, which excludes start-up and so varies less than the commands."""

    def print_timing(name, seconds, remark=""):
        print_row(name, f"{seconds / measure_baseline(rows):,.0f}", f"{len(rows) / seconds:,.0f}", remark)

    print_header("On one core", "Y", "Pairs a second", "Time against `semantic` (target: 2 or more)")
    for recipe in ("semantic-cascade", "semantic"):
        scorer = qe_core.load(directory / recipe, pair=PAIR)
        scorer.score(warm_up)
        print_timing(f"`{recipe}`, the Python call", seconds := measure_cpu_time(partial(scorer.score, rows)))
    peer = "sentence-transformers, encoding alone"
    if python := os.environ.get("PEER"):
        print_timing(
            peer,
            peer_seconds := measure_sentence_transformers(python, rows),
            f"{peer_seconds / seconds:.1f} times",
        )
    else:
        print_row(peer, "", "", "not measured: needs PEER")


def main():
    options = parse_arguments(__doc__)
    table, examples = make_sentence_pairs(options.data, options.rows // 100), max(200, options.rows // 30)
    # Each of the damage head's examples goes through the encoder, and the recipe's own number takes minutes.
    settings = {"semantic-cascade": [], "semantic": ["--set", f"damage.examples={examples}"]}
    with tempfile.TemporaryDirectory() as name:
        benchmark_recipes(options.data, Path(name), table, settings)
        print(f"\n`semantic` was trained with `{' '.join(settings['semantic'])}`.")
        benchmark_python_calls(Path(name), table[: len(table) // 2], table[len(table) * 9 // 10 :])


if __name__ == "__main__":
    main()
