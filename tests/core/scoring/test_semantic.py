import sys

import numpy as np
import pyarrow as pa
import pytest

import qe_core
from qe_core import QEError
from qe_core.resources.neural.encoder import Encoder
from tests.support import toy, toy_encoder

pytest.importorskip("ctranslate2", reason="needs the extra `semantic`")
# Imported before the tests' own cache is set, so that the real encoder is downloaded only once.
pytest.importorskip("huggingface_hub.constants", reason="needs the extra `semantic`")

HELD_OUT = toy.labelled(200, seed=9)
LABELS = {"labelled": toy.labelled(300), "labels": ["hter", "fidelity"]}


@pytest.fixture(scope="module")
def toy_overrides(tmp_path_factory):
    weights = toy_encoder.save_checkpoint(tmp_path_factory.mktemp("encoder"))
    return f"resources.encoder.file={weights}", "damage.examples=400"


@pytest.fixture(scope="module")
def cascade(train_toy, toy_overrides):
    return train_toy("semantic-cascade", *toy_overrides, **LABELS)[0]


@pytest.fixture
def encoded_texts(monkeypatch):
    """The texts that reach the encoder."""
    texts, encode = [], Encoder.encode
    monkeypatch.setattr(Encoder, "encode", lambda self, batch: texts.extend(batch) or encode(self, batch))
    return texts


def test_parallel_text_alone_trains_semantic_and_any_text_is_scored(train_toy, toy_overrides):
    scorer = qe_core.load(train_toy("semantic", *toy_overrides)[0], pair="en-fr")
    assert "semantic.cosine" in scorer.models[0].damage_heads[0].predictor.features
    edge_cases = ["", " ", "\0<s>[SEP]", "`code`", "word " * 3000, "你好"]
    rows = pa.Table.from_pylist(
        [{"source": source, "target": target} for source in edge_cases[:4] for target in edge_cases]
    )
    scores = scorer.score(rows)["qe_score"].drop_null().to_numpy()
    assert len(scores) >= 12 and ((scores >= 0) & (scores <= 1)).all()


def test_cascade_encodes_only_uncertain_rows(cascade, encoded_texts):
    scorer = qe_core.load(cascade, pair="en-fr")
    model, predicted = scorer.models[0], scorer.score(HELD_OUT)["qe_hter"].to_numpy()
    sent = np.isin(HELD_OUT["target"].to_pylist(), encoded_texts)
    assert 0.1 < sent.mean() < 0.4

    head, features = model.label_heads[0], scorer.extract_features(HELD_OUT)
    cheap, full = (
        head.label.clip(tier.predict(np.column_stack([features[name] for name in tier.features])))
        for tier in (head.cascade.predictor, head.predictor)
    )
    assert np.array_equal(sent, head.cascade.is_uncertain(cheap))
    assert np.allclose(predicted, np.where(sent, full, cheap), atol=1e-6)
    assert np.corrcoef(predicted, HELD_OUT["hter"])[0, 1] > 0.8


def make_substitution_rows(rows, seed):
    """The toy encoder's weights are random, so all that it can tell is one word from another."""
    rng, good = np.random.default_rng(seed), toy.parallel(rows, seed)
    words = [np.array(text.split(), object) for text in good["target"].to_pylist()]
    wrong = [rng.random(len(values)) < rng.choice((0, 0.2, 0.4)) for values in words]
    targets = [
        " ".join(np.where(*mask_and_words))
        for mask_and_words in zip(wrong, ["souris"] * rows, words, strict=True)
    ]
    columns = {"source": good["source"], "target": targets, "post_edit": good["target"]}
    return pa.table(columns | {"hter": [values.mean() for values in wrong]})


def test_subword_model_learns_row_and_word_labels(train_toy, toy_overrides):
    directory, _ = train_toy(
        "semantic", *toy_overrides, labelled=make_substitution_rows(1500, 1), labels=["hter"]
    )
    features = qe_core.load(directory, pair="en-fr").extract_features(
        unseen := make_substitution_rows(200, 2)
    )
    for name in ("semantic.estimate", "semantic.mean_risk"):
        assert np.corrcoef(features[name], unseen["hter"])[0, 1] > 0.6


def test_cascade_score_is_independent_of_batch(cascade):
    scorer = qe_core.load(cascade, pair="en-fr")
    batched = scorer.score(HELD_OUT)
    single = pa.concat_tables(scorer.score(HELD_OUT[row : row + 1]) for row in range(25))
    for column in ("qe_score", "qe_hter", "qe_fidelity"):
        assert np.allclose(single[column], batched[column][:25], atol=1e-6, rtol=0)
    assert single["qe_findings"].equals(batched["qe_findings"][:25])


def test_missing_extra_error_names_install_command(cascade, monkeypatch):
    monkeypatch.setitem(sys.modules, "ctranslate2", None)
    with pytest.raises(QEError, match=r"pip install '\.\[semantic\]'"):
        qe_core.load(cascade)


def test_semantic_starter_scores_untrained_pairs():
    try:
        scorer = qe_core.load(["starter", "semantic-starter"])
    except QEError as error:
        if "could not be fetched" not in str(error):
            raise
        pytest.skip("needs Hugging Face, once")
    source = "Ho riavviato il router, ma la connessione cade ancora ogni sera."
    rows = [
        ("it", "nl", source, "Ik heb de router herstart, maar de verbinding valt nog steeds elke avond weg."),
        ("it", "ja", source, "ルーターを再起動しましたが、まだ毎晩接続が切れます。"),
        ("it", "nl", source, "Mijn oma bakt op zondag altijd een appeltaart voor de hele familie."),
        ("it", "sw", source, "Nimewasha upya kipanga njia, lakini muunganisho bado unakatika kila jioni."),
    ]
    table = pa.table(list(zip(*rows, strict=True)), ["source_lang", "target_lang", "source", "target"])
    scored = scorer.score(table).to_pydict()
    assert scored["qe_verdict"][:2] == ["pass", "pass"]
    assert "unrelated" in scored["qe_flags"][2] and scored["qe_da"][2] < min(scored["qe_da"][:2]) - 20
    assert scored["qe_flags"][3] == ["unsupported_pair"]
