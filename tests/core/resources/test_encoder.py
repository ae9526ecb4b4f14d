import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from qe_core import QEError
from qe_core.base.serialization import compute_checksum
from qe_core.resources.neural import encoder
from qe_core.resources.neural.encoder.subword_alignment import find_best_matches, l2_normalize
from qe_core.training.builders.encoder import build_encoder
from tests.support import toy, toy_encoder

pytest.importorskip("ctranslate2", reason="needs the extra `semantic`")
hub = pytest.importorskip("huggingface_hub.constants", reason="needs the extra `semantic`")

TEXT = "My neighbour repaired the printer"
REVISION = "a" * 40


@pytest.fixture(scope="module")
def tiny_encoder(tmp_path_factory):
    directory = tmp_path_factory.mktemp("converted")
    build_encoder(None, directory, file=str(toy_encoder.save_checkpoint(tmp_path_factory.mktemp("saved"))))
    return encoder.load(directory)


@pytest.fixture
def offline_hub(tmp_path, monkeypatch):
    """Hugging Face's cache with one encoder, toy/tiny, and no network. Returns that encoder's folder."""
    monkeypatch.setattr(hub, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(hub, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    snapshot = tmp_path / "hub" / "models--toy--tiny" / "snapshots" / REVISION
    for directory in (snapshot, snapshot.parents[1] / "refs", tmp_path / "resource"):
        directory.mkdir(parents=True)
    (snapshot.parents[1] / "refs" / "main").write_text(REVISION)
    return toy_encoder.save_checkpoint(snapshot).parent


def test_quantized_network_matches_numpy_reference(tiny_encoder):
    (actual,), expected = tiny_encoder.encode([TEXT]), toy_encoder.compute_text_states(TEXT)
    assert np.linalg.norm(actual.states - expected[1:-1]) < 0.04 * np.linalg.norm(expected)
    assert np.allclose(actual.embedding, expected.mean(axis=0), atol=0.05)


def test_depth_drops_top_layers(offline_hub, tmp_path):
    for depth, layers in ((0.5, 1), (1, 2)):
        build_encoder(None, tmp_path / "resource", name="toy/tiny", depth=depth)
        (actual,), expected = (
            encoder.load(tmp_path / "resource").encode([TEXT]),
            toy_encoder.compute_text_states(TEXT, layers),
        )
        assert np.linalg.norm(actual.states - expected[1:-1]) < 0.04 * np.linalg.norm(expected)


def test_states_without_vnni_match_within_one_percent(tmp_path, tmp_path_factory):
    build_encoder(None, tmp_path, file=str(toy_encoder.save_checkpoint(tmp_path_factory.mktemp("saved"))))
    program = f"""
import pathlib, qe_core.resources.neural.encoder as encoder
print(encoder.load(pathlib.Path({str(tmp_path)!r})).encode([{TEXT!r}])[0].states.tolist())"""
    without_vnni = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    there = json.loads(subprocess.check_output([sys.executable, "-c", program], env=without_vnni))
    here = encoder.load(tmp_path).encode([TEXT])[0].states
    assert np.linalg.norm(here - there) < 0.01 * np.linalg.norm(here)


def test_encoding_is_independent_of_batch(tiny_encoder):
    texts = ["", *toy.parallel(200)["target"].to_pylist()]
    for text, together in zip(texts[:30], tiny_encoder.encode(texts), strict=False):
        assert np.array_equal(tiny_encoder.encode([text])[0].states, together.states)


def test_long_text_is_not_truncated(tiny_encoder):
    plain, changed = tiny_encoder.encode([f"{TEXT} " * 200 + ending for ending in ("yesterday", "hier")])
    assert len(plain.states) == 1001
    assert not np.allclose(plain.states[-1], changed.states[-1], atol=0.1)


def test_windowed_alignment_finds_matches_in_long_texts():
    subwords = l2_normalize(np.random.default_rng(0).normal(size=(3000, 32)))
    best, indices = find_best_matches(subwords[::2], subwords[40:])
    assert np.array_equal(indices[20:], np.arange(0, 2960, 2))
    assert best[:20].max() < 0.9 < best[20:].min()


def test_named_encoder_is_pinned_and_converted_once(offline_hub, tmp_path, tiny_encoder):
    build_encoder(None, tmp_path / "resource", name="toy/tiny")
    (origin,) = (tmp_path / "resource").iterdir()
    assert json.loads(origin.read_text())["sha256"] == compute_checksum(offline_hub / "model.safetensors")
    encoder.load(tmp_path / "resource")
    shutil.rmtree(tmp_path / "hub")
    (actual,) = encoder.load(tmp_path / "resource").encode([TEXT])
    assert np.array_equal(actual.states, tiny_encoder.encode([TEXT])[0].states)


def test_checksum_mismatch_raises_error(offline_hub, tmp_path):
    build_encoder(None, tmp_path / "resource", name="toy/tiny")
    (offline_hub / "model.safetensors").write_bytes(b"other")
    with pytest.raises(QEError, match="not what the model was trained with"):
        encoder.load(tmp_path / "resource")


def test_offline_error_gives_download_command(offline_hub, tmp_path):
    with pytest.raises(QEError, match=r"hf download toy/absent model\.safetensors"):
        build_encoder(None, tmp_path / "resource", name="toy/absent")


def test_invalid_checkpoints_raise_errors(tmp_path):
    with pytest.raises(QEError, match="is a roberta"):
        build_encoder(
            None, tmp_path, file=str(weights := toy_encoder.save_checkpoint(tmp_path, model_type="roberta"))
        )
    toy_encoder.save_checkpoint(tmp_path).write_bytes(b"cut short")
    with pytest.raises(QEError, match="Cannot read the encoder"):
        build_encoder(None, tmp_path, file=str(weights))
    with pytest.raises(QEError, match=r"Use file = .*model\.safetensors"):
        build_encoder(None, tmp_path, name=str(tmp_path))
