import pytest
from hypothesis import given
from hypothesis import strategies as st
from sacrebleu import sentence_bleu

from qe_core.text.similarity import compute_levenshtein_distance, compute_sentence_bleu
from qe_core.text.tokens import tokenize

WORDS = st.lists(st.sampled_from("abcd"), max_size=12).map(" ".join)


@given(st.lists(st.tuples(WORDS, WORDS).filter(any), min_size=1, max_size=8))
def test_bleu_matches_sacrebleu(pairs):
    hypotheses, references = (tokenize(list(side)) for side in zip(*pairs, strict=True))
    expected = [sentence_bleu(candidate, [reference]).score / 100 for candidate, reference in pairs]
    assert compute_sentence_bleu(hypotheses, references) == pytest.approx(expected)


def test_levenshtein_is_case_insensitive():
    distances = compute_levenshtein_distance(
        tokenize(["kitten", "Été", "", "a" * 200_000]), tokenize(["sitting", "été", "x", "b" * 200_000])
    )
    assert distances == pytest.approx([3 / 7, 0, 1, 1])
