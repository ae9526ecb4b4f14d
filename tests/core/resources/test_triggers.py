from math import log2

import pytest

from qe_core.text.tokens import tokenize
from tests.support.resources import build_resource

SOURCES = ["a b b", "a b", "a b c", "a c", "c d", "c d", "d", "d"]
TARGETS = ["x", "x", "x y", "x y", "y", "y", "z", "z"]


def get_strengths(table, given, produced):
    return table.compute_links(tokenize([given]), tokenize([produced])).total_probability.tolist()


def test_within_a_language_sentences_are_counted_and_no_word_triggers_itself(tmp_path):
    table = build_resource("triggers", tmp_path, SOURCES, min_count=2)
    assert get_strengths(table, "a", "a b c d new") == pytest.approx([0, 3 / 8 * log2(2), 0, 0, 0])


def test_across_languages_strengths_add_up(tmp_path):
    table = build_resource("triggers", tmp_path, SOURCES, TARGETS, min_count=2)
    assert get_strengths(table, "a b", "x y z") == pytest.approx([4 / 8 + 3 / 8, 0, 0])


def test_per_word_keeps_strongest_triggers(tmp_path):
    texts = ["a b c"] * 3 + ["a b"] * 2 + ["d"] * 5
    assert get_strengths(build_resource("triggers", tmp_path / "all", texts), "a", "c")[0] > 0
    assert get_strengths(build_resource("triggers", tmp_path / "one", texts, per_word=1), "a", "b c") == [
        0.5,
        0,
    ]


def test_a_corpus_too_small_for_any_trigger(tmp_path):
    assert get_strengths(build_resource("triggers", tmp_path, ["a b"], ["x"]), "a", "x") == [0]
