"""Posts to score, and the `qe` command as a real process."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from qe_pipelines.cli.main import main
from tests.support import toy

QE_EXECUTABLE = str(Path(sys.executable).with_name("qe"))


def make_posts(rows, first=0):
    """Return English-French posts, of which every tenth is untranslated."""
    table = toy.parallel(rows, seed=first).to_pydict()
    table["target"][::10] = table["source"][::10]
    ids = [f"{first + row:07}" for row in range(rows)]
    return pa.table({"id": ids, **table, "source_lang": ["en"] * rows, "target_lang": ["fr"] * rows})


def write_export(directory, files=3, rows=20):
    """Write a directory of small files, each of which is actual_score work item."""
    directory.mkdir(parents=True, exist_ok=True)
    for index in range(files):
        pq.write_table(make_posts(rows, index * rows), directory / f"{index:03}.parquet")
    return directory


def run_cli(*args):
    return main([str(arg) for arg in args])


@contextmanager
def start_process(*command, **options):
    process = subprocess.Popen([str(arg) for arg in command], text=True, **options)
    try:
        yield process
    finally:
        process.kill()
        process.communicate()


def assert_same_results(actual, expected):
    """The same rows, each once, with scores within 1e-6."""
    actual, expected = (table.sort_by("id") for table in (actual, expected))
    for name in ("id", "qe_verdict", "qe_flags"):
        assert actual[name].to_pylist() == expected[name].to_pylist()
    for actual_score, expected_score in zip(
        actual["qe_score"].to_pylist(), expected["qe_score"].to_pylist(), strict=True
    ):
        assert actual_score == expected_score or abs(actual_score - expected_score) < 1e-6
