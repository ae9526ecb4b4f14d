"""The unit of speed, Y, and the rows that it is measured on.

Y is the CPU time of one regular-expression tokenization of both sides of the same rows, in the same run.
"""

import argparse
import atexit
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from random import Random
from typing import NamedTuple

import pyarrow as pa

from qe_core.base.languages import LanguagePair
from qe_pipelines.readers import read_parallel
from tests.benchmarks.sample import write_sample

PAIR = "en-es"
TOKEN_PATTERN = re.compile(r"\w+|[^\w\s]")
QE_EXECUTABLE = str(Path(sys.executable).with_name("qe"))
# A child's peak memory starts at its parent's, so a small intermediate process starts the command.
MEASUREMENT_SCRIPT = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, time.perf_counter() - start, usage.ru_maxrss / 1024)
sys.exit(status)
"""


class ResourceUsage(NamedTuple):
    cpu_seconds: float  # over all processes
    wall_seconds: float
    peak_mb: float  # of the largest process


def parse_arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="the directory that docs/data.md describes")
    parser.add_argument("--rows", type=int, default=100_000, help="the other sizes follow from this one")
    parser.add_argument("--tiny", action="store_true", help="smoke test: the timings are not meaningful")
    options = parser.parse_args()
    if options.tiny:
        directory = Path(tempfile.mkdtemp())
        atexit.register(shutil.rmtree, directory)
        options.data, options.rows = write_sample(options.data, directory), 1000
    return options


def print_header(*titles):
    """Print the header of a Markdown table."""
    print()
    print_row(*titles)
    print("|---|" + "--:|" * (len(titles) - 1))


def print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def measure_baseline(table):
    """Return the CPU seconds of one Y for `table`: the minimum of three runs on a sample."""
    sample = table.take(list(range(0, len(table), max(1, len(table) // 10_000))))
    texts = sample["source"].to_pylist() + sample["target"].to_pylist()

    def tokenize_all():
        for text in texts:
            TOKEN_PATTERN.findall(text.lower())

    return min(measure_cpu_time(tokenize_all) for _ in range(3)) * len(table) / len(sample)


def measure_cpu_time(function):
    start = time.process_time()
    function()
    return time.process_time() - start


def measure_command(*command):
    arguments = [str(word) for word in command]
    process = subprocess.run(
        [sys.executable, "-c", MEASUREMENT_SCRIPT, *arguments], capture_output=True, text=True
    )
    if process.returncode:
        raise SystemExit(f"{process.stderr}\nCommand failed: {' '.join(arguments)}")
    return ResourceUsage(*map(float, process.stdout.split()))


def make_sentence_pairs(data_directory, row_count):
    """News sentences that no model here was trained on, with a unique prefix to defeat caching."""
    path = data_directory / "corpora" / PAIR / "research" / "newstest.tsv.gz"
    return add_unique_prefixes(read_parallel([str(path)], LanguagePair.parse(PAIR)), row_count)


def add_unique_prefixes(table, row_count):
    """Return `row_count` rows that cycle through `table`, each with a random name before both sides."""
    sources, targets, rng = table["source"].to_pylist(), table["target"].to_pylist(), Random(0)
    columns = {"id": [], "source": [], "target": []}
    for row in range(row_count):
        name = "".join(rng.choices("bdfgklmnprstvaeiou", k=7)).title()
        columns["id"].append(str(row))
        columns["source"].append(f"{name}: {sources[row % len(sources)]}")
        columns["target"].append(f"{name}: {targets[row % len(targets)]}")
    return pa.table(columns)
