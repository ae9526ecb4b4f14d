import json
import sys
from importlib import metadata

import pytest

from qe_core.base.errors import QEError
from qe_core.resources.lexical import spelling, tagger
from qe_core.text.tokens import tokenize
from qe_core.training.builders.spelling import find_missing_dictionary
from tests.support.resources import build_resource


def test_dictionary_is_copied_into_model(tmp_path):
    pytest.importorskip("hunspell", reason="needs the spelling extra")
    words = tmp_path / "own.dic"
    words.write_text("1\nblorp/S\n")
    with pytest.raises(QEError, match=r"own\.aff"):
        build_resource("spelling", tmp_path / "model", file=str(words))
    words.with_suffix(".aff").write_text("SET ISO8859-1\nSFX S Y 1\nSFX S 0 s .\n")
    build_resource("spelling", tmp_path / "model", file=str(words))
    words.unlink()
    checker = spelling.load(tmp_path / "model")
    assert checker.count_misspellings(tokenize(["Blorps blorp", "", "cat żółw 12"])).tolist() == [0, 0, 2]
    assert checker.count_misspellings(tokenize(["12"])).tolist() == [0]
    assert "resources.spelling.tlh.file" in find_missing_dictionary(("tlh",))


def test_pipeline_name_is_never_imported(tmp_path, monkeypatch):
    (tmp_path / "not_a_pipeline.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "pipeline.json").write_text(json.dumps({"pipeline": "not_a_pipeline", "version": "1"}))
    with pytest.raises(QEError, match="No spaCy pipeline called"):
        tagger.load(tmp_path)
    assert "not_a_pipeline" not in sys.modules


def test_pipeline_version_or_language_mismatch_raises_error(tmp_path):
    pytest.importorskip("spacy", reason="needs the tagger extra")
    if "en_core_web_sm" not in metadata.entry_points(group="spacy_models").names:
        pytest.skip("needs spaCy's small English pipeline")
    with pytest.raises(QEError, match=r"trained with en_core_web_sm 0\.1"):
        tagger.Tagger("en_core_web_sm", "0.1")
    with pytest.raises(QEError, match="is for en, not fr"):
        build_resource("tagger", tmp_path, languages=("fr",), pipeline="en_core_web_sm")
    assert "en_core_web_sm" not in sys.modules
