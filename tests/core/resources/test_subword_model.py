import numpy as np
import pyarrow as pa
import pytest

from qe_core.base.languages import LanguagePair
from qe_core.data.posts import read_posts
from qe_core.data.segments import make_row_segments
from qe_core.resources.neural.subword_model import network
from qe_core.training.builders.subword_model import make_subword_labels


def test_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    weights = {
        name: rng.normal(size=array.shape) for name, array in network.initialize_weights(5, 4, rng).items()
    }
    sides = [
        network.SideInputs(rng.normal(size=(9, 5)), np.array(bounds)) for bounds in ([0, 2, 9], [0, 6, 9])
    ]
    estimate_gradient, logit_gradient = rng.normal(size=2), rng.normal(size=9)

    def loss(name, change):
        outputs = network.forward(weights | {name: weights[name] + change}, sides)
        return (
            outputs.estimates @ estimate_gradient
            + np.log(outputs.error_probabilities / (1 - outputs.error_probabilities)) @ logit_gradient
        )

    gradient = network.backward(
        weights, sides, network.forward(weights, sides), estimate_gradient, logit_gradient
    )
    for name, array in weights.items():
        step = 1e-6 * rng.normal(size=array.shape)
        assert (loss(name, step) - loss(name, -step)) / 2 == pytest.approx(
            np.sum(gradient[name] * step), rel=1e-4
        )


class FakeEncoder:
    def get_char_lengths(self, ids):
        return ids


def test_subword_inherits_word_label():
    rows = {
        "source": ["a", "b", "c", "d"],
        "target": ["Une imprimante rouge", "", "le **gros** chat", "sans avis"],
        "word_tags": ["OK BAD OK", "", "BAD OK BAD", ""],
    }
    segments = make_row_segments(read_posts(pa.table(rows), LanguagePair("en", "fr")))
    subwords = [np.array(widths, int) for widths in ([3, 2, 4, 4, 5], [], [2, 1, 3, 4], [4, 4])]
    labels, offsets = make_subword_labels(segments, subwords, FakeEncoder())
    assert offsets.tolist() == [0, 5, 5, 9, 11]
    assert np.array_equal(labels, [0, 1, 1, 1, 0, 1, 0, 0, 1, np.nan, np.nan], equal_nan=True)
