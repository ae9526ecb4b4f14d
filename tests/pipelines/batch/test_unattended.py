"""The job as a real process: without a network, under cron, killed, and on a full disk."""

import multiprocessing
import re
import subprocess
import time
from collections import Counter
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path
from random import Random
from subprocess import DEVNULL, PIPE

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from qe_pipelines.outputs import open_result
from tests.support.cli import (
    QE_EXECUTABLE,
    assert_same_results,
    make_posts,
    run_cli,
    start_process,
    write_export,
)
from tests.support.parquet_readers import READERS, read_rows
from tests.support.servers import require_program, wait_until

STARTER = "--model", "starter"
NIGHTLY_PAGE = Path(__file__).parents[3] / "docs" / "nightly.md"


def test_run_opens_no_network_socket(tmp_path):
    trace = [
        require_program("strace"),
        "-f",
        "--seccomp-bpf",
        "-e",
        "trace=connect,bind,listen,sendto",
        "-o",
        tmp_path / "calls",
    ]
    command = [
        QE_EXECUTABLE,
        "score",
        *STARTER,
        write_export(tmp_path / "in"),
        "--output",
        tmp_path / "out",
        "--workers",
        "2",
    ]
    subprocess.run([*trace, *command, "--runner", "DirectRunner"], check=True, stdout=DEVNULL)
    calls = (tmp_path / "calls").read_text().splitlines()
    assert sum("exited with 0" in call for call in calls) >= 3
    # urllib3 binds ::1 for a moment as it is imported, to learn whether there is IPv6.
    assert [call for call in calls if re.search(r"AF_INET|listen\(", call) and '"::1"' not in call] == []


def test_documented_cron_line_runs_in_cron_environment(tmp_path):
    line = re.search(r"^\d+ \d+ \* \* \* (.*)$", NIGHTLY_PAGE.read_text(), re.MULTILINE)[1]
    assert "%" not in line  # cron would take it for a line break
    night = date.today() - timedelta(1)
    (tmp_path / "exports").mkdir()
    pq.write_table(make_posts(30), tmp_path / "exports" / f"{night}.parquet")
    line = line.replace("/opt/forum-qe/.venv/bin/qe", QE_EXECUTABLE).replace("/srv/forum", str(tmp_path))
    bare = {"PATH": "/usr/bin:/bin", "SHELL": "/bin/sh", "HOME": str(tmp_path), "LOGNAME": "forum"}
    run = subprocess.run(line, shell=True, env=bare, cwd=tmp_path, stdin=DEVNULL, capture_output=True)
    assert (run.returncode, run.stdout, run.stderr) == (0, b"", b"")  # cron mails whatever is printed
    assert len(pq.read_table(tmp_path / "scores" / f"qe_night={night}")) == 30


def find_workers(process):
    import psutil

    with suppress(psutil.Error):
        return [
            process
            for process in psutil.Process(process.pid).children()
            if "spawn_main" in " ".join(process.cmdline())
        ]
    return []


def wait_for_shard(run, output):
    before = set(output.glob("_work/*.shard"))
    wait_until(lambda: run.poll() is not None or set(output.glob("_work/*.shard")) != before)


@pytest.mark.soak
def test_killed_workers_and_their_driver_lose_no_row(tmp_path, starter):
    """Two inputs alternate, so that there is always pending work and a previous result."""
    import psutil

    rng, output = Random(0), tmp_path / "out"
    inputs = [write_export(tmp_path / name, files, rows=400) for name, files in (("a", 30), ("b", 31))]
    expected = {len(table): table for table in (starter.score(pq.read_table(process)) for process in inputs)}
    assert run_cli("score", *STARTER, inputs[1], "--output", output) == 0
    kills, finished, resumed, orphans = {"driver": 0, "worker": 0}, 0, 0, []

    while min(kills.values()) < 25 or not finished:
        source = inputs[finished % 2]
        with start_process(
            QE_EXECUTABLE,
            "score",
            *STARTER,
            source,
            "--output",
            output,
            "--workers",
            2,
            stdout=DEVNULL,
            stderr=PIPE,
        ) as run:
            while run.poll() is None and min(kills.values()) < 25:
                # Half of the kills come at any time at all, and half just after a shard is written.
                if rng.random() < 0.5:
                    wait_for_shard(run, output)
                    time.sleep(rng.uniform(0, 0.5))
                else:
                    time.sleep(rng.uniform(0, 3))
                workers = find_workers(run)
                if workers and kills["worker"] <= kills["driver"]:
                    with suppress(psutil.NoSuchProcess):
                        rng.choice(workers).kill()
                        kills["worker"] += 1
                elif run.poll() is None:
                    run.kill()
                    run.wait()
                    kills["driver"] += 1
                    orphans += workers
            assert run.wait(300) in (0, -9), run.stderr.read()

        table = open_result(output).dataset().to_table()
        assert_same_results(table, expected[len(table)])
        with suppress(pa.ArrowInvalid):  # killed during the swap, which readers are told of
            assert pq.read_table(output) == table
        if run.returncode == 0:
            assert len(table) == len(pq.read_table(source)) == len(pq.read_table(output))
            finished, resumed = finished + 1, resumed + bool(open_result(output).manifest["reused_rows"])
    assert resumed
    _, alive = psutil.wait_procs(orphans, timeout=30)
    assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []


@pytest.mark.soak
@pytest.mark.parametrize("workers", [1, 2])
def test_full_disk_fails_run_and_keeps_previous_result(tmp_path, small_disk, starter, workers):
    source, output = write_export(tmp_path / "in", files=20, rows=1_000), small_disk / "out"
    command = [QE_EXECUTABLE, "score", *STARTER, source, "--output", output, "--workers", str(workers)]
    assert run_cli("score", *STARTER, write_export(tmp_path / "earlier"), "--output", output) == 0
    before = pq.read_table(output)
    (small_disk / "filler").write_bytes(bytes(3_800_000))

    run = subprocess.run(command, capture_output=True, text=True)
    assert (run.returncode, run.stderr.count("\n")) == (1, 1)
    assert "No space left" in run.stderr
    assert pq.read_table(output) == before
    (small_disk / "filler").unlink()
    subprocess.run(command, check=True, stdout=DEVNULL)
    assert open_result(output).manifest["reused_rows"]
    assert_same_results(pq.read_table(output), starter.score(pq.read_table(source)))


@pytest.mark.soak
def test_concurrent_runs_leave_one_complete_result(tmp_path):
    inputs = [write_export(tmp_path / name, files, rows=1_000) for name, files in (("a", 20), ("b", 21))]
    first, second = (
        [QE_EXECUTABLE, "score", *STARTER, source, "--output", tmp_path / "out"] for source in inputs
    )
    with start_process(*first, stdout=DEVNULL) as process, start_process(*second, stdout=DEVNULL) as other:
        codes = [process.wait(300), other.wait(300)]
    assert sorted(codes) == [0, 1]
    assert pq.read_table(tmp_path / "out")["id"] == pq.read_table(inputs[codes.index(0)])["id"]


@pytest.mark.soak
def test_200_kills_lose_and_duplicate_no_row(tmp_path, starter):
    """Two inputs with different columns alternately replace the second of two nights."""
    from tests.support.forked_cli import run_with_starter

    context, rng, root = multiprocessing.get_context("forkserver"), Random(0), tmp_path / "nights"
    context.set_forkserver_preload([run_with_starter.__module__])
    night_directory, first_night = root / "qe_night=2027-01-02", make_posts(5, 900)
    exports = [write_export(tmp_path / "a", 4, 10), write_export(tmp_path / "b", 5, 10)]
    pq.write_table(make_posts(10, 500).append_column("views", [range(10)]), exports[1] / "views.parquet")
    pq.write_table(first_night, tmp_path / "first.parquet")
    expected = {}
    for export in exports:
        posts = pa.concat_tables([first_night, pq.read_table(export)])
        expected[len(posts)] = starter.score(posts)

    def start_run(source, night="2027-01-02"):
        args = "score", source, "--night", night, "--output", root
        (process := context.Process(target=run_with_starter, args=args)).start()
        return process

    start_run(tmp_path / "first.parquet", "2027-01-01").join()
    start_time = time.monotonic()
    start_run(exports[0]).join()
    duration, kills, resumed_count = time.monotonic() - start_time, Counter(), 0
    while kills.total() < 200:
        previous = open_result(night_directory).manifest
        run = start_run(exports[previous["rows"] == 40])
        # A third of the kills come at any time, a third just after a shard, and a third in the commit.
        if pattern := rng.choice([None, "_work/*.shard", "_work/swap.json"]):
            before = set(night_directory.glob(pattern))
            while run.is_alive() and set(night_directory.glob(pattern)) <= before:
                time.sleep(0.001)
        run.join(rng.uniform(0, 0.005 if pattern else duration))
        run.kill()
        run.join()
        assert run.exitcode in (0, -9)
        is_committing = (night_directory / "INCOMPLETE.parquet").exists()
        kills["in commit" if is_committing else "elsewhere"] += run.exitcode == -9
        manifest = open_result(night_directory).manifest
        resumed_count += manifest != previous and manifest["reused_rows"] > 0

        table = pa.Table.from_pylist(read_rows(rng.choice(READERS), root))
        assert_same_results(table, expected[len(first_night) + manifest["rows"]])
        if not is_committing:
            ids = duckdb.read_parquet(f"{root}/**/*.parquet", union_by_name=True).select("id").fetchall()
            assert sorted(row[0] for row in ids) == sorted(table["id"].to_pylist())
    print(dict(kills), f"{resumed_count} commits with reused shards")
    assert min(kills["in commit"], kills["elsewhere"], resumed_count) >= 10
