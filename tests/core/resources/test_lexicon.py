from collections import defaultdict

import pytest

from qe_core import QEError
from qe_core.text.tokens import tokenize
from tests.support.resources import build_resource

ENGLISH = ["the house", "the blue house", "the flower", "a flower a house"]
FRENCH = ["la maison", "la maison bleue", "la fleur", "une fleur une maison"]


def train_reference_ibm1(sources, targets, iterations):
    table = defaultdict(lambda: 1.0)
    for _ in range(iterations):
        counts, totals = defaultdict(float), defaultdict(float)
        for source, target in zip(sources, targets, strict=True):
            given = [*source.split(), None]
            for word in target.split():
                whole = sum(table[origin, word] for origin in given)
                for origin in given:
                    counts[origin, word] += table[origin, word] / whole
                    totals[origin] += table[origin, word] / whole
        table = {key: count / totals[key[0]] for key, count in counts.items()}
    return table


@pytest.mark.parametrize(
    ("language", "sources", "targets"), [("en", ENGLISH, FRENCH), ("fr", FRENCH, ENGLISH)]
)
def test_both_tables_match_reference_ibm1(tmp_path, language, sources, targets):
    table = build_resource("lexicon", tmp_path, ENGLISH, FRENCH, min_probability=1e-6)[language]
    expected = {key: value for key, value in train_reference_ibm1(sources, targets, 5).items() if key[0]}
    given, produced = (tokenize(list(words)) for words in zip(*expected, strict=True))
    assert table.compute_links(given, produced).max_probability.tolist() == pytest.approx(
        list(expected.values()), abs=1e-3
    )


def test_links_stay_inside_their_segment(tmp_path):
    table = build_resource("lexicon", tmp_path, ENGLISH, FRENCH)["en"]
    links = table.compute_links(
        tokenize(["blue flower", "house", "unheard"]), tokenize(["fleur bleue fleur", "fleur", "maison"])
    )
    assert links.aligned_index[:3].tolist() == [1, 0, 1]
    assert links.max_probability[3] < 0.1
    assert links.max_probability[4] == 0


def test_ngram_quartiles(tmp_path):
    text = [
        " ".join([word] * times)
        for word, times in {"a": 2, "b": 3, "c": 3, "d": 3, "e": 5, "f": 9, "g": 20}.items()
    ]
    counts = build_resource("ngram_counts", tmp_path, text)
    query = tokenize(["a b e f g z"])
    assert counts.get_quartiles(query, 1)[0].tolist() == [0, 1, 2, 3, 4, 0]
    assert counts.get_quartiles(tokenize(["g g f"]), 2)[0].tolist() == [3, 0]  # bigram counts are 4, 8, 19
    with pytest.raises(QEError, match="counts 4-grams"):
        counts.get_quartiles(query, 4)
