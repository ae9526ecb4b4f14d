from importlib import metadata

import pytest

from qe_core.resources.lexical import tagger
from qe_core.training.builders.spelling import find_missing_dictionary
from tests.support.features import assert_features
from tests.support.resources import build_resource


@pytest.fixture(scope="module")
def spell_checkers(tmp_path_factory):
    if missing := find_missing_dictionary(("en",)) or find_missing_dictionary(("fr",)):
        pytest.skip(f"needs {missing}")
    return {
        ("spelling", side): build_resource("spelling", tmp_path_factory.mktemp(code), languages=(code,))
        for side, code in (("source", "en"), ("target", "fr"))
    }


@pytest.fixture(scope="module")
def taggers():
    pytest.importorskip("spacy", reason="needs the tagger extra")
    names = {"source": "en_core_web_sm", "target": "de_core_news_sm"}
    if not set(names.values()) <= metadata.entry_points(group="spacy_models").names:
        pytest.skip("needs spaCy's small English and German pipelines")
    return {("tagger", side): tagger.Tagger(name, metadata.version(name)) for side, name in names.items()}


def test_case():
    row = {"source": "so I got NIS on my iPhone, McAfee Too", "target": "¿Qué PASA aquí?"}
    expected = {
        "source_lower_words": 4, "source_capitalised_words": 2,
        "source_upper_words": 1, "source_mixed_words": 2,
        "target_lower_words": 1, "target_capitalised_words": 1,
        "target_upper_words": 1, "target_mixed_words": 0,
        "source_starts_with_capital": 0, "target_starts_with_capital": 1, "words_with_capitals_ratio": 3 / 6,
    }  # fmt: skip
    assert_features("ugc", row, expected)


def test_punctuation():
    row = {"source": "Well... run setup.exe - now. It works", "target": "Peut-être 2.5 fois ?"}
    expected = {
        "source_marks_per_letter": 6 / 25, "target_marks_per_letter": 3 / 14,
        "source_dotted_words": 1, "target_dotted_words": 0, "source_has_dash": 1, "target_has_dash": 0,
        "source_has_ellipsis": 1, "target_has_ellipsis": 0,
        "source_ends_with_mark": 0, "target_ends_with_mark": 1,
    }  # fmt: skip
    assert_features("ugc", row, expected)
    row = {"source": "It broke. Why? No idea…", "target": "-Cassé"}
    expected = {
        "source_sentences": 3,
        "sentences_ratio": 2 / 4,
        "source_has_ellipsis": 1,
        "target_has_dash": 1,
    }
    assert_features("ugc", row, expected)


def test_acronyms_and_emoticons():
    row = {"source": "LOL thx, IT said it is my usb or RAM :) 😀", "target": "mdr, mon dos et mon PC"}
    expected = {
        "source_web_acronyms": 2, "target_web_acronyms": 1, "web_acronyms_ratio": 2 / 3,
        "source_it_acronyms": 3, "target_it_acronyms": 1, "it_acronyms_ratio": 2 / 4,
        "source_emoticons": 2, "target_emoticons": 0, "emoticons_ratio": 1 / 3,
    }  # fmt: skip
    assert_features("ugc", row, expected)


def test_url_is_one_dotted_word_and_no_misspelling(spell_checkers):
    link = "https://forum.example.org/t/qzx-42"
    row = {"source": f"How do I hide the bar? {link}", "target": f"Comment masquer la barre ? {link}"}
    expected = {"dotted_words": 1, "ends_with_mark": 0, "spelling_mistakes": 0, "mixed_words": 0}
    both = {f"{side}_{name}": value for side in ("source", "target") for name, value in expected.items()}
    assert_features("ugc", row, both, spell_checkers)


def test_an_untranslated_sign_off_is_misspelt_in_the_target_alone(spell_checkers):
    row = dict.fromkeys(("source", "target"), "Kind wishes everybody")
    assert_features(
        "ugc", row, {"source_spelling_mistakes": 0, "target_spelling_mistakes": 3}, spell_checkers
    )


def test_contractions_and_markup_are_not_misspellings(spell_checkers):
    row = {
        "source": "I don’t know, it isn't every<b>thing</b>: everthing `qzx` everthing Привет",
        "target": "Aujourd'hui, l’écran qu'il a ne marhce pas",
    }
    assert_features(
        "ugc", row, {"source_spelling_mistakes": 3, "target_spelling_mistakes": 1}, spell_checkers
    )


def test_parts_of_speech(taggers):
    # VB DT NN and the full stop; ART NN VVFIN ART NN, with no stop.
    row = {"source": "Open the door.", "target": "Der Hund sieht die Katze"}
    expected = {"source_types": 4, "target_types": 3, "types_ratio": 4 / 5}
    assert_features("part_of_speech", row, expected, taggers, "en-de")
    assert_features(
        "ugc", row, {"source_starts_with_verb": 1, "target_starts_with_verb": 0}, taggers, "en-de"
    )
