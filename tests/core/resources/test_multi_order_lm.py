import numpy as np
import pytest

from qe_core.base.errors import QEError
from qe_core.text.tokens import tokenize
from tests.support import toy
from tests.support.resources import build_resource


@pytest.mark.parametrize(("backward", "prune"), [(False, []), (True, [0, 1]), (False, [0, 1, 3])])
def test_each_order_equals_kenlm(tmp_path, backward, prune):
    corpus = toy.labelled(400)["target"].to_pylist()
    texts = [
        "",
        *toy.labelled(40, seed=9)["target"].to_pylist(),
        "unheard of",
        "<s> hier </s>",
        corpus[0],
        "",
    ]
    settings = {"backward": backward, "prune": prune}
    words, endings = build_resource(
        "lm_orders", tmp_path / "all", corpus, **settings
    ).compute_log_probabilities(tokenize(texts))
    for order in range(2, 6):
        model = build_resource(
            "language_model", tmp_path / str(order), corpus, order=order, decimals=6, **settings
        )
        scores = model.score_tokens(tokens := tokenize(texts))
        np.testing.assert_allclose(words[order - 1], tokens.sum(scores.log_probabilities), atol=1e-4)
        np.testing.assert_allclose(endings[order - 1], scores.end_log_probabilities, atol=1e-4)


def test_pruning_unigrams_raises_error(tmp_path):
    with pytest.raises(QEError, match="start at 0"):
        build_resource("lm_orders", tmp_path, ["a b"], prune=[1, 1])
