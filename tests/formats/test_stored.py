"""What release 0.1.0 stored, other than models, opens whole. What a later release stores is refused.

The directories were written with model-1 from toy posts, and are never regenerated. A new format adds one.
"""

import json
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from qe_pipelines.outputs import open_result
from qe_pipelines.report.content import build_report_content
from qe_pipelines.report.history import read_history
from tests.support.brokers import Redis
from tests.support.cli import make_posts, run_cli

SAMPLES = Path(__file__).parent
MODEL = "--model", SAMPLES / "model-1"
GOOD_NIGHT, BAD_NIGHT = "nights-1/qe_night=2027-01-01", "nights-1/qe_night=2027-01-02"


@pytest.fixture(autouse=True)
def copy_samples(tmp_path, monkeypatch):
    for name in ("nights-1", "stopped-1", "stream-1", "review-1"):
        shutil.copytree(SAMPLES / name, tmp_path / name)
    monkeypatch.chdir(tmp_path)
    half_empty = make_posts(120).to_pydict()
    half_empty["target"][1::2] = [""] * 60
    pq.write_table(pa.table(half_empty), "half_empty.parquet")


@pytest.fixture
def redis(tmp_path_factory):
    """Holds the six messages of stream-1 and two more, in both of the forms that a message may have."""
    server = Redis(tmp_path_factory.mktemp("redis"))
    for number, row in enumerate(make_posts(8).to_pylist(), 1):
        server.client.xadd("posts", row if number % 2 else {"json": json.dumps(row)}, id=f"{number}-0")
    yield server
    server.stop()


def test_results_are_read_and_reported():
    assert open_result(GOOD_NIGHT).dataset().to_table()["id"] == make_posts(120, 1000)["id"]
    content = build_report_content(read_history(["nights-1"]), 500)
    assert [night["groups"][0]["counts"]["flagged"] for night in content["nights"]] == [12, 72]
    [group] = content["groups"]
    assert (group["before"]["untranslated"], len(content["posts"])) == (12, 72)
    assert "empty_target rose from 0.0% to 50.0%" in group["message"]


@pytest.mark.parametrize("options", [["--output", "nights-1"], ["--output", "new", "--reference", "kept"]])
def test_stored_baseline_is_used(options, capsys):
    shutil.move(GOOD_NIGHT, "kept")  # so that only the bad night's stored baseline knows of it
    assert (
        run_cli(
            "score", "half_empty.parquet", "--night", "2027-01-03", "--fail-on", "drift", *MODEL, *options
        )
        == 3
    )
    assert "empty_target rose from 0.0% to 50.0%" in capsys.readouterr().err


def test_stored_result_is_replaced_atomically():
    assert (
        run_cli("score", "half_empty.parquet", "--night", "2027-01-01", "--output", "nights-1", *MODEL) == 0
    )
    assert pq.read_table(GOOD_NIGHT)["id"] == make_posts(120)["id"]


def test_interrupted_commit_is_replayed_by_failing_run():
    Path("cut.parquet").write_bytes(b"PAR1")
    assert run_cli("score", "half_empty.parquet", "cut.parquet", "--output", "stopped-1", *MODEL) == 1
    assert pq.read_table("stopped-1")["id"] == make_posts(3)["id"]


def test_stream_resumes_without_duplicates(redis):
    assert run_cli("stream", redis.get_url("posts"), "--until-empty", "--output", "stream-1", *MODEL) == 0
    assert pq.read_table("stream-1")["id"].to_pylist() == make_posts(8)["id"].to_pylist()
    assert len(list(Path("stream-1").glob("stream-*.parquet"))) == 1


@pytest.mark.parametrize(("directory", "rows"), [("stream-1", 6), ("nights-1", 120)])
def test_scores_are_exported_for_review(directory, rows):
    assert run_cli("review", "export", directory, "--output", "queue.csv") == 0
    assert sum(json.loads(Path("queue.review-key.json").read_text())["sizes"].values()) == rows


def test_sheet_is_imported_with_its_key(capsys):
    assert (
        run_cli("review", "import", "review-1/queue.csv", "--budget", 20, "--output", "labels", "--json") == 0
    )
    summary = json.loads(capsys.readouterr().out)
    assert (summary["answers"], summary["precision"]["value"], summary["missed"]["value"]) == (9, 1, 0)
    assert [(proposal["review_below"], proposal["posts"]) for proposal in summary["proposals"]] == [
        (0.92, 20)
    ]
    assert summary["rows"] == {"train.parquet": 6, "held_out.parquet": 3}
    edits = pq.read_table("labels")["post_edit"].to_pylist()
    assert "Le modérateur a installé le vieux routeur dans la cuisine lundi." in edits


def set_later_format(pattern):
    [file] = Path().glob(pattern)
    if file.suffix == ".json":
        file.write_text(json.dumps(json.loads(file.read_text()) | {"format": 99}))
    else:
        table = pq.ParquetFile(file).read().replace_schema_metadata({"forum-qe": '{"format": 99}'})
        pq.write_table(table, file)


def read_files(directory):
    return {file: file.read_bytes() for file in Path(directory).rglob("*") if file.is_file()}


@pytest.mark.parametrize(
    ("file", "command"),
    [
        (f"{BAD_NIGHT}/_manifest.json", "report nights-1 --output report.html"),
        (f"{BAD_NIGHT}/_manifest.json", "score half_empty.parquet --night 2027-01-02 --output nights-1"),
        (f"{BAD_NIGHT}/_summary.json", "report nights-1 --output report.html"),
        (f"{BAD_NIGHT}/_summary.json", f"score half_empty.parquet --output new --reference {BAD_NIGHT}"),
        ("stream-1/*.parquet", "report stream-1 --output report.html"),
        ("review-1/*.json", "review import review-1/queue.csv"),
    ],
)
def test_later_format_is_refused_and_unchanged(file, command, capsys):
    set_later_format(file)
    directory = file.partition("/")[0]
    before = read_files(directory)
    assert run_cli(*command.split()) == 1
    stderr = capsys.readouterr().err
    assert all(text in stderr for text in (directory, "later release", "Upgrade forum-qe"))
    assert read_files(directory) == before


def test_stream_consumes_nothing_if_directory_has_later_format(redis, capsys):
    set_later_format("stream-1/*.parquet")
    before = read_files("stream-1")
    assert run_cli("stream", redis.get_url("posts"), "--until-empty", "--output", "stream-1", *MODEL) == 1
    assert "Upgrade forum-qe" in capsys.readouterr().err
    assert (read_files("stream-1"), redis.client.xinfo_groups("posts")) == (before, [])
