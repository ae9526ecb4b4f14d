import json
import re
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from qe_core.base.errors import QEError
from qe_core.model.persistence import get_builtin_path
from qe_pipelines.cli.commands.demo import DEMO_POSTS_PATH
from qe_pipelines.outputs import find_results, open_result
from tests.support.cli import assert_same_results, make_posts, run_cli, write_export


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_export(tmp_path / "in")


def score(*args, output="out"):
    model = [] if "--model" in args else ["--model", "starter"]
    return run_cli("score", *args, *model, "--output", output)


def test_output_has_each_row_once_in_input_order(starter, capsys):
    assert score("in") == 0
    table, result = pq.read_table("out"), open_result("out")
    assert table == starter.score(pq.read_table("in")) == result.dataset().to_table()
    assert list(result.manifest["inputs"].values()) == [20, 20, 20]
    assert result.manifest["model"] == starter.signature
    assert result.manifest["flags"]["untranslated"] == 6
    assert b"untranslated" in result.location.child("_metrics.prom").read_bytes()
    assert "Wrote 60 rows" in capsys.readouterr().out


def test_workers_do_not_change_results():
    assert score("in", "--workers", 2) == score("in", output="alone") == 0
    assert_same_results(pq.read_table("out"), pq.read_table("alone"))


def test_bad_rows_are_marked_and_the_rest_scored(tmp_path):
    good = {"source": "I lost my phone.", "target": "J'ai perdu mon téléphone."}
    odd = {"source": "I lost <s> my\0 phone.", "target": "J'ai perdu <s> mon\0 téléphone."}
    lines = [json.dumps(good), "{cut", json.dumps(good | {"target": None}), json.dumps(odd), json.dumps(good)]
    (tmp_path / "a.jsonl").write_text("\n".join(lines))
    assert score("a.jsonl", "--pair", "en-fr") == 0
    rows = pq.read_table("out").to_pylist()
    assert [row["qe_flags"] == ["bad_row"] for row in rows] == [False, True, True, False, False]
    assert [row["qe_score"] is None for row in rows] == [False, True, True, False, False]
    assert "Line 2 of a.jsonl" in rows[1]["qe_findings"][0]["message"]
    assert "qe_read_error" not in rows[0]


@pytest.mark.parametrize(("name", "content"), [("a.jsonl", ""), ("a.csv", ""), ("a.csv", "source,target\n")])
@pytest.mark.parametrize("options", [[], ["--no-text"]])
def test_empty_input_gives_empty_output(tmp_path, name, content, options):
    (tmp_path / name).write_text(content)
    assert score(name, *options) == 0
    table = pq.read_table("out")
    assert (len(table), table.schema.field("qe_score").type) == (0, pa.float64())


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["absent.csv"], "no file or directory .*absent.csv"),
        (["in", "--column", "source=body"], "no column 'body'"),
        (["in", "--column", "sorce=id"], "Did you mean 'source'"),
        (["in", "--model", "absent"], "no model at absent"),
        (["in", "--policy", "absent.toml"], "absent.toml"),
        (["in", "--fail-on", "omision"], "Did you mean 'omission'"),
        (["in", "--no-text", "--keep", "titel"], "no column 'titel'"),
        (["in", "--night", "last"], "not a date"),
        (["in", "--night", "2027-01-01..2027-01-02"], "same input"),
        (["in-{night}"], "no night is given"),
        (["in", "--runner", "dask"], "needs a scheduler|not installed"),
        (
            ["in", "--runner", "DirectRunner", "--beam", "direct_running_mode=multi_processing"],
            "no Beam options",
        ),
        (["in/000.parquet", "."], "overlap"),
        (["s3://key:se/cret@bucket/in"], "secret key"),
    ],
)
def test_invalid_argument_fails_before_writing(tmp_path, capsys, args, cause):
    assert score(*args) == 1
    assert re.search(cause, capsys.readouterr().err)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("damage", [lambda data: data[:-1], lambda data: data[:-1] + bytes([data[-1] ^ 1])])
def test_corrupt_model_file_is_named_in_error(tmp_path, capsys, damage):
    file = max(shutil.copytree(get_builtin_path() / "starter", tmp_path / "copy").glob("heads/*"))
    file.write_bytes(damage(file.read_bytes()))
    assert score("in", "--model", "copy") == 1
    assert file.name in capsys.readouterr().err


@pytest.mark.parametrize("name", ["notes.txt", "_manifest.json", "_work/0123456789abcdef.parquet"])
def test_foreign_directory_is_not_modified(tmp_path, capsys, name):
    file = tmp_path / "out" / name
    file.parent.mkdir(parents=True)
    file.write_text("{}")
    assert score("in") == 1
    assert name in capsys.readouterr().err
    assert [(path, path.read_text()) for path in (tmp_path / "out").rglob("*.*")] == [(file, "{}")]


def test_foreign_files_survive_rerun(tmp_path):
    score("in")
    (tmp_path / "out" / "report.html").write_text("mine")
    assert score("in/000.parquet") == 0
    assert (tmp_path / "out" / "report.html").read_text() == "mine"
    pq.write_table(make_posts(1), "out/mine.parquet")
    assert score("in") == 1
    assert pq.read_table("out/mine.parquet") == make_posts(1)


def test_rerun_replaces_entire_result(tmp_path):
    score("in")
    score("in")
    assert open_result("out").manifest["reused_rows"] == 60

    (tmp_path / "in" / "002.parquet").unlink()
    pq.write_table(make_posts(5, 900), "in/001.parquet")
    score("in")
    assert open_result("out").manifest["reused_rows"] == 20
    assert pq.read_table("out")["id"] == pq.read_table("in")["id"]

    (tmp_path / "policy.toml").write_text("review_below = 0.9")
    score("in", "--policy", "policy.toml")
    assert pq.read_table("out")["qe_policy"].to_pylist() == [open_result("out").manifest["policy"]] * 25
    assert open_result("out").manifest["policy"].startswith("custom")


@pytest.mark.parametrize("byte_range", [slice(-50, None), slice(4, 200)], ids=["footer", "pages"])
def test_corrupt_input_keeps_shards_and_previous_result(tmp_path, capsys, byte_range):
    pq.write_table(make_posts(3, 500), "earlier.parquet")
    score("earlier.parquet")
    before, file = pq.read_table("out"), tmp_path / "in" / "001.parquet"
    content = file.read_bytes()
    broken = bytearray(content)
    broken[byte_range] = bytes(len(content[byte_range]))
    file.write_bytes(broken)

    assert score("in") == 1
    assert "001.parquet cannot be read" in capsys.readouterr().err
    assert pq.read_table("out") == before
    file.write_bytes(content)
    assert score("in") == 0
    assert (open_result("out").manifest["reused_rows"], len(pq.read_table("out"))) == (40, 60)


def test_corrupt_part_is_rescored(tmp_path):
    score("in")
    before = pq.read_table("out")
    min((tmp_path / "out").glob("part-*")).write_bytes(b"PAR1")
    assert score("in") == 0
    assert pq.read_table("out") == before


def test_mostly_unscored_rows_fail_and_never_replace_a_good_result(capsys):
    pq.write_table(make_posts(9).select(["source", "target"]), "other.parquet")
    assert score("other.parquet", "--pair", "en-ja") == 1
    assert "mostly as unsupported_pair" in capsys.readouterr().err
    assert (len(pq.read_table("out")), open_result("out").manifest["succeeded"]) == (9, False)
    assert score("in") == 0
    assert score("other.parquet", "--pair", "en-ja") == 1
    assert len(pq.read_table("out")) == 60


@pytest.mark.parametrize(
    ("gate", "code"),
    [("untranslated=9%", 3), ("untranslated=10%", 0), ("fail", 3), ("unscored", 0), ("drift", 0)],
)
def test_quality_gate_sets_exit_code(gate, code):
    assert score("in", "--fail-on", gate) == code
    assert len(pq.read_table("out")) == 60


def test_drift_from_earlier_nights_can_fail_a_night():
    rows = make_posts(600)
    pq.write_table(rows, "2027-01-01.parquet")
    pq.write_table(rows.set_column(2, "target", rows["source"]), "2027-01-02.parquet")
    codes = [score("{night}.parquet", "--night", f"2027-01-0{day}", "--fail-on", "drift") for day in (1, 2)]
    assert codes == [0, 3]


def test_backfill_continues_after_missing_input(capsys):
    for day in (1, 3):
        pq.write_table(make_posts(day), f"posts-{day:02}.parquet")
    assert score("posts-{night:%d}.parquet", "--night", "2027-01-01..2027-01-03") == 1
    assert "2027-01-02: There is no file" in capsys.readouterr().err
    assert [result.night.day for result in find_results("out")] == [1, 3]
    assert pq.read_table("out")["qe_night"].to_pylist() == ["2027-01-01", *["2027-01-03"] * 3]
    assert score("in") == 1


def test_no_text_redacts_all_outputs(tmp_path, capsys):
    row = {
        "id": "1",
        "title": "Zebedee",
        "qe_comment": "Zebedee",
        "site": "fr",
        "views": 4,
        "source": "See https://zebedee.example/a now.",
    }
    rows = [row | {"target": "Voir https://zebedee.example/b maintenant."}] * 2
    (tmp_path / "a.jsonl").write_text("\n".join([*map(json.dumps, rows), '{"source": "Zebedee']))
    assert score("a.jsonl", "--pair", "en-fr", "--no-text", "--keep", "site") == 0
    stored = pq.read_table("out").to_pylist()
    assert (stored[0]["views"], stored[0]["site"]) == (4, "fr")
    assert ("link_mismatch", None) in [(item["code"], item["message"]) for item in stored[0]["qe_findings"]]
    everything = [stored, capsys.readouterr(), [file.read_bytes() for file in (tmp_path / "out").iterdir()]]
    assert "ebedee" not in str(everything)


def test_input_partition_column_is_renamed():
    assert score("in", "--night", "2027-01-01", output="old") == score("old", "--night", "2027-01-02") == 0
    row = pq.read_table("out").to_pylist()[0]
    assert (row["qe_night_original"], row["qe_night"]) == ("2027-01-01", "2027-01-02")


def test_open_result_on_root_suggests_partition():
    assert score("in", "--night", "2027-01-01") == 0
    with pytest.raises(QEError, match=r"Name one, like .*qe_night=2027-01-01"):
        open_result("out")


def test_no_arguments_prints_commands(capsys):
    with pytest.raises(SystemExit):
        run_cli()
    assert "score translations and flag the bad ones" in capsys.readouterr().out


def test_superseded_failure_is_not_published(tmp_path):
    def get_exit_code_and_success(path, night):
        code = score(path, "--night", night, "--metrics-file", "qe.prom")
        return code, bool(re.search(r"^qe_run_success{.*} 1.0$", (tmp_path / "qe.prom").read_text(), re.M))

    assert get_exit_code_and_success("in", "2027-01-02") == (0, True)
    assert get_exit_code_and_success("absent.csv", "2027-01-01") == (1, True)
    assert get_exit_code_and_success("absent.csv", "2027-01-03") == (1, False)


def test_bytes_and_nanoseconds_can_be_printed(capsys):
    posted = pa.array([1_000_001_001], pa.timestamp("ns"))
    pq.write_table(pa.table({"source": [b"Thanks"], "target": [b"Merci"], "posted": posted}), "a.parquet")
    assert run_cli("score", "--model", "starter", "a.parquet", "--pair", "en-fr", "--format", "jsonl") == 0
    row = json.loads(capsys.readouterr().out)
    assert (row["target"], row["posted"]) == ("Merci", "1970-01-01 00:00:01.000001")
    assert run_cli("score", "--model", "starter", "a.parquet", "--pair", "en-fr") == 0
    assert "Merci" in capsys.readouterr().out


def test_swapped_columns_are_reported(capsys):
    score("in")
    assert "swapped" not in capsys.readouterr().err
    score("in", "--column", "source=target", "--column", "target=source")
    assert "look swapped" in capsys.readouterr().err


def test_preview_prints_rows_without_control_characters(tmp_path, capsys):
    (tmp_path / "a.jsonl").write_text('{"n": NaN, "source": "[red]Hello\\u001b[2J my friend", "target": ""}')
    assert run_cli("score", "--model", "starter", "a.jsonl", "--pair", "en-fr", "--format", "jsonl") == 0
    row = json.loads(capsys.readouterr().out)
    assert (row["n"], row["qe_flags"]) == (None, ["empty_target"])
    assert run_cli("score", "--model", "starter", "a.jsonl", "--pair", "en-fr") == 0
    assert "[red]Hello [2J my friend" in capsys.readouterr().out


def test_features(starter):
    assert run_cli("features", "in", "--model", "starter", "--output", "out") == 0
    assert pq.read_table("out") == starter.extract_features(pq.read_table("in"))
    assert score("in") == 1


def test_demo_prints_findings(capsys):
    assert run_cli("demo") == 0
    output = capsys.readouterr().out
    assert f"of {len(DEMO_POSTS_PATH.read_bytes().splitlines())} sample posts" in output
    assert "49.90 became 94,90" in output
    assert "post-02" not in output
