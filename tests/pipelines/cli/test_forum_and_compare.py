import json
from importlib import metadata

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import qe_core
from qe_core.model.persistence import open_model
from tests.support import toy
from tests.support.cli import run_cli

FAST_OPTIONS = ["--set", "features.ugc=false", "--set", "learners.classification.search=false"]
ONE_METHOD = ["--set", "steps.selection.methods=['correlation']", "--set", "steps.selection.scopes=['whole']"]


def make_system_outputs(sources, seed):
    """`good` is always right, `poor` and `twin` are the same, and often wrong."""
    rows = toy.labelled(sources, seed).to_pylist()
    right = [row | {"system": "good", "target": row["reference"], "hter": 0.0, "fidelity": 1} for row in rows]
    table = pa.Table.from_pylist(
        right + [row | {"system": name} for name in ("poor", "twin") for row in rows]
    )
    return table.append_column("comprehensibility", [5 - np.ceil(table["hter"].to_numpy() * 6).clip(0, 4)])


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("forum")
    pq.write_table(toy.parallel(300), directory / "corpus.parquet")
    pq.write_table(make_system_outputs(55, 1), directory / "train.parquet")
    pq.write_table(make_system_outputs(60, 2), directory / "dev.parquet")
    return directory


def run_train(directory, name, *options, recipe="forum", labels=("fidelity",)):
    corpus, label_options = (
        directory / "corpus.parquet",
        [word for label in labels for word in ("--label", label)],
    )
    data = [
        "--pair",
        "en-fr",
        "--parallel",
        corpus,
        "--labelled",
        directory / "train.parquet",
        *label_options,
    ]
    assert run_cli("train", recipe, "--output", directory / name, *data, *options) == 0
    return directory / name


@pytest.fixture(scope="module")
def full_model(directory):
    """Two labels, a head for each system, and no selection."""
    options = [
        "--corpus",
        f"memory={directory}/corpus.parquet",
        "--back-translate",
        "cat",
        "--set",
        "per_system=true",
    ]
    options += ["--set", "steps.selection=false", "--set", "learners.classification.search=false"]
    return run_train(directory, "whole", *options, labels=("comprehensibility", "fidelity"))


@pytest.fixture(scope="module")
def selected_model(directory):
    return run_train(directory, "selected", *FAST_OPTIONS, *ONE_METHOD)


@pytest.fixture(scope="module")
def rows(directory):
    table = pq.read_table(directory / "dev.parquet")
    others = [[text, text] for text in table["reference"].to_pylist()]
    return table.append_column("pseudo_references", [others])


def test_feature_groups_without_inputs_are_listed_in_manifest(full_model):
    model = open_model(full_model)
    left_out = model.training_metadata["left_out"]["en-fr"]
    assert "forum corpus" in left_out["backward_lm_forum.target"]
    assert "spaCy pipeline" in left_out["part_of_speech"]
    used = {group.name for group in model.get_feature_groups(model.pairs)}
    assert {"topics", "mt_output_lm.target", "pseudo_references.2", "back_translation.1"} <= used
    assert "back_translation.2" in left_out.keys() - used


def test_score_emits_each_label_with_probabilities(full_model, rows, tmp_path):
    pq.write_table(rows, tmp_path / "rows.parquet")
    command = [
        "score",
        tmp_path / "rows.parquet",
        "--model",
        full_model,
        "--pair",
        "en-fr",
        "--back-translate",
        "cat",
    ]
    assert run_cli(*command, "--output", tmp_path / "out") == 0
    scored = pq.read_table(tmp_path / "out")
    assert np.mean(scored["qe_fidelity"].to_numpy() == scored["fidelity"].to_numpy()) > 0.9
    for row in scored.to_pylist():
        probabilities = row["qe_comprehensibility_probabilities"]
        assert sum(probabilities.values()) == pytest.approx(1)
        assert float(max(probabilities, key=probabilities.get)) == row["qe_comprehensibility"]


def test_missing_input_column_raises_error_in_scoring(full_model, rows):
    with pytest.raises(qe_core.QEError, match="no column 'back_translations'"):
        qe_core.load(full_model).score(rows)
    short = (
        rows[:2].drop_columns("pseudo_references").append_column("pseudo_references", [[["a", "b"], ["a"]]])
    )
    full, incomplete = qe_core.load(full_model, back_translate="cat").score(short).to_pylist()
    assert full["qe_score"] is not None
    assert (incomplete["qe_score"], incomplete["qe_flags"]) == (None, ["bad_row"])


def test_rows_are_routed_by_system(full_model, rows):
    # `good` has only one class, so it has no head of its own.
    copies = (
        rows.take([70] * 4).drop_columns("system").append_column("system", [["poor", "good", "new", None]])
    )
    system_score, *mixed = (
        qe_core.load(full_model, back_translate="cat").score(copies)["qe_score"].to_pylist()
    )
    assert mixed == pytest.approx([mixed[0]] * 3)
    assert system_score != pytest.approx(mixed[0])


def test_features_are_finite_and_independent_of_batch(full_model):
    texts = ["", " ", "!!!", "😀", "`ls`", "日本語です。", "a " * 3000, "Ton ami a vendu l'écran.", "<s>\0-"]
    table = pa.table({"source": texts, "target": texts[::-1], "pseudo_references": [[t, ""] for t in texts]})
    scorer = qe_core.load(full_model, pair="en-fr", back_translate="cat")

    def extract_features(rows):
        return np.array([column.to_numpy() for column in scorer.extract_features(rows).columns[3:]])

    together = extract_features(table)
    assert np.isfinite(together).all()
    np.testing.assert_allclose(
        np.hstack([extract_features(table[index : index + 1]) for index in range(len(texts))]), together
    )


def test_model_stores_and_computes_only_selected_features(selected_model, rows):
    model = open_model(selected_model)
    kept = model.label_heads[0].predictor.features
    assert len(kept) < 30
    assert qe_core.load(selected_model).extract_features(rows).column_names[rows.num_columns :] == list(kept)
    groups = model.get_feature_groups(model.pairs)
    assert all(set(group.features) & set(kept) for group in groups)
    needed = {
        spec.get_path(model.pairs[0])
        for group in groups
        for spec in (*group.required_resources, *model.base_resources)
    }
    assert {str(path.relative_to(selected_model)) for path in selected_model.glob("resources/*/*")} == needed


def test_named_tagger_is_used_in_training_and_scoring(directory):
    pytest.importorskip("spacy", reason="needs the tagger extra")
    if "en_core_web_sm" not in metadata.entry_points(group="spacy_models").names:
        pytest.skip("needs spaCy's small English pipeline")
    options = ["--set=features.ugc={}", "--set=resources.tagger.en.pipeline=en_core_web_sm"]
    model = qe_core.load(run_train(directory, "tagged", *options, recipe="baseline"))
    result = model.extract_features(
        pa.table({"source": ["Open the door.", "The door is open."], "target": ["", ""]})
    )
    assert result["ugc.source_starts_with_verb"].to_pylist() == [1, 0]


def run_compare(capsys, *words):
    capsys.readouterr()
    assert run_cli("compare", *words, "--pair", "en-fr", "--json") == 0
    return json.loads(capsys.readouterr().out)


def test_compare_finds_better_model(directory, selected_model, capsys):
    only_surface = ["--set=features.baseline=false", "--set=features.surface={}"]
    weak, dev = run_train(directory, "weak", *only_surface, recipe="baseline"), directory / "dev.parquet"
    result = run_compare(capsys, dev, "--model", weak, "--against", selected_model)
    assert (result["better"], result["rows"], result["label"]) == (str(selected_model), 180, "fidelity")
    assert result["results"]["accuracy"]["high"] < 0
    assert run_compare(capsys, dev, "--model", weak, "--against", weak)["better"] is None


def test_models_with_different_labels_are_compared_by_rank(directory, selected_model, capsys):
    result = run_compare(capsys, directory / "dev.parquet", "--against", selected_model)
    assert list(result["results"]) == ["spearman", "pearson"]
    assert min(result["results"]["spearman"][which] for which in ("first", "second")) > 0.2


def test_compare_finds_better_system(directory, selected_model, capsys):
    dev = directory / "dev.parquet"
    assert (
        run_compare(capsys, dev, "--systems", "poor", "good", "--model", selected_model)["better"] == "good"
    )
    assert run_compare(capsys, dev, "--systems", "poor", "good", "--label", "hter")["better"] == "good"
    assert run_cli("compare", dev, "--systems", "poor", "twin", "--label", "hter") == 0
    assert "chance could explain" in capsys.readouterr().out


def test_compare_names_no_winner_for_a_small_difference_in_score(tmp_path, capsys):
    sources = toy.parallel(400).group_by(["source", "target"]).aggregate([]).to_pylist()
    rows = [row | {"system": "first", "rating": 1} for row in sources]
    for index, row in enumerate(sources):
        is_empty = index % 40 == 0
        rows.append(
            row | {"system": "second", "target": "" if is_empty else row["target"], "rating": 1 - is_empty}
        )
    pq.write_table(pa.Table.from_pylist(rows), path := tmp_path / "trial.parquet")
    options = path, "--pair", "en-fr", "--model", "starter", "--systems", "first", "second"
    result = run_compare(capsys, *options)
    assert result["results"]["mean qe_score"]["p_value"] < 0.05
    assert result["better"] is None
    assert run_cli("compare", *options) == 0
    assert "too close to tell" in capsys.readouterr().out
    assert run_compare(capsys, *options, "--label", "rating")["better"] == "first"


def test_compare_reports_unknown_system_and_too_few_sources(directory, rows, capsys):
    assert run_cli("compare", directory / "dev.parquet", "--systems", "poor", "god") == 1
    assert "Did you mean 'good'" in capsys.readouterr().err
    pq.write_table(rows[:65], directory / "few.parquet")
    assert run_cli("compare", directory / "few.parquet", "--systems", "poor", "good", "--label", "hter") == 1
    assert "Only 5 different sources" in capsys.readouterr().err
