"""`qe score` on a real PostgreSQL server."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pyarrow.parquet as pq
import pytest

from tests.benchmarks.readers import GENERATED_ROWS, READ_SCRIPT
from tests.benchmarks.timing import measure_command
from tests.support import discourse
from tests.support.cli import QE_EXECUTABLE, run_cli
from tests.support.servers import wait_until

pytestmark = pytest.mark.usefixtures("set_time_zone")
FLAGS = ("--model", "starter", "--pair", "en-fr")


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_one_command_scores_a_night_and_the_report_links_to_the_posts(
    postgresql, forum_database, tmp_path, capsys
):
    uri, output = postgresql.get_uri(forum_database), tmp_path / "scores"
    flags = ["--query", "discourse", "--night", f"2027-01-06..{discourse.NIGHT}", "--output", output, *FLAGS]
    assert run_cli("score", uri, *flags, "--metrics-file", tmp_path / "qe.prom") == 0
    assert run_cli("report", output, "--output", tmp_path / "report.html") == 0
    assert pq.read_table(output / "qe_night=2027-01-06")["id"].to_pylist() == ["post-8-fr"]
    table = pq.read_table(output / f"qe_night={discourse.NIGHT}")
    assert table["id"].to_pylist() == discourse.EXPECTED_IDS
    assert "number_mismatch" in table["qe_flags"][2].as_py()
    assert "https://forum.example/t/1/10" in (tmp_path / "report.html").read_text()
    assert not any(b"hunter2" in content for content in read_files(tmp_path).values())
    assert "hunter2" not in str(capsys.readouterr())


def test_repeated_run_reuses_finished_parts(postgresql, forum_database, tmp_path):
    flags = ["--query", "discourse", "--night", discourse.NIGHT, "--output", tmp_path, *FLAGS]
    assert [run_cli("score", postgresql.get_uri(forum_database), *flags) for _ in range(2)] == [0, 0]
    manifest = json.loads((tmp_path / f"qe_night={discourse.NIGHT}" / "_manifest.json").read_text())
    assert manifest["reused_rows"] == len(discourse.EXPECTED_IDS)


def test_range_of_nights_needs_a_query_that_selects_one(postgresql, tmp_path, capsys):
    (tmp_path / "all.sql").write_text("SELECT 'a' AS source, 'b' AS target")
    flags = [
        "--query",
        tmp_path / "all.sql",
        "--night",
        "2027-01-01..2027-01-02",
        "--output",
        tmp_path / "out",
    ]
    assert run_cli("score", postgresql.get_uri(), *flags, *FLAGS) == 1
    assert "the same input" in capsys.readouterr().err


def test_lost_connection_fails_the_run_and_keeps_the_last_result(postgresql, tmp_path, capsys):
    query, output = tmp_path / "query.sql", tmp_path / "scores"
    arguments = ["score", postgresql.get_uri(), "--query", query, "--output", output, *FLAGS]
    query.write_text("SELECT 'Thank you' AS source, 'Merci' AS target")
    assert run_cli(*arguments) == 0
    last_result = read_files(output)
    # The server sends several batches of rows, and is terminated while it sleeps before the last row.
    query.write_text(
        """SELECT repeat('Thank you ', 50) AS source, 'Merci' AS target,
        CASE WHEN n = 30000 THEN pg_sleep(60)::text END AS pause FROM generate_series(1, 30000) AS n"""
    )
    terminate = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    with ThreadPoolExecutor(1) as executor:
        terminated = executor.submit(wait_until, lambda: postgresql.fetch_rows(terminate))
        assert run_cli(*arguments) == 1
    assert terminated.result() == [(True,)]
    assert read_files(output) == last_result
    error = capsys.readouterr().err
    assert f"Cannot read postgresql://forum@127.0.0.1:{postgresql.port}/postgres" in error
    assert "hunter2" not in error


@pytest.mark.parametrize("flags", [["--encoding", "nonsense"], ["--format", "jsonl", "EXTRA"]])
def test_usage_error_contains_no_password(postgresql, flags):
    command = [
        QE_EXECUTABLE,
        "score",
        "-",
        *(postgresql.get_uri() if flag == "EXTRA" else flag for flag in flags),
    ]
    process = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert (process.returncode, "hunter2" in process.stderr) == (2, False)


@pytest.mark.soak
def test_million_rows_are_read_in_flat_memory(postgresql, tmp_path):
    def measure_peak_mb(row_count):
        (tmp_path / "query.sql").write_text(GENERATED_ROWS.format(row_count))
        return measure_command(
            sys.executable, "-c", READ_SCRIPT, postgresql.get_uri(), tmp_path / "query.sql"
        ).peak_mb

    assert measure_peak_mb(1_000_000) < 1.2 * measure_peak_mb(200_000)  # the extra rows hold 165 MB
