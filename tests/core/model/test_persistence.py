import json
import os
import shutil
import sys

import pytest

import qe_core
from qe_core import QEError
from qe_core.base.serialization import get_builtin_path
from qe_core.model.persistence import stage_model_directory
from tests.support import toy


@pytest.fixture
def model_directory(toy_model, tmp_path):
    return shutil.copytree(toy_model, tmp_path / "model")


def test_model_is_plain_data_without_local_paths(toy_model):
    assert {path.suffix for path in toy_model.rglob("*") if path.is_file()} == {".json", ".npz", ".zst"}
    assert str(toy_model.parent) not in (toy_model / "manifest.json").read_text()


@pytest.mark.parametrize("file", ["heads/0.npz", "resources/fr/lm3/model.arpa.zst", "manifest.json"])
def test_truncated_file_is_named_in_error(model_directory, file):
    (model_directory / file).write_bytes((model_directory / file).read_bytes()[:-9])
    with pytest.raises(QEError, match=file):
        qe_core.load(model_directory)


def test_missing_or_extra_resource_is_named_in_error(model_directory):
    (model_directory / "resources/fr/lm3/model.kenlm").write_text("planted")
    with pytest.raises(QEError, match=r"model\.kenlm"):
        qe_core.load(model_directory)
    (model_directory / "heads/0.npz").unlink()
    with pytest.raises(QEError, match=r"heads/0\.npz"):
        qe_core.load(model_directory)


@pytest.mark.parametrize(
    ("change", "message"), [({"version": 99}, "Upgrade"), ({"label_heads": []}, "altered")]
)
def test_edited_manifest_raises_error(model_directory, change, message):
    (model_directory / "manifest.json").write_text(
        json.dumps(json.loads((model_directory / "manifest.json").read_text()) | change)
    )
    with pytest.raises(QEError, match=message):
        qe_core.load(model_directory)


def test_missing_model_error_lists_builtin_models(tmp_path):
    with pytest.raises(QEError, match="starter"):
        qe_core.load(tmp_path / "absent")


def test_training_replaces_only_a_model(model_directory, train_toy):
    def retrain(labelled):
        train_toy("baseline", labelled=labelled, labels=["hter"], output=model_directory)

    before = qe_core.load(model_directory).signature
    with pytest.raises(QEError, match="at least"):
        retrain(toy.labelled(5))
    assert qe_core.load(model_directory).signature == before

    (model_directory / "notes.txt").write_text("mine")
    with pytest.raises(QEError, match=r"notes\.txt"):
        retrain(toy.labelled(40))
    (model_directory / "notes.txt").unlink()
    for name in (".DS_Store", "resources/._fr", "resources/fr/Thumbs.db"):
        (model_directory / name).write_text("left by a file manager")
    assert qe_core.load(model_directory).signature == before
    retrain(toy.labelled(40))
    assert qe_core.load(model_directory).signature.startswith("baseline:")
    assert [path.name for path in model_directory.parent.iterdir()] == ["model"]


def test_starter_is_small_and_covers_six_directions(starter):
    assert (
        sum(path.stat().st_size for path in get_builtin_path("starter").rglob("*") if path.is_file()) <= 40e6
    )
    assert sorted(map(str, starter.models[0].pairs)) == ["de-en", "en-de", "en-es", "en-fr", "es-en", "fr-en"]


def test_interrupted_training_keeps_old_model(model_directory):
    before = qe_core.load(model_directory).signature
    with pytest.raises(KeyboardInterrupt), stage_model_directory(model_directory):
        raise KeyboardInterrupt
    assert qe_core.load(model_directory).signature == before


def test_output_holds_a_model_at_every_step_of_its_replacement(model_directory):
    """A kill can come between any two calls, so the state is checked at each call."""
    manifest, states = str(model_directory / "manifest.json"), set()
    try:
        with stage_model_directory(model_directory) as staging:
            shutil.copytree(model_directory, staging, dirs_exist_ok=True)
            old_inode, new_inode = model_directory.stat().st_ino, staging.stat().st_ino
            sys.setprofile(lambda *event: states.add(os.access(manifest, os.F_OK)))
    finally:
        sys.setprofile(None)
    assert states == {True}
    assert model_directory.stat().st_ino == new_inode != old_inode
