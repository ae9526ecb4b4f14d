"""Builder of the bilingual topic model."""

from pathlib import Path

import numpy as np
from scipy import sparse

from qe_core.arrays.hashing import HashIndex
from qe_core.base.serialization import save_arrays
from qe_core.resources.lexical.topics import TOPIC_COUNT, TOPIC_PRIOR, UPDATE_COUNT
from qe_core.text import scanner
from qe_core.text.tokens import Tokens
from qe_core.training.builders import BuildInputs
from qe_core.training.option_types import PositiveInt

_MIN_WORD_COUNT = 3
_STOP_WORD_FRACTION = 0.02  # the most frequent fraction of a language's words, which belong to every topic


def build_topics(
    inputs: BuildInputs, directory: Path, *, most_pairs: PositiveInt = 20_000, passes: PositiveInt = 2
) -> None:
    from scipy.special import digamma
    from sklearn.decomposition import LatentDirichletAllocation

    sample = np.random.default_rng(0).permutation(len(inputs.get_bitext()[0]))[:most_pairs]
    sides = [side.take(sample) for side in inputs.get_bitext()]
    vocabularies = [_select_content_words(side) for side in sides]
    bags = []
    for side, words in zip(sides, vocabularies, strict=True):
        ids = HashIndex(words).find(side.hashes)
        coordinates = side.group_indices[ids >= 0], ids[ids >= 0]
        bags.append(
            sparse.csr_array((np.ones(len(coordinates[0])), coordinates), shape=(len(side), len(words)))
        )
    model = LatentDirichletAllocation(
        TOPIC_COUNT,
        doc_topic_prior=TOPIC_PRIOR,
        learning_method="online",
        batch_size=1000,
        max_iter=passes,
        max_doc_update_iter=UPDATE_COUNT,
        random_state=0,
    ).fit(sparse.hstack(bags, format="csr"))
    parts = np.split(model.components_, [len(vocabularies[0])], axis=1)
    for language, words, counts in zip(inputs.languages, vocabularies, parts, strict=True):
        weights = np.exp(digamma(counts) - digamma(counts.sum(axis=1, keepdims=True)))
        save_arrays(directory / f"{language}.npz", words=words, weights=weights.T.astype(np.float32))


def _select_content_words(tokens: Tokens) -> np.ndarray:
    words, counts = np.unique(tokens.hashes[tokens.kinds == scanner.WORD], return_counts=True)
    # A very small corpus keeps its rare words, and an empty one a word that no text has.
    usable = max(int((counts >= _MIN_WORD_COUNT).sum()), 100)
    kept = words[np.argsort(-counts, kind="stable")[:usable]]
    return kept[int(_STOP_WORD_FRACTION * len(kept)) :] if len(kept) else np.zeros(1, np.uint64)
