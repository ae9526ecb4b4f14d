import json
import re
from itertools import product

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from qe_pipelines.outputs.staging import StagedOutput
from tests.support.cli import run_cli
from tests.support.judge import INPUT_TOKENS, make_error, start_judge_server
from tests.support.servers import require_program

pytest.importorskip("openai", reason="needs the extra `judge`")

SOURCE = "My printer stopped working."
NOUNS = list(product(("chat", "chien", "voisin", "lapin"), ("jardin", "salon", "garage")))
BAD_TARGETS = [f"Le {who} dort dans le {where}." for who, where in NOUNS]
GOOD_TARGETS = [f"Mon imprimante ne fonctionne plus{ending}" for ending in (".", " !", "…", "")]


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with start_judge_server() as server:
        yield server


def write_input(directory, name, targets):
    directory.mkdir(exist_ok=True)
    ids = [f"{name}{index:02}" for index in range(len(targets))]
    pq.write_table(
        pa.table({"id": ids, "source": [SOURCE] * len(targets), "target": targets}),
        directory / f"{name}.parquet",
    )


@pytest.fixture
def run_job(server, tmp_path):
    """The input has 16 rows in three files, of which the first has no bad row."""
    for name, targets in {"a": GOOD_TARGETS, "b": BAD_TARGETS[:6], "c": BAD_TARGETS[6:]}.items():
        write_input(tmp_path / "input", name, targets)

    def run(*options, budget=5, output="output"):
        options += ("--judge", server.url, "--judge-model", "stand-in", "--judge-budget", budget) * (
            budget is not None
        )
        options += ("--output", tmp_path / output) if output else ()
        return run_cli("score", tmp_path / "input", "--model", "starter", "--pair", "en-fr", *options)

    return run


def read_rows(directory):
    return pa.concat_tables(map(pq.read_table, sorted(directory.glob("part-*.parquet")))).to_pylist()


def assert_lowest_scores_are_judged(rows, count):
    statuses = [row["qe_judge_status"] for row in sorted(rows, key=lambda row: row["qe_score"])]
    assert statuses == ["ok"] * count + ["not_selected"] * (len(rows) - count)


@pytest.mark.parametrize(("worker_count", "budget", "expected_count"), [(1, 5, 5), (2, "25%", 4)])
def test_one_budget_covers_all_shards_and_workers(
    server, run_job, tmp_path, worker_count, budget, expected_count
):
    assert run_job("--workers", worker_count, budget=budget) == 0
    assert_lowest_scores_are_judged(read_rows(tmp_path / "output"), expected_count)
    assert len(server.requests) == expected_count


def test_printed_rows_share_one_budget(server, run_job, capsys):
    assert run_job("--format", "jsonl", output=None) == 0
    assert_lowest_scores_are_judged(list(map(json.loads, capsys.readouterr().out.splitlines())), 5)


def test_totals_are_final_and_drift_histograms_are_local(run_job, tmp_path, capsys):
    run_job(budget=None, output="local")
    assert run_job("--fail-on", "flagged=50%", "--metrics-file", tmp_path / "metrics.prom") == 0
    local, judged = (
        json.loads((tmp_path / name / "_summary.json").read_text()) for name in ("local", "output")
    )
    assert local["summary"]["groups"] == judged["summary"]["groups"]
    manifest = json.loads((tmp_path / "output" / "_manifest.json").read_text())
    assert (manifest["verdicts"]["pass"], sum(manifest["flags"].values())) == (4 + 5, 12 - 5)
    assert "answered for 5 rows: it flagged 0 and cleared 5, with 2,000 input" in capsys.readouterr().out
    metrics = (tmp_path / "metrics.prom").read_text()
    assert re.search(r'qe_run_judge_rows{.*status="ok".*} 5', metrics)
    assert re.search(rf'qe_run_judge_tokens{{.*kind="input_tokens".*}} {5 * INPUT_TOKENS}', metrics)


def test_interrupted_repeated_and_extended_runs_stay_within_budget(server, run_job, tmp_path, monkeypatch):
    def interrupt(*args):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(StagedOutput, "replace_shard", interrupt)
        assert run_job() != 0
    assert 0 < len(server.requests) <= 5
    for _ in range(2):
        assert run_job() == 0
        assert_lowest_scores_are_judged(read_rows(tmp_path / "output"), 5)
    write_input(
        tmp_path / "input", "d", [target.replace("dort", "chante et danse") for target in BAD_TARGETS]
    )
    assert run_job() == 0
    assert len(server.requests) == 5


def test_outage_does_not_fail_the_night_and_a_rerun_completes_it(server, run_job, tmp_path, capsys):
    server.responses = [(503, {"Retry-After": "0.001"}, {})] * 20
    assert run_job() == 0
    rows = read_rows(tmp_path / "output")
    assert all(row["qe_verdict"] == row["qe_local_verdict"] for row in rows)
    output = capsys.readouterr()
    assert "Local verdicts stay for 5 unavailable" in output.out and "HTTP 503" in output.err
    assert run_job() == 0
    assert_lowest_scores_are_judged(read_rows(tmp_path / "output"), 5)
    assert "unavailable" not in capsys.readouterr().out


def test_no_text_keeps_posts_out_of_the_result_and_the_cache(server, run_job, tmp_path):
    server.find_errors = lambda item: [make_error("dort", explanation="Nobody says dort.")]
    assert run_job("--no-text") == 0
    rows = read_rows(tmp_path / "output")
    assert sum(row["qe_flags"] == ["mistranslation"] for row in rows) == 5 and "dort" not in str(rows)
    assert b"dort" not in (tmp_path / "cache/forum-qe/judge/responses.sqlite").read_bytes()


def test_judge_without_budget_is_refused(server, run_job, capsys):
    assert run_job("--judge", server.url, "--judge-model", "stand-in", budget=None) != 0
    assert "Add --judge-budget" in capsys.readouterr().err and not server.requests


@pytest.mark.soak
def test_llama_cpp_server(tmp_path, monkeypatch, capsys):
    """A model this small shows the protocol, not accuracy."""
    require_program("llama-server")
    pytest.importorskip("torch", reason="needs the extra `metricx`")
    from qe_core.clients import chat
    from tests.support.llama import convert_to_gguf, start_llama_server

    write_input(tmp_path / "input", "a", [GOOD_TARGETS[0], *BAD_TARGETS[:2]])
    monkeypatch.setattr(chat, "MAX_OUTPUT_TOKENS", 1024)

    def run(url, api_key, name):
        monkeypatch.setenv("QE_JUDGE_API_KEY", api_key)
        options = ("--judge", url, "--judge-model", "small", "--judge-budget", 3, "--judge-timeout", 900)
        options += (
            "--judge-cache",
            tmp_path / "cache",
            "--judge-concurrency",
            1,
            "--output",
            tmp_path / name,
        )
        assert run_cli("score", tmp_path / "input", "--model", "starter", "--pair", "en-fr", *options) == 0
        counts = json.loads((tmp_path / name / "_summary.json").read_text())["summary"]["judge"]
        return [row["qe_judge_status"] for row in read_rows(tmp_path / name)], counts

    with start_llama_server(convert_to_gguf(tmp_path / "model.gguf"), "right", chat.MAX_OUTPUT_TOKENS) as url:
        assert run(url, "wrong", "unauthorized")[0] == ["unavailable"] * 3
        assert "HTTP 401" in capsys.readouterr().err
        statuses, counts = run(url, "right", "judged")
    # The schema constrains decoding, so an answer is valid unless the model loops inside a string.
    assert set(statuses) <= {"ok", "untrusted", "truncated"} and set(statuses) != {"truncated"}
    assert counts["input_tokens"] > 3 * 300 and counts["output_tokens"] > 3 * 10
    cached_statuses, counts = run(url, "right", "cached")  # the server has stopped
    assert cached_statuses == statuses and "input_tokens" not in counts
