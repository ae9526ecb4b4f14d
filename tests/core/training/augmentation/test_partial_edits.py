import numpy as np
import pyarrow as pa
import pytest

from qe_core.training.steps.augmentation.partial_edits import apply_partial_edits


def collect_partial_edits(target, post_edit):
    columns = (pa.chunked_array([[text] * 200]) for text in (target, post_edit))
    return set(apply_partial_edits(*columns, np.random.default_rng(0)))


def test_generates_exactly_the_subsets_of_edits():
    assert collect_partial_edits("Well, the red cat sat.", "Well, the big black cat sat down.") == {
        "Well, the red cat sat.",
        "Well, the big black cat sat.",
        "Well, the red cat sat down.",
        "Well, the big black cat sat down.",
    }


@pytest.mark.parametrize(
    "texts", [("today we saw the cat", "we saw the cat today"), ("a b", "x y z"), ("", "a"), ("a b", "a b")]
)
def test_single_edit_is_atomic(texts):
    assert collect_partial_edits(*texts) == set(texts)
