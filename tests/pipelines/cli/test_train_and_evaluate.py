import json

import pyarrow.parquet as pq
import pytest

from qe_core.model.persistence import open_model
from qe_pipelines.cli.main import main
from tests.support import toy


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("training")
    pairs = toy.parallel(600).to_pylist()
    (directory / "corpus.tsv").write_text("".join(f"{row['source']}\t{row['target']}\n" for row in pairs))
    pq.write_table(toy.labelled(120), directory / "train.parquet")
    pq.write_table(toy.labelled(100, seed=4), directory / "dev.parquet")
    lines = (f"{row['source']},{row['target']},{row['hter']}\n" for row in toy.labelled(100).to_pylist())
    (directory / "corrupt.csv").write_bytes(f"source,target,hter\n{''.join(lines)}".encode() + b"a,caf\xe9,0")
    command = f"train baseline --output {directory}/model --pair en-fr --parallel {directory}/corpus.tsv"
    assert main([*command.split(), "--labelled", f"{directory}/train.parquet", "--label", "hter"]) == 0
    return directory


def test_evaluate_reports_model_and_both_baselines(directory, capsys):
    assert main(["evaluate", f"{directory}/dev.parquet", "--model", f"{directory}/model", "--json"]) == 0
    results = json.loads(capsys.readouterr().out)["results"]
    assert list(results) == ["model", "constant", "length only"]
    assert list(results["model"]) == ["mae", "rmse", "pearson", "spearman"]
    assert results["model"]["mae"]["high"] < results["length only"]["mae"]["low"]


def test_model_without_labels_is_evaluated_by_score(directory, capsys):
    assert main(["evaluate", f"{directory}/dev.parquet", "--pair", "en-fr"]) == 1
    assert "--label" in capsys.readouterr().err
    assert main(["evaluate", f"{directory}/dev.parquet", "--pair", "en-fr", "--label", "hter", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["results"]["model"]["spearman"]["low"] > 0.3


def test_evaluate_reports_skipped_rows(directory, capsys):
    assert main(["evaluate", f"{directory}/corrupt.csv", "--model", f"{directory}/model"]) == 0
    assert "of corrupt.csv is not UTF-8" in capsys.readouterr().err


def test_object_storage_output_is_rejected(capsys):
    with pytest.raises(SystemExit):
        main(["train", "fast", "--output", "s3://models/new"])
    assert "expected a local directory" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--parallel corpus.tsv", "--pair"),
        ("--pair en-fr --parallel absent.tsv", "absent.tsv"),
        ("--pair en-fr", "--parallel"),
        ("--pair en-fr --parallel corpus.tsv --labelled corrupt.csv --label hter", "is not UTF-8"),
    ],
)
def test_invalid_input_fails_before_training(directory, options, message, capsys, monkeypatch):
    monkeypatch.chdir(directory)
    assert main(["train", "fast", "--output", "other", *options.split()]) == 1
    assert message in capsys.readouterr().err
    assert not (directory / "other").exists()


def test_label_columns_match_regardless_of_case(directory):
    rows = toy.labelled(60).select(["source", "target", "post_edit", "fidelity"])
    pq.write_table(
        rows.rename_columns(["Source", "Target", "Post edit", "FIDELITY"]), directory / "typed.parquet"
    )
    command = f"train fast --output {directory}/typed --pair en-fr --labelled {directory}/typed.parquet"
    assert main([*command.split(), "--label", "hter", "--label", "fidelity"]) == 0
    assert [label.name for label in open_model(directory / "typed").labels] == ["hter", "fidelity"]


def test_reserved_label_trains_and_evaluates_under_the_suggested_name(directory, capsys, monkeypatch):
    monkeypatch.chdir(directory)
    pq.write_table(toy.labelled(60).rename_columns({"hter": "pair"}), "reserved.parquet")
    command = "train baseline --output renamed --pair en-fr --parallel corpus.tsv --labelled reserved.parquet"
    assert main([*command.split(), "--label", "pair"]) == 1
    suggested_option = capsys.readouterr().err.split()[-2:]
    assert main([*command.split(), *suggested_option]) == 0
    assert [label.name for label in open_model(directory / "renamed").labels] == ["quality"]
    assert main(["evaluate", "reserved.parquet", "--model", "renamed", *suggested_option]) == 0


def test_recipe_is_validated_before_corpora_are_read(capsys, tmp_path):
    command = f"train fast --output {tmp_path}/model --pair en-fr --parallel absent.tsv"
    assert main([*command.split(), "--set", "damage.exampels=1000"]) == 1
    assert "Did you mean 'examples'" in capsys.readouterr().err
