import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

import qe_core
from qe_core import QEError
from qe_core.base.languages import LanguagePair
from qe_core.config.recipe import load_recipe
from qe_core.data.corpora import Corpus
from qe_core.model.persistence import open_model
from qe_core.training.adaptation.fitting import (
    AdaptationSet,
    cross_validate_correction,
    fit_correction,
    predict_logits,
)
from qe_core.training.adaptation.job import AdaptationJob, adapt_model
from qe_core.training.progress import ProgressReporter
from qe_core.training.training_data import TrainingData
from tests.support import toy
from tests.support.cli import run_cli

PAIR = LanguagePair("en", "fr")


def simulate_examples(row_count, effect, seed=0):
    """The base model is calibrated, except that it does not know the `effect` of the first input."""
    rng = np.random.default_rng(seed)
    inputs, base_logits = rng.normal(size=(row_count, 20)), rng.normal(-1.5, 1.5, row_count)
    is_bad = rng.random(row_count) < expit(base_logits + effect * inputs[:, 0])
    return AdaptationSet(inputs, base_logits, is_bad, np.arange(row_count))


def test_correction_minimizes_the_penalized_log_loss():
    examples, penalties = simulate_examples(300, effect=1), np.linspace(5, 50, 20)
    scaled = (examples.inputs - examples.inputs.mean(axis=0)) / examples.inputs.std(axis=0)

    def compute_loss(parameters):
        logits = examples.base_logits + scaled @ parameters[1:] + parameters[0]
        return (np.logaddexp(0, logits) - examples.is_bad * logits).sum() + penalties @ parameters[
            1:
        ] ** 2 / 2

    arrays = fit_correction(examples, penalties)
    assert [arrays["intercept"], *arrays["weights"]] == pytest.approx(
        minimize(compute_loss, np.zeros(21)).x, abs=1e-3
    )


def test_labels_of_the_riskiest_rows_alone_keep_the_base_ranking_and_error_rate():
    examples = simulate_examples(6000, effect=0)
    arrays = fit_correction(examples.take(np.argsort(examples.base_logits)[-300:]), np.full(20, 100))
    logits = predict_logits(arrays, examples)
    assert np.corrcoef(logits, examples.base_logits)[0, 1] > 0.98
    assert expit(logits).mean() == pytest.approx(examples.is_bad.mean(), abs=0.05)


def test_copies_of_a_row_within_a_thread_show_no_gain():
    examples = simulate_examples(80, effect=0).take(np.repeat(np.arange(80), 8))
    assert cross_validate_correction(examples, np.full(20, 1)).gain < 0
    assert cross_validate_correction(simulate_examples(640, effect=2), np.full(20, 1)).gain > 0.1


def test_standard_error_of_the_gain_matches_its_spread_over_samples():
    results = [
        cross_validate_correction(simulate_examples(200, 1.5, seed), np.full(20, 100)) for seed in range(12)
    ]
    standard_error = np.mean([result.standard_error for result in results])
    assert 0.5 < np.std([result.gain for result in results]) / standard_error < 2


def make_forum_rows(row_count, seed):
    """This forum's style guide bans a correct word, which the base model cannot know."""
    rows = toy.parallel(row_count, seed).to_pylist()
    for index, row in enumerate(rows):
        row |= {"good": index % 3 > 0, "thread_id": f"{seed}-{index // 4}", "source_lang": "en"}
        row["target"] = row["target"].replace(" a ", " a donc " if row["good"] else " a alors ", 1)
    return pa.Table.from_pylist(rows).append_column("target_lang", [["fr"] * row_count])


def adapt(directory, rows, *overrides, label="good"):
    data = TrainingData({}, rows, [label], PAIR)
    return adapt_model(
        load_recipe("adapt", overrides), data, directory / "model", directory, ProgressReporter()
    )


def test_adapted_model_learns_the_forum_and_keeps_other_pairs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pq.write_table(make_forum_rows(150, seed=1), "train.parquet")
    posts = [row["target"] for row in make_forum_rows(600, seed=2).to_pylist() if row["good"]]
    (tmp_path / "posts.txt").write_text("\n".join(posts))
    command = "train adapt --labelled train.parquet --label good --corpus forum:fr=posts.txt --output adapted"
    assert run_cli(*command.split()) == 0
    assert "AUC on held-out threads, 150 rows: multilingual" in capsys.readouterr().err

    rows, scorers = make_forum_rows(60, seed=3), [qe_core.load(name) for name in ("multilingual", "adapted")]
    default, adapted = (scorer.score(rows) for scorer in scorers)
    default_auc, adapted_auc = (
        roc_auc_score(rows["good"], table["qe_score"]) for table in (default, adapted)
    )
    assert adapted_auc > default_auc + 0.2
    flagged = [row for row in adapted.to_pylist() if row["qe_score"] < 0.5]
    default_false_alarm_count = sum(row["good"] and row["qe_score"] < 0.5 for row in default.to_pylist())
    assert sum(row["good"] for row in flagged) <= default_false_alarm_count + 5
    assert sum(not row["good"] for row in flagged) > len(flagged) / 2
    assert all(row["qe_findings"] for row in flagged)
    assert scorers[1].score(rows[:1])["qe_score"][0].as_py() == pytest.approx(adapted["qe_score"][0].as_py())
    german = pa.table(
        {"source": ["Open it."], "target": ["Mach zu."], "source_lang": ["en"], "target_lang": ["de"]}
    )
    assert scorers[0].score(german)["qe_score"] == scorers[1].score(german)["qe_score"]


def test_scoring_reproduces_the_fitted_probabilities_of_pairs_with_different_features(tmp_path):
    rows = make_forum_rows(40, seed=1)
    reversed_names = ["target", "source", "good", "thread_id", "target_lang", "source_lang"]
    rows = pa.concat_tables([rows[:20], rows[20:].rename_columns(reversed_names).select(rows.column_names)])
    corpus = Corpus(monolingual={"fr": toy.parallel(100, seed=2)["target"].combine_chunks()})
    arguments = (
        load_recipe("adapt", ["adaptation.min_gain_z=-99"]),
        TrainingData({"forum": corpus}, rows, ["good"]),
    )
    job = AdaptationJob(*arguments, tmp_path / "job", tmp_path, ProgressReporter())
    examples = job.compute_examples()
    assert np.isnan(examples.inputs[:, -1]).mean() == 0.5
    adapt_model(*arguments, tmp_path / "model", tmp_path, ProgressReporter())
    probabilities = qe_core.load(tmp_path / "model").score(job.table)["qe_error_probability"].to_numpy()
    expected = predict_logits(fit_correction(examples, job.penalties), examples)
    assert logit(probabilities) == pytest.approx(expected, abs=1e-6)


def test_without_gain_the_model_scores_like_the_default(tmp_path):
    rows = toy.labelled(40)
    scores = qe_core.load("multilingual", pair="en-fr").score(rows)["qe_score"].to_numpy()
    adapt(tmp_path, rows.append_column("good", [scores > np.median(scores)]), "adaptation.min_gain_z=0")
    assert not open_model(tmp_path / "model").training_metadata["adaptation"]["is_applied"]
    assert (qe_core.load(tmp_path / "model", pair="en-fr").score(rows)["qe_score"].to_numpy() == scores).all()
    with pytest.raises(QEError, match=r"labels\.grade\.better=lower"):
        adapt(tmp_path, rows.append_column("grade", [scores < np.median(scores)]), label="grade")


@pytest.mark.parametrize(
    ("overrides", "label", "row_count", "message"),
    [
        ([], "hter", 60, "a label with two values"),
        ([], "fidelity", 15, "needs 10 of each"),
        (["adaptation.base_model=starter"], "fidelity", 60, "must have a cross-encoder"),
        (["adaptation.penalti=1"], "fidelity", 60, "Did you mean 'penalty'"),
        (["features.words={}"], "fidelity", 60, "cannot use the feature group"),
    ],
)
def test_invalid_input_raises_error(tmp_path, overrides, label, row_count, message):
    with pytest.raises(QEError, match=message):
        adapt(tmp_path, toy.labelled(row_count), *overrides, label=label)
