"""Score, review, train, compare: the model learns a forum-specific style."""

import json

import pyarrow as pa
import pyarrow.parquet as pq

from tests.support import toy
from tests.support.cli import run_cli
from tests.support.sheets import read_sheet, save_sheet


def apply_house_style(text):
    """This forum wants these turns of phrase, so a plain translation is bad here although it is right."""
    return text.replace(" a ", " vient tout juste d'avoir ").replace("dans", "au fond de")


def test_model_trained_on_annotations_beats_starter_on_held_out_threads(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    plain = toy.parallel(400, seed=5).to_pylist()
    expected = [apply_house_style(row["target"]) for row in plain]
    posts = [
        row | {"id": index, "thread_id": index // 4} | ({"target": expected[index]} if index % 2 else {})
        for index, row in enumerate(plain)
    ]
    pq.write_table(pa.Table.from_pylist(posts), "posts.parquet")
    corpus = [row | {"target": apply_house_style(row["target"])} for row in toy.parallel(600).to_pylist()]
    pq.write_table(pa.Table.from_pylist(corpus), "memory.parquet")

    assert (
        run_cli("score", "posts.parquet", "--model", "starter", "--pair", "en-fr", "--output", "scores") == 0
    )
    assert run_cli("review", "export", "scores", "--output", "queue.csv", "--sample", 200) == 0
    save_sheet(
        tmp_path / "queue.csv",
        [row | {"post_edit": expected[int(row["id"])]} for row in read_sheet(tmp_path / "queue.csv")],
    )
    assert run_cli("review", "import", "queue.csv", "--precision", 0.8, "--output", "labels") == 0
    data = "--parallel", "memory.parquet", "--labelled", "labels/train.parquet"
    assert (
        run_cli(
            "train", "fast", "--pair", "en-fr", *data, "--label", "good", "--label", "hter", "--output", "new"
        )
        == 0
    )
    capsys.readouterr()
    assert (
        run_cli("compare", "labels/held_out.parquet", "--model", "new", "--against", "starter", "--json") == 0
    )
    result = json.loads(capsys.readouterr().out)
    assert (result["label"], result["better"]) == ("good", result["first"])
    assert result["rows"] == len(pq.read_table("labels/held_out.parquet"))
