import numpy as np
import pyarrow as pa
import pytest

import qe_core
from qe_core import QEError
from qe_core.base.languages import LanguagePair
from qe_core.config.recipe import load_recipe
from qe_core.data.corpora import Corpus
from qe_core.evaluation.folds import assign_cv_groups, make_group_folds
from qe_core.evaluation.label_parsing import parse_label_values
from qe_core.evaluation.metrics import compute_pearson
from qe_core.model.persistence import open_model
from qe_core.resources import make_vocabulary_spec
from qe_core.text.tokens import tokenize
from qe_core.training.job import train_model
from qe_core.training.progress import ProgressReporter
from qe_core.training.training_data import TrainingData
from tests.support import toy


def shuffle_targets(table):
    return table.set_column(1, "target", table["target"][::-1])


def get_flagged_rate(model, table):
    return (model.score(table)["qe_score"].to_numpy() < 0.5).mean()


def test_trains_from_parallel_text_alone(train_toy):
    model, unseen = qe_core.load(train_toy("fast")[0]), toy.parallel(200, seed=5)
    assert get_flagged_rate(model, unseen) < 0.05
    assert get_flagged_rate(model, shuffle_targets(unseen)) > 0.8


def test_trains_on_script_without_spaces(train_toy):
    def to_ideographs(table):
        texts = table["target"].to_pylist()
        converted = [
            "".join(chr(0x4E00 + sum(map(ord, word))) + chr(0x6000 + ord(word[0])) for word in text.split())
            for text in texts
        ]
        return table.set_column(1, "target", pa.array([text + "。" for text in converted]))

    model = qe_core.load(train_toy("fast", parallel=to_ideographs(toy.parallel(1500)), pair="en-zh")[0])
    unseen = to_ideographs(toy.parallel(200, seed=5))
    assert get_flagged_rate(model, unseen) < 0.05
    assert get_flagged_rate(model, shuffle_targets(unseen)) > 0.8


def test_corpus_below_minimum_size_raises_error(train_toy):
    scores = qe_core.load(train_toy("fast", parallel=toy.parallel(25))[0]).score(toy.parallel(5))["qe_score"]
    assert scores.null_count == 0
    with pytest.raises(QEError, match="at least 20"):
        train_toy("fast", parallel=toy.parallel(8))


def test_resources_exclude_damage_head_rows(train_toy):
    table = toy.parallel(300)
    markers = [f"mark{row}" for row in range(300)]
    sources = [f"{marker} {text}" for marker, text in zip(markers, table["source"].to_pylist(), strict=True)]
    model = open_model(train_toy("fast", parallel=table.set_column(0, "source", pa.array(sources)))[0])
    known = (
        model.get_resources(model.pairs[0])[make_vocabulary_spec("source")].get_ids(tokenize(markers)) >= 0
    )
    assert (~known).sum() >= 30


def test_label_heads_learn_and_damage_head_only_caps_score(toy_model):
    model, unseen = qe_core.load(toy_model), toy.labelled(200, seed=9)
    scored = model.score(unseen)
    assert compute_pearson(unseen["hter"].to_numpy(), scored["qe_hter"].to_numpy()) > 0.8
    assert (scored["qe_fidelity"].to_numpy() == unseen["fidelity"].to_numpy()).mean() > 0.8
    head = model.models[0].label_heads[0]
    assert (scored["qe_score"].to_numpy() <= head.compute_scores(scored["qe_hter"].to_numpy()) + 1e-12).all()
    assert get_flagged_rate(model, shuffle_targets(toy.parallel(100, seed=5))) > 0.8


def test_labels_without_parallel_text_use_starter_resources(train_toy):
    directory, reporter = train_toy("fast", parallel=[], labelled=toy.labelled(60), labels=["hter"])
    assert any("starter" in message for message in reporter.notes)
    assert qe_core.load(directory).score(toy.labelled(5))["qe_hter"].null_count == 0


def test_wrong_inferred_label_direction_raises_error(train_toy):
    table = toy.labelled(200)
    options = {"labelled": table.append_column("grade", table["hter"]), "labels": ["grade"]}
    with pytest.raises(QEError, match=r"labels\.grade\.better=lower"):
        train_toy("fast", **options)
    assert (
        open_model(train_toy("fast", "labels.grade.better=lower", **options)[0]).labels[0].better == "lower"
    )


def test_rerun_reuses_resources_and_gives_same_model(train_toy):
    options = {"parallel": toy.parallel(200, seed=77), "labelled": toy.labelled(40), "labels": ["hter"]}
    (first, built), (second, reused) = (train_toy("baseline", **options) for _ in range(2))
    assert "Building fr/lm3" in built.steps
    assert not any(step.startswith("Building") for step in reused.steps)
    assert open_model(first).signature == open_model(second).signature
    assert "Building fr/lm3" in train_toy("baseline", "resources.lm3.fr.order=2", **options)[1].steps


@pytest.mark.parametrize(
    ("overrides", "options", "message"),
    [
        ([], {"labels": [], "labelled": None}, "learns from labels"),
        ([], {"labels": ["htre"]}, "Did you mean 'hter'"),
        ([], {"labels": ["system"]}, "Write a number"),
        ([], {"parallel": []}, "--parallel"),
        ([], {"labelled": toy.parallel(30).append_column("hter", [[0.2] * 30])}, "the same"),
        (["resources.lm3.ordr=4"], {}, "Did you mean 'order'"),
        (["features.basline={}"], {}, "Did you mean 'baseline'"),
        (["learners.regression.kernal=rbf"], {}, "Did you mean 'kernel'"),
    ],
)
def test_invalid_input_raises_error_with_hint(train_toy, overrides, options, message):
    with pytest.raises(QEError, match=message):
        train_toy("baseline", *overrides, **{"labelled": toy.labelled(30), "labels": ["hter"]} | options)


def test_parses_spreadsheet_label_values():
    table = pa.table({"y": ["0,5", " 1 ", "", None, "TRUE", "N/A"]})
    np.testing.assert_array_equal(parse_label_values(table, "y"), [0.5, 1, np.nan, np.nan, 1, np.nan])


@pytest.mark.parametrize("cells", [["900", "1,200"], ["0.5", "35,000"], ["0,5", "1.200"]])
def test_ambiguous_thousands_separator_raises_error(cells):
    with pytest.raises(QEError, match="row 2, which could be thousands"):
        parse_label_values(pa.table({"y": cells}), "y")


def test_parses_unambiguous_three_decimal_values():
    for cells in (["0,125", "1,200"], ["0.125", "1.200"]):
        assert parse_label_values(pa.table({"y": cells}), "y").tolist() == [0.125, 1.2]


def test_folds_split_neither_source_nor_thread():
    sources, threads = (
        [f"s{row // 3}" for row in range(120)],
        [row // 6 if row < 90 else None for row in range(120)],
    )
    folds = make_group_folds(assign_cv_groups(pa.table({"source": sources, "thread_id": threads})))
    assert sorted(row for _, test_indices in folds for row in test_indices) == list(range(120))
    for train_indices, test_indices in folds:
        for column in (sources, threads):
            assert {column[row] for row in train_indices} & {column[row] for row in test_indices} <= {None}


def make_rows_of_two_pairs(german_row_count):
    rows = toy.labelled(60 + german_row_count)
    rows = rows.append_column("source_lang", [["en"] * len(rows)])
    return rows.append_column("target_lang", [["fr"] * 60 + ["de"] * german_row_count])


def test_rows_of_other_pairs_than_the_given_one_are_skipped(train_toy):
    directory, reporter = train_toy("baseline", labelled=make_rows_of_two_pairs(3), labels=["hter"])
    assert list(map(str, open_model(directory).pairs)) == ["en-fr"]
    assert any("3 in en-de" in message for message in reporter.notes)
    with pytest.raises(QEError, match=r"No labelled row is in en-es; there are .*60 in en-fr"):
        train_toy("baseline", labelled=make_rows_of_two_pairs(3), labels=["hter"], pair="en-es")


def test_pair_with_too_few_labels_does_not_stop_the_other_pairs(tmp_path):
    corpus = Corpus(dict.fromkeys(map(LanguagePair.parse, ("en-fr", "en-de")), toy.parallel(200)))
    data = TrainingData({"parallel": corpus}, make_rows_of_two_pairs(3), ["hter"])
    model = train_model(load_recipe("baseline"), data, tmp_path / "model", tmp_path, ProgressReporter())
    assert list(map(str, model.pairs)) == ["en-fr"]


@pytest.mark.parametrize(("label", "task"), [("hter", "regression"), ("fidelity", "classification")])
def test_model_no_better_than_a_constant_is_not_written(train_toy, tmp_path, label, task):
    rows = toy.labelled(200).drop_columns(label).append_column(label, toy.labelled(200, seed=2)[label])
    options = {"labelled": rows, "labels": [label], "output": tmp_path / "model"}
    with pytest.raises(QEError, match="no better than a constant"):
        train_toy("baseline", **options)
    assert not list(tmp_path.iterdir())
    train_toy("baseline", f"learners.{task}.require_gain=false", **options)
    assert open_model(tmp_path / "model").labels[0].name == label
