import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from qe_pipelines.outputs.scored_dataset import find_scored_datasets
from qe_pipelines.report import top_findings
from qe_pipelines.report.content import build_report_content, compute_wilson_interval
from qe_pipelines.report.highlight import split_highlights
from qe_pipelines.report.history import read_history
from tests.support.cli import make_posts, run_cli
from tests.support.results import make_scored_post, write_scored_posts


def build_content(*directories, max_posts=500):
    return build_report_content(read_history(list(map(str, directories))), max_posts)


@given(st.text(max_size=30), st.lists(st.tuples(st.integers(0, 35), st.integers(0, 35)), max_size=4))
def test_fragments_cover_text_and_mark_exactly_the_spans(text, spans):
    actual = split_highlights(text, spans)
    assert "".join(fragment for _, fragment in actual) == text
    marked = [kind != "plain" for kind, fragment in actual for _ in fragment]
    assert marked == [any(start <= offset < end for start, end in spans) for offset in range(len(text))]


def test_long_post_is_elided_around_findings():
    actual = split_highlights("a" * 50_000 + "22.6" + "b" * 50_000, [(50_000, 50_004)])
    assert ("mark", "22.6") in actual
    assert actual.count(("gap", "49,600 more characters")) == 2


@pytest.mark.parametrize(("hit_count", "rows"), [(0, 10), (3, 50), (10, 10), (450, 10_000)])
def test_wilson_interval_matches_scipy(hit_count, rows):
    expected = binomtest(hit_count, rows).proportion_ci(method="wilson")
    assert compute_wilson_interval(hit_count, rows) == pytest.approx(tuple(expected), abs=1e-4)


@pytest.mark.parametrize("buffer_size", [10, 20_000])
def test_frequent_flag_does_not_displace_rare_flags(tmp_path, monkeypatch, buffer_size):
    monkeypatch.setattr(top_findings, "_MAX_BUFFERED_ROWS", buffer_size)
    rows = [make_scored_post("link", 0.9, "link_mismatch"), make_scored_post("mild", 0.45, "omission")]
    rows += [make_scored_post(f"empty {row}", 0.0, "empty_target") for row in range(300)]
    rows += [
        make_scored_post("grave", 0.1, "omission"),
        make_scored_post("german", 0.4, "omission", qe_pair="en-de"),
        make_scored_post("fine"),
    ]
    actual = build_content(write_scored_posts(tmp_path / "scores", rows, 50), max_posts=6)["posts"]
    assert [row["id"] for row in actual] == ["empty 0", "grave", "link", "german", "empty 1", "mild"]


def test_stream_compaction_during_read_loses_no_rows(tmp_path):
    directory = tmp_path / "stream"
    write_scored_posts(directory, [make_scored_post(1), make_scored_post(2)])
    file = next(directory.iterdir()).rename(directory / "stream-20270101T000000000000-0123abcd.parquet")
    [scored] = find_scored_datasets(str(directory))
    file.unlink()
    assert [len(rows) for rows in scored.iter_batches(["id"])] == [2]


def run_score(table, directory, *options):
    pq.write_table(table, directory.parent / "posts.parquet")
    assert run_cli("score", directory.parent / "posts.parquet", "--output", directory, *options) == 0
    return directory


def test_runs_are_sorted_and_merged_by_date(tmp_path):
    run_score(make_posts(30), tmp_path / "one", "--night", "2027-01-01")
    run_score(make_posts(20), tmp_path / "one", "--night", "2027-01-02")
    run_score(make_posts(50), tmp_path / "two", "--night", "2027-01-02")
    actual = build_content(tmp_path / "two", tmp_path / "one", tmp_path / "two")
    rows = {night["name"]: night["groups"][0]["counts"]["rows"] for night in actual["nights"]}
    assert list(rows.items()) == [("2027-01-01", 30), ("2027-01-02", 70)]
    assert sum("untranslated" in row["flags"] for row in actual["posts"]) == 7


def test_undated_runs_are_compared_in_argument_order(tmp_path):
    after = make_posts(300).to_pydict()
    after["target"][1::4] = [""] * 75
    directories = (
        run_score(make_posts(400), tmp_path / "before"),
        run_score(pa.table(after), tmp_path / "after"),
    )
    assert build_content(*directories)["groups"][0]["state"] == "quality_fell"
    assert build_content(*reversed(directories))["groups"][0]["state"] == "steady"


def test_only_an_earlier_report_is_overwritten(tmp_path, capsys):
    directory, page = (
        write_scored_posts(tmp_path / "scores", [make_scored_post(1)]),
        tmp_path / "new" / "report.html",
    )
    assert (
        run_cli("report", directory, "--output", page) == run_cli("report", directory, "--output", page) == 0
    )
    page.write_text("<p>my own page</p>")
    assert (
        run_cli("report", directory, "--output", page)
        == run_cli("report", directory, "--output", tmp_path)
        == 1
    )
    assert page.read_text() == "<p>my own page</p>"
    assert "not a forum-qe report" in capsys.readouterr().err


def test_directory_without_scores_raises_error(tmp_path, capsys):
    pq.write_table(make_posts(3), tmp_path / "posts.parquet")
    for given_path in (tmp_path, tmp_path / "absent", tmp_path / "posts.parquet"):
        assert run_cli("report", given_path, "--output", tmp_path / "report.html") == 1
        assert f"{given_path} has no finished scores" in capsys.readouterr().err


@pytest.mark.parametrize("command", ["report", "review export"])
def test_features_directory_is_rejected(tmp_path, capsys, command):
    pq.write_table(make_posts(3), tmp_path / "posts.parquet")
    assert run_cli("features", tmp_path / "posts.parquet", "--output", tmp_path / "features") == 0
    assert run_cli(*command.split(), tmp_path / "features", "--output", tmp_path / "out.csv") == 1
    assert "contains features. Give the --output of qe score" in capsys.readouterr().err
