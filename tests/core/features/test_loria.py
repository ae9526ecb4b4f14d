import numpy as np
import pyarrow as pa
import pytest

import qe_core
from tests.support import toy


@pytest.fixture(scope="module")
def extract_features(train_toy):
    directory, _ = train_toy("loria", "steps.augmentation=false", labelled=toy.labelled(60), labels=["hter"])
    model = qe_core.load(directory)

    def run(*targets, source="My neighbour repaired the printer at home yesterday."):
        actual = model.extract_features(pa.table({"source": [source] * len(targets), "target": targets}))
        return {name.removeprefix("loria."): actual[name].to_pylist() for name in actual.column_names[2:]}

    return run


GOOD = "Mon voisin a réparé l'imprimante à la maison hier."


def test_feature_count_and_target_dependent_count(extract_features):
    actual = extract_features(GOOD, "zut (voisin Mon")
    new = [name for name in actual if not name.startswith("baseline.")]
    assert (len(actual), len(new)) == (66, 49)
    assert sum(first != second for first, second in map(actual.get, new)) == 27


def test_window_product_values(extract_features):
    # Forward levels: a sentence's start as a bigram, two trigrams, an unknown word, then a unigram.
    actual = extract_features("Mon voisin a xyzzy hier")
    levels = [2 / 3, 1, 1, 0, 1 / 3]
    padded = [1, 1, *levels, 1, 1]
    assert actual["target_forward_backoff"] == pytest.approx([np.mean(levels)])
    for start, window in enumerate(("left", "centred", "right")):
        products = [np.prod(padded[start + index : start + index + 3]) for index in range(5)]
        assert actual[f"target_forward_backoff_{window}"] == pytest.approx([np.mean(products)])
    assert (actual["target_unknown_count"], actual["target_unknown_ratio"]) == ([1], [0.2])
    assert actual["target_length_ratio"] == pytest.approx([5 / 9])


def test_bad_order_and_wrong_words_each_lower_their_own_features(extract_features):
    actual = extract_features(
        GOOD, " ".join(GOOD.split()[::-1]), "Sa sœur a vendu un clavier au bureau lundi."
    )
    for direction in ("forward", "backward"):
        for feature in ("3gram", "5gram", "5gram_centred", "backoff"):
            good, reversed_, _ = actual[f"target_{direction}_{feature}"]
            assert good > reversed_
    for feature in ("cross_triggers_mean", "ibm1_target", "ibm1_source"):
        good, reversed_, unrelated = actual[feature]
        assert good == pytest.approx(reversed_)
        assert good > unrelated


def test_brackets_and_stops(extract_features):
    matched = {"a (b [c]) d": 1, "a (b (c)) d": 1, "a :) b": 1, "a (b": 0, "a) b (c": 0, "a (b [c) d]": 0}
    assert extract_features(*matched)["target_brackets_match"] == list(matched.values())
    stopped = {"a.": 1, "« a ? »": 1, "(a!)": 1, "a. b": 0, "a,": 0, "»": 0}
    assert extract_features(*stopped)["target_has_stop"] == list(stopped.values())


def test_features_are_finite_and_independent_of_batch(extract_features):
    together = extract_features("(", "", GOOD, "a", source="Hello")
    assert np.isfinite(list(together.values())).all()
    alone = extract_features(GOOD, source="Hello")
    assert {name: [values[2]] for name, values in together.items()} == alone
