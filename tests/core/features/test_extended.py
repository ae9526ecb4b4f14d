from collections import Counter
from math import exp, log10

import numpy as np
import pytest

from qe_core.config.recipe import load_recipe
from qe_core.data.segments import make_sentence_segments
from qe_core.features import load_feature_groups
from qe_core.resources.lexical import topics
from qe_core.text.tokens import hash_words
from tests.support.features import assert_features
from tests.support.resources import build_resource


def test_the_recipe_has_the_papers_features():
    names = [
        name for family in load_feature_groups(load_recipe("forum").features) for name in family.features
    ]
    sizes = Counter(name.partition(".")[0] for name in set(names))
    corpora = ("parallel", "memory", "forum")
    assert sizes == {
        "baseline": 17, "surface": 15, "mt_output_lm": 15, "word_alignment": 4, "back_translation": 9,
        "topics": 23, "pseudo_references": 16, "part_of_speech": 3, "ugc": 37,
        **{f"{kind}_{corpus}": 30 for kind in ("lm", "backward_lm") for corpus in corpora},
        **{f"ngrams_{corpus}": 26 for corpus in corpora},
    }  # fmt: skip
    assert len(names) == 17 + 343 + 37


def test_surface():
    row = {"source": "NIS 2009 is is OK!", "target": "Ça va."}
    expected = {
        "source_token_occurrences": 6 / 5, "source_capitals": 5, "source_characters": 14, "source_numbers": 1,
        "target_token_length": 5 / 3, "target_capitals": 1, "target_characters": 5, "target_numbers": 0,
        "tokens_ratio": 4 / 7, "token_length_ratio": (8 / 3) / (20 / 6), "token_occurrences_ratio": 2 / 2.2,
        "punctuation_ratio": 1, "capitals_ratio": 2 / 6, "characters_ratio": 6 / 15, "numbers_ratio": 1 / 2,
    }  # fmt: skip
    assert_features("surface", row, expected)


@pytest.mark.parametrize("family", ["lm_memory", "mt_output_lm"])
def test_language_models(family, tmp_path):
    # Counts are a 2, b 1 and the end 1. Discounts of 1, 0.5 and 0.5 free half of the mass, for four words.
    a, unknown, end = (log10(kept / 4 + 0.5 / 4) for kept in (1, 0, 0.5))
    expected = {
        f"{family}.target_log_probability_1": a + unknown + end,
        f"{family}.target_log_perplexity_1": -(a + unknown + end) / 3,
        f"{family}.target_log_word_perplexity_1": -(a + unknown) / 2,
    }
    model = build_resource("lm_orders", tmp_path, ["a b a"])
    assert_features("language_models", {"source": "", "target": "a z"}, expected, {family: model})


def test_ngram_frequency(tmp_path):
    # Words are seen 3, 4, 5, 6 and 7 times, so the quartiles end at 4, 5 and 6.
    corpus = ["a b c d e"] * 3 + ["b c d e", "c d e", "d e", "e"]
    expected = {
        "seen_words": 5, "1grams_in_quartile_1": 2 / 6, "1grams_in_quartile_2": 1 / 6,
        "1grams_in_quartile_3": 1 / 6, "1grams_in_quartile_4": 1 / 6,
        "2grams_in_quartile_1": 2 / 5, "5grams_in_quartile_1": 1 / 2, "5grams_in_quartile_4": 0,
    }  # fmt: skip
    assert_features(
        "ngram_frequency",
        {"source": "a b c d e z", "target": ""},
        {f"ngrams_forum.source_{name}": value for name, value in expected.items()},
        {"ngrams_forum": build_resource("ngram_counts", tmp_path, corpus, order=5)},
    )


def test_word_alignment(tmp_path):
    # Each word has one translation, with probability 1.
    table = build_resource("lexicon", tmp_path, ["cat", "dog"], ["chat", "chien"])
    expected = {
        "target_log_probability": (log10(1 / 3) - 5) / 2, "target_best_link": 1 / 2,
        "source_log_probability": (log10(1 / 2) - 10) / 3, "source_best_link": 1 / 3,
    }  # fmt: skip
    row = {"source": "cat dog owl", "target": "chat zut"}
    assert_features("word_alignment", row, expected, {"memory_lexicon": table})


def test_topics():
    # Each word is of one topic, so a topic's count is its prior of 0.1 and its words.
    model = topics.TopicModel(hash_words(["cat", "disk"]), np.eye(2, topics.TOPIC_COUNT))
    expected = {
        "source_1": 0.55, "source_2": 0.05, "target_1": 0.05, "target_2": 0.55, "target_10": 0.05,
        "cosine_distance": 1 - 0.075 / 0.325, "euclidean_distance": 0.5**0.5, "city_block_distance": 1,
    }  # fmt: skip
    assert_features(
        "topics", {"source": "a cat", "target": "disk"}, expected, {"topics": {"en": model, "fr": model}}
    )


def test_back_translation():
    row = {
        "source": "the cat sat down",
        "target": "x",
        "back_translations": ["The cat sat up", None, "", "the cat"],
    }
    expected = {
        "1_bleu": (3 / 4 * 2 / 3 * 1 / 2 * 1 / 2) ** 0.25, "1_ter": 1 / 4, "1_levenshtein": 4 / 16,
        "2_bleu": 0, "2_ter": 1, "2_levenshtein": 1,
        "3_bleu": exp(1 - 4 / 2), "3_ter": 2 / 4, "3_levenshtein": 9 / 16,
    }  # fmt: skip
    assert_features("back_translation", row, expected)


def test_pseudo_references():
    row = {"source": "x", "target": "d e a b c f", "pseudo_references": ["a b c d e g h", "d e a b"]}
    expected = {
        "1_shifts": 1, "1_substitutions": 1, "1_insertions": 1, "1_deletions": 0,
        "1_edits": 3, "1_ter": 3 / 7,
        "2_deletions": 2, "2_ter": 2 / 4, "2_levenshtein": 4 / 11,
        "2_bleu": (4 / 6 * 3 / 5 * 2 / 4 * 1 / 3) ** 0.25,
    }  # fmt: skip
    assert_features("pseudo_references", row, expected)


@pytest.mark.parametrize(
    "text", ["Merci", "Merci !", "", "Un **grand** merci. Voir `ls -l` ici. Bonne nuit."]
)
@pytest.mark.parametrize("unit", ["row", "sentence"])
def test_identical_texts_are_a_full_match(text, unit):
    row = {"source": text, "target": text, "pseudo_references": [text]}
    options = {"segment": lambda posts: make_sentence_segments(posts, None)} if unit == "sentence" else {}
    assert_features("pseudo_references", row, {"1_bleu": 1, "1_ter": 0, "1_levenshtein": 0}, **options)
