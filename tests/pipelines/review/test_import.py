import csv
import io
import json

import numpy as np
import pyarrow.parquet as pq
import pytest

from qe_core import QEError
from qe_core.base.languages import LanguagePair
from qe_core.config.policy import load_policy
from qe_pipelines.outputs.scored_dataset import find_scored_datasets
from qe_pipelines.review.annotations import Annotation, ReviewRound, read_rounds
from qe_pipelines.review.estimates import estimate_metrics
from qe_pipelines.review.sampling import sample_posts
from tests.support.cli import run_cli
from tests.support.results import make_scored_post, write_scored_posts
from tests.support.sheets import fill_in_sheet, get_true_verdict, make_scored_rows, read_sheet, save_sheet
from tests.support.workbooks import make_workbook


@pytest.fixture
def export_sheet(tmp_path):
    def run(posts, *options, name="queue"):
        sheet = tmp_path / f"{name}.csv"
        assert (
            run_cli(
                "review", "export", write_scored_posts(tmp_path / name, posts), "--output", sheet, *options
            )
            == 0
        )
        return sheet

    return run


@pytest.fixture
def import_sheets(capsys):
    def run(*arguments):
        capsys.readouterr()
        assert run_cli("review", "import", *arguments, "--json") == 0
        return json.loads(capsys.readouterr().out)

    return run


def compute_true_metrics(posts, threshold=0.5):
    bad, flagged = np.array(
        [(get_true_verdict(row) == "bad", row["qe_score"] < threshold) for row in posts]
    ).T
    return {"precision": bad[flagged].mean(), "recall": flagged[bad].mean(), "missed": (bad & ~flagged).sum()}


def test_complete_annotation_gives_exact_metrics(export_sheet, import_sheets):
    posts = make_scored_rows(300)
    result = import_sheets(fill_in_sheet(export_sheet(posts, "--top", 10, "--sample", 300)))
    for name, value in compute_true_metrics(posts).items():
        assert result[name] == pytest.approx({"value": value, "low": value, "high": value})


def test_estimates_are_unbiased_and_intervals_cover(tmp_path):
    posts = make_scored_rows()
    [scored] = find_scored_datasets(write_scored_posts(tmp_path / "scores", posts, 4000))
    samples = [sample_posts(scored, top_count=100, sample_size=90, seed=seed) for seed in range(60)]
    annotations = [
        [Annotation(row, get_true_verdict(row) == "good", None) for row in sample.posts] for sample in samples
    ]
    result = [
        estimate_metrics([ReviewRound(sample, sample_annotations)])
        for sample, sample_annotations in zip(samples, annotations, strict=True)
    ]
    for name, value in compute_true_metrics(posts).items():
        values, lows, highs = np.array([getattr(entry, name) for entry in result]).T
        assert values.mean() == pytest.approx(value, rel=0.1)
        assert ((lows <= value) & (value <= highs)).mean() >= 0.88


def test_top_posts_alone_give_no_estimate(export_sheet, import_sheets):
    sheet = export_sheet(make_scored_rows())
    result = import_sheets(
        save_sheet(sheet, [row | {"verdict": "bad"} for row in read_sheet(sheet)[:100]]), "--precision", 0.8
    )
    assert (result["answers"], result["precision"], result["recall"], result["proposals"]) == (
        100,
        None,
        None,
        [],
    )


@pytest.mark.parametrize("budget", [200, 1500])
def test_proposal_maximizes_flags_within_budget(export_sheet, import_sheets, budget):
    by_checks = [
        make_scored_post("bad-link", 0.99, "link_mismatch"),
        make_scored_post("bad-loop", 0.98, "repetition"),
    ] * 20
    posts = make_scored_rows()
    [proposal] = import_sheets(fill_in_sheet(export_sheet(posts + by_checks)), "--budget", budget)[
        "proposals"
    ]
    count, next_count = (
        40 + sum(row["qe_score"] < proposal["review_below"] + more for row in posts) for more in (0, 0.01)
    )
    assert proposal["posts"] == count <= budget < next_count


def test_proposal_counts_judged_rows_by_judge_score(export_sheet, import_sheets):
    cleared = [
        make_scored_post(f"good-{row}") | {"qe_score": 0.01, "qe_judge_score": 1.0} for row in range(30)
    ]
    flagged = [
        make_scored_post(f"bad-{row}", 0.205 if row < 10 else 0.405, "omission") | {"qe_judge_score": None}
        for row in range(30)
    ]
    [proposal] = import_sheets(fill_in_sheet(export_sheet(cleared + flagged)), "--budget", 15)["proposals"]
    assert (proposal["review_below"], proposal["posts"], proposal["met"]) == (0.4, 10, True)


def test_budget_exceeded_by_checks_gives_no_policy(export_sheet, capsys):
    sheet = fill_in_sheet(
        export_sheet([make_scored_post(f"bad-{row}", 0.9, "link_mismatch") for row in range(30)])
    )
    assert run_cli("review", "import", sheet, "--budget", 10) == 0
    printed = capsys.readouterr().out
    assert "no threshold meets the goal" in printed
    assert "review_below" not in printed


def test_too_few_flagged_annotations_are_reported(export_sheet, capsys):
    posts = [make_scored_post(f"bad-{row}", 0.1, "omission") for row in range(2)] + [
        make_scored_post(f"good-{row}") for row in range(40)
    ]
    assert run_cli("review", "import", fill_in_sheet(export_sheet(posts)), "--precision", 0.8) == 0
    assert "fewer than 20 answered posts are not evaluated" in capsys.readouterr().out


def test_proposed_policy_reaches_precision_on_new_data(export_sheet, capsys, tmp_path):
    always_right = [
        row | {"id": "bad-" + row["id"]} if row["qe_score"] < 0.7 else row for row in make_scored_rows(seed=1)
    ]
    posts = make_scored_rows() + [row | {"qe_pair": "en-de"} for row in always_right]
    assert (
        run_cli("review", "import", fill_in_sheet(export_sheet(posts, "--sample", 900)), "--precision", 0.85)
        == 0
    )
    (tmp_path / "policy.toml").write_text(capsys.readouterr().out.split("For the policy file:")[1])
    french, german = (
        load_policy(tmp_path / "policy.toml").resolve(LanguagePair("en", to)).review_below
        for to in ("fr", "de")
    )
    assert french < 0.5 < 0.69 <= german
    assert compute_true_metrics(make_scored_rows(20000, seed=2), french)["precision"] == pytest.approx(
        0.85, abs=0.07
    )


def test_sheet_resaved_by_spreadsheet_gives_same_annotations(export_sheet, tmp_path):
    sheet = fill_in_sheet(export_sheet(make_scored_rows(300)))
    rows = [
        {
            "Notes": "",
            "Source": "",
            "Target": "7",
            "Verdict": f" {row['verdict'].upper()}",
            "Item": row["item"],
        }
        for row in reversed(read_sheet(sheet))
    ]
    assert read_rounds([save_sheet(tmp_path / "queue (1).csv", rows, ";")]) == read_rounds([sheet])


@pytest.mark.parametrize(
    ("verdict", "post_edit", "expected"),
    [
        ("", "- mieux", (False, "- mieux")),
        ("", "'- mieux", (False, "- mieux")),
        ("", "'- un\n - deux ", (True, "- un\n- deux")),
        ("good", "", (True, "- un\n- deux")),
        ("good", "- un\n- 2", (True, "- un\n- 2")),
        ("bad", "", (False, None)),
        ("ＢＡＤ", "", (False, None)),
        ("Bad.", "", (False, None)),
    ],
)
def test_verdict_or_post_edit_is_annotation(export_sheet, verdict, post_edit, expected):
    sheet = export_sheet([make_scored_post(1, 0.1, "omission", target="- un\n- deux")])
    save_sheet(sheet, [read_sheet(sheet)[0] | {"verdict": verdict, "post_edit": post_edit}])
    [annotation] = read_rounds([sheet])[0].annotations
    assert (annotation.is_good, annotation.post_edit) == expected


def test_conflicting_verdicts_are_excluded(export_sheet, tmp_path):
    sheet = fill_in_sheet(export_sheet([make_scored_post(f"bad-{row}", 0.1, "omission") for row in range(3)]))
    rows = read_sheet(sheet)
    [result] = read_rounds(
        [sheet, save_sheet(tmp_path / "second.csv", [rows[0] | {"verdict": "good"}, rows[1]])]
    )
    assert (len(result.annotations), len(result.disputed_posts)) == (2, 1)


@pytest.mark.parametrize(
    ("change", "expected_error"),
    [
        ({"verdict": "yes"}, "Write good or bad"),
        ({"verdict": "ok", "item": "7"}, "is in no"),
        ({"post_edit": "#NAME?"}, "for a formula"),
        ({}, "No post has an answer"),
    ],
)
def test_ambiguous_sheet_raises_error(export_sheet, capsys, change, expected_error):
    sheet = export_sheet(make_scored_rows(50))
    assert run_cli("review", "import", save_sheet(sheet, [row | change for row in read_sheet(sheet)])) == 1
    assert expected_error in capsys.readouterr().err


@pytest.mark.parametrize("column", ["item", "source"])
def test_sheet_with_missing_column_raises_error(export_sheet, capsys, column):
    sheet = fill_in_sheet(export_sheet(make_scored_rows(50)))
    rows = [{name: cell for name, cell in row.items() if name != column} for row in read_sheet(sheet)]
    assert run_cli("review", "import", save_sheet(sheet, rows)) == 1
    assert "with its header as it was" in capsys.readouterr().err


def test_annotations_of_older_model_are_used_for_training_only(export_sheet, import_sheets, tmp_path):
    old = fill_in_sheet(export_sheet(make_scored_rows(100, seed=1, qe_model="m0"), name="old"))
    new = fill_in_sheet(export_sheet(make_scored_rows(100)))
    both = import_sheets(old, new, "--output", tmp_path / "labels")
    assert both["precision"] == import_sheets(new)["precision"]
    assert sum(both["rows"].values()) == len(read_sheet(old)) + len(read_sheet(new))


def test_held_out_threads_and_sources_are_not_in_training_set(export_sheet, import_sheets, tmp_path):
    def import_labels(*sheets):
        import_sheets(*sheets, "--output", tmp_path / "labels")
        return [
            pq.read_table(tmp_path / "labels" / f"{name}.parquet").to_pydict()
            for name in ("train", "held_out")
        ]

    posts = [
        row | {"source": "Thanks!"} if index % 10 == 0 else row
        for index, row in enumerate(make_scored_rows())
    ]
    first = fill_in_sheet(export_sheet(posts))
    held_out_first = import_labels(first)[1]
    train, held_out = import_labels(first, fill_in_sheet(export_sheet(make_scored_rows(seed=1), name="next")))
    assert set(held_out_first["thread_id"]) <= set(held_out["thread_id"])
    assert set(train["thread_id"]).isdisjoint(held_out["thread_id"])
    assert set(train["source"]).isdisjoint(held_out["source"])
    assert train["good"] == [int(name.startswith("good")) for name in train["id"]]
    assert len(train["id"]) > len(held_out["id"]) > 50


def test_foreign_training_file_is_not_overwritten(export_sheet, tmp_path):
    (tmp_path / "train.parquet").write_text("foreign")
    assert (
        run_cli("review", "import", fill_in_sheet(export_sheet(make_scored_rows(50))), "--output", tmp_path)
        == 1
    )
    assert (tmp_path / "train.parquet").read_text() == "foreign"


def test_sheet_sorted_without_its_item_column_is_rejected_until_items_are_cleared(
    export_sheet, import_sheets, capsys
):
    sheet = fill_in_sheet(export_sheet(make_scored_rows(300)))
    expected, rows = import_sheets(sheet), read_sheet(sheet)
    sorted_rows = sorted(rows, key=lambda row: row["verdict"])
    save_sheet(sheet, [row | {"item": old["item"]} for row, old in zip(sorted_rows, rows, strict=True)])
    assert run_cli("review", "import", sheet) == 1
    assert "clear the cells under item" in capsys.readouterr().err
    assert import_sheets(save_sheet(sheet, [row | {"item": ""} for row in sorted_rows])) == expected


def test_stored_sample_of_two_models_gives_labels_but_no_metrics(export_sheet, import_sheets, tmp_path):
    sheet = fill_in_sheet(export_sheet(make_scored_rows(100)))
    key = tmp_path / "queue.review-key.json"
    key.write_text(key.read_text().replace('"m1"', '"m0"', 30))
    result = import_sheets(sheet, "--precision", 0.8, "--output", tmp_path / "labels")
    assert (result["precision"], result["proposals"], sum(result["rows"].values())) == (None, [], 100)


def save_as_windows_1252(sheet, rows):
    text = io.StringIO()
    csv.writer(text, delimiter=";").writerows([rows[0], *map(dict.values, rows)])
    sheet.write_bytes(text.getvalue().encode("cp1252", "replace"))
    return sheet


def test_post_edit_that_lost_characters_in_windows_1252_is_rejected(export_sheet):
    sheet = export_sheet([make_scored_post(1, 0.1, "omission", target="Привет, мир")])
    [row] = read_sheet(sheet)
    [result] = read_rounds([save_as_windows_1252(sheet, [row | {"verdict": "good"}])])
    assert result.annotations[0].post_edit == "Привет, мир"
    with pytest.raises(QEError, match="CSV UTF-8"):
        read_rounds([save_as_windows_1252(sheet, [row | {"post_edit": "Здравствуй, мир"}])])


def test_workbook_and_windows_1252_give_the_same_annotations(export_sheet, tmp_path):
    sheet = export_sheet(
        [make_scored_post(f"00{row}", 0.1, "omission", target=f"été {row}") for row in range(3)]
    )
    rows = [row | {"post_edit": "L’été à 5 €, cœur"} for row in read_sheet(sheet)]
    expected = read_rounds([save_sheet(sheet, rows)])
    assert expected[0].annotations[0].post_edit == "L’été à 5 €, cœur"
    (workbook := tmp_path / "returned.xlsx").write_bytes(make_workbook([rows[0], *map(dict.values, rows)]))
    assert read_rounds([workbook]) == read_rounds([save_as_windows_1252(sheet, rows)]) == expected


def test_post_edit_that_differs_only_in_unicode_normalization_is_no_edit(export_sheet):
    sheet = export_sheet([make_scored_post(1, 0.1, "omission", target="\u00e9t\u00e9")])
    save_sheet(sheet, [read_sheet(sheet)[0] | {"post_edit": "e\u0301te\u0301"}])
    assert read_rounds([sheet])[0].annotations[0].is_good
