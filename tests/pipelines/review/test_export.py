import csv
import io
from collections import Counter

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qe_pipelines.outputs.formatting import escape_cell
from qe_pipelines.outputs.scored_dataset import find_scored_datasets
from qe_pipelines.review.annotations import read_rounds
from qe_pipelines.review.sampling import sample_posts
from tests.support.cli import run_cli
from tests.support.results import make_scored_post, write_scored_posts
from tests.support.sheets import make_scored_rows, read_sheet


def draw_sample(directory, **options):
    return sample_posts(find_scored_datasets(directory)[0], **options)


def test_sample_has_top_posts_then_each_stratum(tmp_path):
    posts = make_scored_rows()
    sample = draw_sample(write_scored_posts(tmp_path / "scores", posts), top_count=40, sample_size=30)
    worst = sorted(posts, key=lambda row: row["qe_score"])[:40]
    assert [row["id"] for row in sample.posts[:40]] == [row["id"] for row in worst]
    assert Counter(row["stratum"] for row in sample.posts) == {
        "top": 40,
        "flagged": 10,
        "near": 10,
        "clear": 10,
    }
    assert len({row["id"] for row in sample.posts}) == 70
    assert sum(sample.stratum_sizes.values()) == len(posts)


def test_sample_depends_on_seed_but_not_on_file_boundaries(tmp_path):
    whole, split = (
        write_scored_posts(tmp_path / "whole", make_scored_rows(), 4000),
        write_scored_posts(tmp_path / "cut", make_scored_rows(), 137),
    )
    assert (
        draw_sample(whole, top_count=5, sample_size=9)
        == draw_sample(split, top_count=5, sample_size=9)
        != draw_sample(split, top_count=5, sample_size=9, seed=1)
    )


def test_small_result_is_sampled_whole_without_unscored_rows(tmp_path):
    posts = [
        make_scored_post(1, 0.1, "omission"),
        make_scored_post(2),
        make_scored_post(3),
        make_scored_post(4, None, qe_verdict="unscored"),
    ]
    sample = draw_sample(write_scored_posts(tmp_path / "scores", posts), top_count=100, sample_size=90)
    assert sorted(row["id"] for row in sample.posts) == ["1", "2", "3"]


def test_weight_raises_priority(tmp_path):
    posts = [
        make_scored_post("unread", 0.01, "omission", views=None),
        make_scored_post("famous", 0.4, "omission", views="90000"),
        make_scored_post("read", 0.2, "omission", views="12"),
        make_scored_post("fine", 0.9, views="999999"),
    ]
    sheet = tmp_path / "queue.csv"
    assert (
        run_cli(
            "review",
            "export",
            write_scored_posts(tmp_path / "scores", posts),
            "--output",
            sheet,
            "--weight",
            "views",
        )
        == 0
    )
    assert [(row["id"], row["views"]) for row in read_sheet(sheet)][:2] == [
        ("famous", "90000"),
        ("read", "12"),
    ]


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.text("=+-@,;\t\r\n\"' a", max_size=12), st.sampled_from(",;"), st.sampled_from(",;\t"))
def test_no_cell_is_formula_under_any_delimiter(text, written, expected):
    file = io.StringIO()
    csv.writer(file, delimiter=written, quoting=csv.QUOTE_ALL).writerow(
        ["q1", escape_cell(text, written), "x"]
    )
    cells = [
        cell
        for row in csv.reader(io.StringIO(file.getvalue(), newline=""), delimiter=expected)
        for cell in row
    ]
    assert not any(cell.startswith(tuple("=+-@")) for cell in cells)


def test_every_column_is_escaped_and_truncated(tmp_path):
    posts = [
        make_scored_post("=A1", 0.1, "omission", source="@SUM(1)", target="-" + "😀" * 40000, system="+cmd")
    ]
    assert (
        run_cli(
            "review",
            "export",
            write_scored_posts(tmp_path / "scores", posts),
            "--output",
            tmp_path / "queue.csv",
        )
        == 0
    )
    [row] = read_sheet(tmp_path / "queue.csv")
    assert [row[name][:2] for name in ("id", "source", "target", "system")] == ["'=", "'@", "'-", "'+"]
    assert len(row["target"].encode("utf-16-le")) // 2 < 32767


@pytest.mark.parametrize(
    ("options", "expected_error"),
    [
        (["--weight", "view"], "Did you mean 'views'"),
        (["--weight", "source"], "plain numbers"),
        (["--weight", "views"], "negative"),
        (["--top", "0", "--sample", "0"], "nothing to review"),
        (["--top", "999999"], "at most"),
    ],
)
def test_invalid_option_raises_error(tmp_path, capsys, options, expected_error):
    directory = write_scored_posts(tmp_path / "scores", make_scored_rows(50, views=-1))
    assert run_cli("review", "export", directory, "--output", tmp_path / "queue.csv", *options) == 1
    assert expected_error in capsys.readouterr().err


def test_result_without_text_is_refused(tmp_path, capsys):
    posts = [{name: value for name, value in make_scored_post(1).items() if name not in ("source", "target")}]
    assert (
        run_cli(
            "review",
            "export",
            write_scored_posts(tmp_path / "scores", posts),
            "--output",
            tmp_path / "queue.csv",
        )
        == 1
    )
    assert "--no-text" in capsys.readouterr().err


def test_existing_sheet_is_not_overwritten(tmp_path):
    sheet = tmp_path / "queue.csv"
    sheet.write_text("an afternoon of work")
    assert (
        run_cli(
            "review",
            "export",
            write_scored_posts(tmp_path / "scores", make_scored_rows(50)),
            "--output",
            sheet,
        )
        == 1
    )
    assert sheet.read_text() == "an afternoon of work"


def test_redelivered_stream_rows_count_once(tmp_path):
    posts = [
        post | {"message_id": f"posts/{index}", "message_digest": "d"}
        for index, post in enumerate(make_scored_rows(60))
    ]
    sample = draw_sample(
        write_scored_posts(tmp_path / "scores", posts + posts[:40], 25), top_count=100, sample_size=90
    )
    assert sorted(post["id"] for post in sample.posts) == sorted(post["id"] for post in posts)
    assert sum(sample.stratum_sizes.values()) == 60


def test_sample_has_only_the_rows_of_the_newest_model(tmp_path, capsys):
    directory = write_scored_posts(
        tmp_path / "scores", make_scored_rows(70, qe_model="m0") + make_scored_rows(30, seed=1), 25
    )
    assert run_cli("review", "export", directory, "--output", tmp_path / "queue.csv") == 0
    assert "Left out 70 rows of another model" in capsys.readouterr().err
    assert [row["id"].split("-")[1] for row in read_sheet(tmp_path / "queue.csv")] == ["1"] * 30


def test_only_web_urls_become_links_and_a_workbook_has_no_formulas(tmp_path):
    urls = [
        "https://example.org/t/1?a=1&b=2",
        "javascript:alert(1)",
        "file:///etc/hosts",
        '=HYPERLINK("x")',
        None,
    ]
    posts = [
        make_scored_post(index, index / 10, "omission", url=url, target="=1+1\uffff")
        for index, url in enumerate(urls)
    ]
    directory = write_scored_posts(tmp_path / "scores", posts)
    for name in ("text.csv", "book.xlsx"):
        assert run_cli("review", "export", directory, "--output", tmp_path / name) == 0
    assert [row["url"] for row in read_sheet(tmp_path / "text.csv")] == [urls[0], "", "", "", ""]

    workbook = openpyxl.load_workbook(tmp_path / "book.xlsx")
    cells = [cell for row in workbook.active for cell in row]
    assert [cell.hyperlink.target for cell in cells if cell.hyperlink] == urls[:1]
    assert all(cell.data_type != "f" for cell in cells)
    workbook.active["D2"] = "bad"
    workbook.save(tmp_path / "book.xlsx")
    [annotation] = read_rounds([tmp_path / "book.xlsx"])[0].annotations
    assert (annotation.post["id"], annotation.is_good) == ("0", False)
