import numpy as np
import pytest

from qe_core.text.alignment import align_sentences
from qe_core.text.sentences import mark_sentence_starts
from qe_core.text.tokens import tokenize

# The same text serves as its own translation: shared words stand in for a lexicon.
A, B, C = (
    "My printer stopped working yesterday.",
    "Both cables look perfectly fine.",
    "Could anyone suggest a fix?",
)
JOINED = "My printer stopped working yesterday, both cables look perfectly fine."


def get_bead_shapes(source, target):
    sides = tokenize([" ".join(source)]), tokenize([" ".join(target)])
    beads = align_sentences(*sides, [], 1.0)
    counts = [
        np.append(0, np.cumsum(mark_sentence_starts(side)))[bounds]
        for side, bounds in zip(sides, beads[1:], strict=True)
    ]
    return list(zip(*(np.diff(count).tolist() for count in counts), strict=True))


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ([A, B, C], [A, B, C], [(1, 1), (1, 1), (1, 1)]),
        ([A, B, C], [JOINED, C], [(2, 1), (1, 1)]),
        ([C, JOINED], [C, A, B], [(1, 1), (1, 2)]),
        ([A, B, C], [A, C], [(1, 1), (1, 0), (1, 1)]),
        ([A, C], [B, A, C], [(0, 1), (1, 1), (1, 1)]),
        ([A, B], [], [(2, 0)]),
        ([], [], [(0, 0)]),
    ],
)
def test_bead_shapes(source, target, expected):
    assert get_bead_shapes(source, target) == expected


def test_long_post_stays_aligned_after_dropped_sentence():
    sentences = [f"Check item{n} beside part{n} under shelf{n} today." for n in range(300)]
    shapes = get_bead_shapes(sentences, sentences[:100] + sentences[101:])
    assert shapes[:99] + shapes[102:] == [(1, 1)] * (len(shapes) - 3)
    assert len(shapes) >= 299


@pytest.mark.parametrize(("many", "few"), [(500, 1), (500, 3), (90, 40)])
def test_unequal_sides_align_every_sentence(many, few):
    for source, target in (([A] * many, [B] * few), ([B] * few, [A] * many)):
        assert np.sum(get_bead_shapes(source, target), axis=0).tolist() == [len(source), len(target)]
