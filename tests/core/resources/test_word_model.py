import numpy as np
import pyarrow as pa
import pytest

import qe_core
from qe_core.base.languages import LanguagePair
from qe_core.data.posts import read_posts
from qe_core.estimators.word_spans import MAX_WORD_SPANS
from qe_core.evaluation.metrics import compute_mcc
from qe_core.resources.supervised import word_model
from qe_core.resources.supervised.word_model.features import compute_window_mean
from qe_core.text.tokens import tokenize
from qe_core.training.builders import BuildInputs
from qe_core.training.builders.word_model import build_word_model
from qe_core.training.heads.word_labels import extract_word_labels
from tests.support import toy

PAIR = LanguagePair("en", "fr")
HELD_OUT = toy.labelled(200, seed=9)


@pytest.fixture(scope="module")
def scorer(toy_model):
    return qe_core.load(toy_model, pair="en-fr")


def compute_word_mcc(words, model):
    segments = model.segment_posts(read_posts(HELD_OUT, PAIR), PAIR)
    return compute_mcc(
        extract_word_labels(segments) == 1,
        words.predict_error_probabilities(segments, model.get_resources(PAIR)) > words.threshold,
    )


def test_word_model_learns_from_post_edits(scorer):
    model = scorer.models[0]
    assert compute_word_mcc(model.get_resources(PAIR)[word_model.WORD_MODEL], model) > 0.7


def test_word_model_learns_from_synthetic_errors_without_labels(scorer, tmp_path):
    model = scorer.models[0]
    rows = model.segment_posts(read_posts(toy.parallel(300, seed=5), PAIR), PAIR)
    build_word_model(BuildInputs(tuple(PAIR), None, None, lambda: rows, model.get_resources(PAIR)), tmp_path)
    assert compute_word_mcc(word_model.load(tmp_path), model) > 0.6


def test_word_findings_cover_wrong_words_only(scorer):
    source = "**Your friend** sold a keyboard in the shop last week."
    good = "**Ton ami** a vendu un clavier dans le magasin la semaine dernière."
    poor = "**Ton ami** a vendu un blorp dans le magasin la zut machin."
    findings = scorer.score(pa.table({"source": [source] * 2, "target": [good, poor]}))[
        "qe_findings"
    ].to_pylist()
    spans = [
        poor[finding["start"] : finding["end"]]
        for finding in findings[1]
        if "may be wrong" in finding["message"]
    ]
    assert findings[0] == [] and spans == ["blorp", "zut machin"]
    assert findings[1][-1]["message"] == "“zut machin” may be wrong."


def test_word_findings_are_capped_and_add_no_flag(scorer):
    max_count = 0
    for findings in scorer.score(HELD_OUT)["qe_findings"].to_pylist():
        words = [finding for finding in findings if "may be wrong" in finding["message"]]
        assert {finding["code"] for finding in words} <= {
            finding["code"] for finding in findings if finding not in words
        }
        max_count = max(max_count, len(words))
    assert max_count == MAX_WORD_SPANS


def test_labels_do_not_leak_through_resources_built_from_them(train_toy):
    """Every row has a word of its own, and labels are chance: only a leak could predict them."""
    rng, rows = np.random.default_rng(0), toy.parallel(150)
    names = ["".join(rng.choice(list("bdklmnaeiou"), 8)) for _ in range(len(rows))]
    wrong = rng.random(len(rows)) < 0.5
    texts = {side: [f"{text} {name}" for text, name in zip(rows[side].to_pylist(), names, strict=True)]
             for side in ("source", "target")}  # fmt: skip
    edits = np.where(wrong, rows["target"].to_pylist(), texts["target"]).tolist()
    table = pa.table(texts | {"post_edit": edits, "cost": wrong + rng.normal(0, 0.01, len(rows))})
    directory, _ = train_toy(
        "fast",
        "damage=false",
        "learners.regression.require_gain=false",
        labelled=pa.concat_tables([table] * 3),
        labels=["cost"],
    )
    assert qe_core.load(directory).models[0].label_heads[0].results["cross_validated"]["pearson"] < 0.3


def test_window_mean_stops_at_group_boundaries():
    tokens = tokenize(["a b c", "", "d", "e f"])
    assert compute_window_mean(tokens, np.array([3, 0, 6, 9, 1, 2]), 1).tolist() == [1.5, 3, 3, 9, 1.5, 1.5]
    assert len(compute_window_mean(tokenize([""]), np.zeros(0), 3)) == 0
