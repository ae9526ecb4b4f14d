import pytest

from qe_core import QEError
from qe_core.base.languages import LanguagePair
from qe_core.config.recipe import load_recipe


def test_recipe_extends_parent_and_resolves_relative_files(tmp_path):
    (tmp_path / "mine.toml").write_text('extends = "fast"\n[resources.lm3.fr]\nfile = "fr.arpa"\n')
    recipe = load_recipe(tmp_path / "mine.toml")
    assert (recipe.name, recipe.unit) == ("mine", "sentence")
    assert recipe.resources["lm3"]["fr"] == {"file": str(tmp_path / "fr.arpa")}


def test_overrides():
    recipe = load_recipe(
        "fast", ["damage=false", "labels.stars.better=lower", "learners.regression.kind=other", "cascade=0"]
    )
    assert not recipe.damage and recipe.cascade == 0
    assert recipe.labels["stars"] == {"better": "lower"}
    assert recipe.learners["regression"] == {"kind": "other"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("featurs = {}", "Did you mean 'features'"),
        ("features = 3", "features = 3"),
        ('unit = "word"', "row, sentence"),
        ("cascade = 'high'", "cascade = 'high'.*Expected `float`"),
        ("false_alarm_rate = 2", "< 0.5"),
        ('extends = "r.toml"', "extends itself"),
        ('extends = "fats"', "Did you mean 'fast'"),
        ("unit = ", "not valid TOML"),
    ],
)
def test_invalid_recipe_raises_error(tmp_path, text, message):
    (tmp_path / "r.toml").write_text(text)
    with pytest.raises(QEError, match=message):
        load_recipe(tmp_path / "r.toml")


@pytest.mark.parametrize(
    ("text", "expected"),
    [("EN-fr", "en-fr"), ("en-pt_br", "en-pt_BR"), ("en-pt-BR", "en-pt_BR"), ("en-US-pt-BR", "en_US-pt_BR")],
)
def test_pairs(text, expected):
    assert str(LanguagePair.parse(text)) == expected
    assert LanguagePair.parse(expected) == LanguagePair.parse(text)


@pytest.mark.parametrize("text", ["en", "source-target", "en-fr-de", ""])
def test_invalid_pair_raises_error(text):
    with pytest.raises(QEError, match="en-fr"):
        LanguagePair.parse(text)
