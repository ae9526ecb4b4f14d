import pickle
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import qe_core
from qe_core import QEError
from qe_core.resources.neural.metricx import MAX_INPUT_TOKENS, MetricX
from tests.support import toy, toy_metricx

torch = pytest.importorskip("torch", reason="needs the extra `metricx`")
sentencepiece = pytest.importorskip("sentencepiece", reason="needs the extra `metricx`")
hub_constants = pytest.importorskip("huggingface_hub.constants", reason="needs the extra `metricx`")

from qe_core.resources.neural.metricx.network import Mt5Regressor  # noqa: E402

ROWS = toy.parallel(30, seed=3)
SOURCES, TARGETS = ROWS["source"].to_pylist(), ROWS["target"].to_pylist()


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return toy_metricx.save_checkpoint(tmp_path_factory.mktemp("metricx"))


@pytest.fixture(scope="module")
def metricx(checkpoint):
    return MetricX(checkpoint)


def test_network_matches_transformers():
    """The expected values are the logits of token 250089 from the mT5 of transformers 5.27."""
    network = Mt5Regressor(toy_metricx.CONFIG, toy_metricx.make_weights(), "cpu")
    for length, expected in {1: 4.14926, 7: 8.27865, 40: 0.44014, 300: 0.29145}.items():
        token_ids = [(index * index * 37 + length) % 250_000 for index in range(length)]
        assert network.predict([token_ids]) == pytest.approx([expected], abs=1e-3)


def test_input_has_the_published_format_and_no_end_token(metricx, checkpoint):
    tokenizer = sentencepiece.SentencePieceProcessor(model_file=str(checkpoint / "spiece.model"))
    token_ids = metricx.tokenize_pair(SOURCES[0], TARGETS[0])
    assert tokenizer.decode(token_ids) == f"source: {SOURCES[0]} candidate: {TARGETS[0]}"
    assert tokenizer.eos_id() not in [*token_ids, *metricx.tokenize_pair("</s>", "</s>")]
    assert len(metricx.tokenize_pair("printer " * 2000, "")) == MAX_INPUT_TOKENS == 1536 - 1


def test_scores_are_clipped_and_independent_of_batch(metricx, monkeypatch):
    together = metricx.predict(SOURCES, TARGETS)
    alone = [metricx.predict([source], [target])[0] for source, target in zip(SOURCES, TARGETS, strict=True)]
    assert together.std() > 0.1 and np.allclose(together, alone, atol=1e-4)
    for output, expected in ((-3, 0), (40, 25)):
        monkeypatch.setattr(Mt5Regressor, "predict", lambda self, batch, output=output: [output])
        assert metricx.predict(["a"], ["b"]) == [expected]


def test_model_flags_rows_with_a_major_error_score(metricx, checkpoint):
    scored = qe_core.load(str(checkpoint), pair="en-fr").score(ROWS).to_pydict()
    errors = metricx.predict(SOURCES, TARGETS)
    assert np.allclose(scored["qe_metricx"], errors, atol=1e-4) and 0 < (errors > 5).sum() < len(ROWS)
    assert ["low_quality" in flags for flags in scored["qe_flags"]] == (errors > 5).tolist()
    assert (np.array(scored["qe_score"]) < 0.5).tolist() == (errors > 5).tolist()


def test_judge_replaces_the_model_findings(metricx, checkpoint):
    table = pa.table({"source": SOURCES, "target": TARGETS})
    scorer = qe_core.load(
        "starter", pair="en-fr", judge="metricx-24", judge_model=str(checkpoint), judge_budget="100%"
    )
    scored = scorer.score(table).to_pydict()
    assert set(scored["qe_judge_status"]) == {"ok"}
    assert [verdict != "pass" for verdict in scored["qe_verdict"]] == (
        metricx.predict(SOURCES, TARGETS) > 5
    ).tolist()
    assert all(finding["message"].startswith("Judge") for row in scored["qe_findings"] for finding in row)


def test_judge_out_of_memory_keeps_local_verdicts(checkpoint, monkeypatch):
    scorer = qe_core.load(
        "starter", pair="en-fr", judge="metricx-24", judge_model=str(checkpoint), judge_budget=3
    )

    def raise_error(*args):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(Mt5Regressor, "predict", raise_error)
    result = scorer.score_with_statistics(ROWS)
    assert result.judge_counts == {"unavailable": 3}
    assert result.table["qe_verdict"] == result.table["qe_local_verdict"]


@pytest.mark.parametrize("uses_safetensors", [False, True])
def test_names_resolve_in_the_hub_cache(metricx, checkpoint, tmp_path, monkeypatch, uses_safetensors):
    from safetensors.torch import save_file

    monkeypatch.setattr(hub_constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(hub_constants, "HF_HUB_CACHE", str(tmp_path))

    def add_repository(name, *ignored):
        (tmp_path / name / "refs").mkdir(parents=True)
        (tmp_path / name / "refs" / "main").write_text("a" * 40)
        destination = tmp_path / name / "snapshots" / ("a" * 40)
        return shutil.copytree(checkpoint, destination, ignore=shutil.ignore_patterns(*ignored))

    add_repository("models--google--mt5-xl", "*.bin")
    snapshot = add_repository(
        "models--google--metricx-24-hybrid-large-v2p6", "spiece.model", *["*.bin"] * uses_safetensors
    )
    if uses_safetensors:
        save_file(toy_metricx.make_weights(), snapshot / "model.safetensors")
    scored = qe_core.load("metricx-24", pair="en-fr").score(ROWS)
    assert np.allclose(scored["qe_metricx"], metricx.predict(SOURCES, TARGETS), atol=1e-4)
    with pytest.raises(QEError, match="hf download google/metricx-24-hybrid-xl-v2p6"):
        qe_core.load("metricx-24-xl")


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_incomplete_or_executable_checkpoint_raises_error(checkpoint, tmp_path):
    directory = shutil.copytree(checkpoint, tmp_path / "copy")
    (shard := directory / "pytorch_model-00002-of-00002.bin").unlink()
    with pytest.raises(QEError, match="Cannot load MetricX-24"):
        MetricX(directory)
    torch.save(Payload(tmp_path / "executed"), shard, pickle_protocol=2)
    with pytest.raises(QEError, match=pickle.UnpicklingError.__name__):
        MetricX(directory)
    assert not (tmp_path / "executed").exists()
