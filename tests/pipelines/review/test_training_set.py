import itertools

import pyarrow.parquet as pq
import pytest

from qe_pipelines.review.annotations import Annotation, ReviewRound
from qe_pipelines.review.training import HELD_OUT_FILE, TRAIN_FILE, update_training_set
from qe_pipelines.storage.locations import Location
from tests.support.cli import run_cli
from tests.support.results import make_scored_post, write_scored_posts
from tests.support.sheets import make_scored_rows, read_sheet, save_sheet

OLD_POSTS, NEW_POSTS = make_scored_rows(213), make_scored_rows(200, seed=1)


def add_labels(directory, posts, is_good=True, disputed_posts=()):
    review_round = ReviewRound(None, [Annotation(post, is_good, None) for post in posts], disputed_posts)
    return update_training_set(Location.from_uri(directory), [review_round])


def read_labels(path):
    return {row["id"]: row["good"] for row in pq.read_table(path).to_pylist()}


def test_new_sheet_adds_to_the_stored_labels_and_corrects_them(tmp_path):
    add_labels(tmp_path, OLD_POSTS)
    add_labels(tmp_path, [*NEW_POSTS[:5], OLD_POSTS[0]], is_good=False, disputed_posts=OLD_POSTS[1:2])
    expected = {post["id"]: 1 for post in OLD_POSTS[2:]} | {
        post["id"]: 0 for post in (*NEW_POSTS[:5], OLD_POSTS[0])
    }
    assert read_labels(tmp_path) == expected


def test_crash_at_any_write_mixes_no_versions_and_loses_no_label(tmp_path, monkeypatch):
    def crash_on_call(method):
        def call(*arguments):
            if next(calls) == crash_index:
                raise KeyboardInterrupt
            return method(*arguments)

        return call

    new_ids = {post["id"] for post in NEW_POSTS}
    for crash_index in range(5):
        directory, calls = tmp_path / str(crash_index), itertools.count()
        add_labels(directory, OLD_POSTS)
        with monkeypatch.context() as patch:
            for name in ("write_bytes", "delete"):
                patch.setattr(Location, name, crash_on_call(getattr(Location, name)))
            with pytest.raises(KeyboardInterrupt):
                add_labels(directory, NEW_POSTS)
        files = [directory / name for name in (TRAIN_FILE, HELD_OUT_FILE) if (directory / name).exists()]
        assert len({new_ids.isdisjoint(read_labels(file)) for file in files}) == 1
        add_labels(directory, NEW_POSTS)
        assert len(read_labels(directory)) == len(OLD_POSTS) + len(NEW_POSTS)


def test_judged_rows_are_model_labelled_and_never_replace_a_human_label(tmp_path):
    judge_scores = {"major": 0.25, "minor": 0.75, "failed": None, "overruled": 0.0}
    posts = [
        make_scored_post(name, 0.1, "omission", qe_judge_score=score) for name, score in judge_scores.items()
    ]
    scores, sheet = write_scored_posts(tmp_path / "scores", posts), tmp_path / "queue.csv"
    assert run_cli("review", "export", scores, "--output", sheet) == 0
    save_sheet(sheet, [row | {"verdict": "good"} for row in read_sheet(sheet) if row["id"] == "overruled"])
    for sheets in ([sheet], []):
        assert run_cli("review", "import", *sheets, "--judged", scores, "--output", tmp_path / "labels") == 0
        rows = pq.read_table(tmp_path / "labels").to_pylist()
        assert {row["id"]: (row["good"], row["label_origin"]) for row in rows} == {
            "major": (0, "model-labelled"),
            "minor": (1, "model-labelled"),
            "overruled": (1, "human-labelled"),
        }


def test_scores_without_a_judge_give_no_labels(tmp_path, capsys):
    scores = write_scored_posts(tmp_path / "scores", OLD_POSTS)
    assert run_cli("review", "import", "--judged", scores, "--output", tmp_path / "labels") == 1
    assert "Score with --judge" in capsys.readouterr().err
    assert not (tmp_path / "labels").exists()
