from random import Random

import numpy as np
from sklearn.decomposition import LatentDirichletAllocation

from qe_core.resources.lexical import topics
from qe_core.text.tokens import hash_words, tokenize
from tests.support.resources import build_resource


def test_a_text_is_nearest_in_topic_to_its_translation(tmp_path):
    rng, themes = Random(0), ["cat dog owl hen", "disk port chip wire", "rain snow wind fog"]
    sources = [" ".join(rng.choices(rng.choice(themes).split(), k=8)) for _ in range(300)]
    model = build_resource("topics", tmp_path, sources, [text[::-1] for text in sources], passes=4)
    english = model["en"].infer_distributions(tokenize(themes))
    french = model["fr"].infer_distributions(tokenize([*(text[::-1] for text in themes), "inconnu"]))
    distances = np.abs(english[:, None] - french[:3]).sum(axis=2)
    assert distances.diagonal().max() < 0.6 < distances[~np.eye(3, dtype=bool)].min()
    np.testing.assert_allclose(french[3], 0.1)


def test_inference_equals_scikit_learns():
    words, rng = list("abcdefghijklmnopqrst"), np.random.default_rng(0)
    bags = rng.poisson(0.6, (60, len(words)))
    reference = LatentDirichletAllocation(
        10, max_iter=3, max_doc_update_iter=12, mean_change_tol=0, random_state=0
    )
    model = topics.TopicModel(hash_words(words), reference.fit(bags).exp_dirichlet_component_.T)
    texts = [" ".join(np.repeat(words, bag)) for bag in bags]
    np.testing.assert_allclose(
        model.infer_distributions(tokenize(texts)), reference.transform(bags), atol=1e-4
    )
