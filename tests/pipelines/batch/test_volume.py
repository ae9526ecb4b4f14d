"""Runs on an export that is empty or far smaller than usual."""

from pathlib import Path

import pyarrow.parquet as pq
import pytest

from tests.support.cli import make_posts, run_cli
from tests.support.summaries import sum_samples


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def score_rows(row_count, *args, day=None):
    pq.write_table(make_posts(row_count), "a.parquet") if row_count else Path("a.csv").write_text("")
    night = ["--night", f"2027-01-{day:02}"] if day else []
    options = "--model", "starter", "--output", "out", "--metrics-file", "qe.prom"
    return run_cli("score", "a.parquet" if row_count else "a.csv", *options, *night, *args)


@pytest.mark.parametrize("days", [(None, None), (1, 1), (1, 2)], ids=["undated", "same night", "next night"])
def test_empty_export_fails_and_keeps_result(days, capsys):
    assert score_rows(30, day=days[0]) == 0
    assert score_rows(0, day=days[1]) == 1
    assert "--allow-empty" in capsys.readouterr().err
    assert (len(pq.read_table("out")), sum_samples(Path("qe.prom"), "qe_run_success")) == (30, 0)
    assert score_rows(0, "--allow-empty", day=days[1]) == 0
    assert len(pq.read_table("out")) == (30 if days == (1, 2) else 0)


def test_far_smaller_night_alerts(capsys):
    def get_outcome(row_count, day, *args):
        exit_code = score_rows(row_count, "--fail-on", "volume", *args, day=day)
        has_message = "Far fewer rows" in capsys.readouterr().err
        return exit_code, has_message, sum_samples(Path("qe.prom"), "qe_run_volume_alert")

    assert get_outcome(400, 1) == get_outcome(160, 2) == (0, False, 0)
    assert get_outcome(20, 3) == get_outcome(20, 3) == get_outcome(20, 4) == (3, True, 1)
    assert get_outcome(20, 4, "--new-baseline") == (0, False, 0)


@pytest.mark.parametrize("day", [None, 1])
def test_far_smaller_replacement_alerts(day, capsys):
    assert score_rows(400, day=day) == score_rows(20, day=day) == 0
    assert "Far fewer rows than usual: 20 against 400" in capsys.readouterr().err
