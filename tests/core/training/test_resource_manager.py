import importlib
import os
import time

import pytest

from qe_core import QEError
from qe_core.base.languages import LanguagePair
from qe_core.config.recipe import load_recipe
from qe_core.data.corpora import Corpus
from qe_core.model.model import Model
from qe_core.resources import WORD_LEXICON, make_vocabulary_spec
from qe_core.resources.store import RESOURCE_LOADERS, ResourceStore
from qe_core.training.builders.manager import ResourceManager, hash_sources
from qe_core.training.builders.registry import RESOURCE_BUILDERS
from qe_core.training.builders.settings import resolve_settings
from qe_core.training.progress import ProgressReporter
from tests.support import toy

PAIR = LanguagePair("en", "fr")


def test_cache_evicts_only_expired_entries(tmp_path):
    def build_vocabularies(name, *sides):
        model, corpora = (
            Model(load_recipe("fast"), ResourceStore(tmp_path / name)),
            Corpus({PAIR: toy.parallel(50)}),
        )
        manager = ResourceManager(model, {"parallel": corpora}, tmp_path, ProgressReporter())
        manager.build_resources((make_vocabulary_spec(side), PAIR) for side in sides)
        manager.clean_up()

    build_vocabularies("first", "source", "target")
    (unrelated := tmp_path / "resources" / "my-notes").mkdir()
    for directory in unrelated.parent.iterdir():
        os.utime(directory, (time.time() - 31 * 24 * 3600,) * 2)
    build_vocabularies("second", "source")
    (kept,) = set(unrelated.parent.iterdir()) - {unrelated}
    assert unrelated.is_dir()
    used = tmp_path / "second" / make_vocabulary_spec("source").get_path(PAIR)
    assert (kept / "words.npz").read_bytes() == (used / "words.npz").read_bytes()


def test_every_builder_has_a_loader():
    fine_tuned = {"cross_encoder", "damage_predictor"}  # the fine-tuning job writes these itself
    assert RESOURCE_BUILDERS.keys() | fine_tuned == RESOURCE_LOADERS.import_paths.keys()


def test_cache_key_follows_source_content_and_not_paths(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)

    def hash_package(name, path, content):
        (file := tmp_path / name / path).parent.mkdir(parents=True)
        file.write_text(content)
        importlib.invalidate_caches()
        return hash_sources(importlib.import_module(name))

    original = hash_package("original_package", "a.py", "x = 1")
    assert hash_package("moved_package", "nested/b.py", "x = 1") == original
    assert hash_package("edited_package", "a.py", "x = 2") != original
    with pytest.raises(QEError, match=r"empty_package has no \.py files"):
        hash_package("empty_package", "notes.txt", "")


def make_manager(directory, recipe, *overrides):
    model = Model(load_recipe(recipe, overrides), ResourceStore(directory))
    return ResourceManager(model, {}, directory, ProgressReporter())


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("resources.lm33.order=5", "unknown resource 'lm33'. Did you mean 'lm3'"),
        ("resources.lm3.ordr=5", "unknown setting 'ordr'. Did you mean 'order'"),
        ("resources.lm3.order=three", "order = 'three'. Expected `int`"),
        ("resources.lm3.order=9", "order = 9. Expected `int` <= 6"),
        ("resources.lm3.de.prune=2", r"\[resources.lm3.de\] has an invalid value, prune = 2"),
        ("resources.lm3.tokenised=mosse", "Did you mean 'moses'"),
        ("resources.word_lexicon.fr.min_count=2", "unknown table 'fr'. It takes a pair"),
        ("resources.encoder.depth=9", "depth = 9. Expected `float` <= 1"),
        ("resources.encoder.fr.depth=1", "It takes no language"),
        ("features.shap={}", "Did you mean 'shape'"),
        ("features.fluency.side=1", "Did you mean 'sides'"),
        ("features.fluency.sides=source", "sides = 'source'. Expected `array`"),
        ("features.fluency.sides=['sorce']", "invalid value, sides"),
        ("features.semantic.probe=yes", "probe = 'yes'. Expected `bool`"),
    ],
)
def test_invalid_recipe_key_raises_error(tmp_path, override, message):
    with pytest.raises(QEError, match=message):
        make_manager(tmp_path, "fast", override)


def test_inherited_settings_of_a_disabled_feature_are_accepted(tmp_path):
    manager = make_manager(tmp_path, "semantic-cascade", "features.semantic=false")
    assert manager.find_missing_input(WORD_LEXICON, PAIR) == "the parallel corpus for en-fr"


@pytest.mark.parametrize(("key", "expected"), [("en-fr", 3), ("fr-en", 3), ("en-de", 2)])
def test_settings_of_a_bidirectional_resource_apply_in_either_order(key, expected):
    table = {"min_count": 2, key: {"min_count": 3}}
    assert resolve_settings(table, WORD_LEXICON, PAIR) == {"min_count": expected}
