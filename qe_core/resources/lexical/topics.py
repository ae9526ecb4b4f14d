"""A bilingual topic model: latent Dirichlet allocation, where a document is a text and its translation."""

from pathlib import Path

import numpy as np

from qe_core.arrays import ragged
from qe_core.arrays.hashing import HashIndex
from qe_core.base.serialization import load_arrays
from qe_core.text.tokens import Tokens

TOPIC_COUNT = 10
TOPIC_PRIOR = 1 / TOPIC_COUNT
# The same number for every text, so that a result does not depend on its batch.
UPDATE_COUNT = 12


def load(directory: Path) -> dict[str, TopicModel]:
    """Return a model for each language. Topic `k` is the same in both."""
    return {path.stem: TopicModel(**load_arrays(path)) for path in directory.glob("*.npz")}


class TopicModel:
    def __init__(self, words: np.ndarray, weights: np.ndarray) -> None:
        self._index = HashIndex(words)
        self._weights = np.ascontiguousarray(weights, np.float64)  # shape (words, topics)

    def infer_distributions(self, tokens: Tokens) -> np.ndarray:
        """Shape (groups, topics), by variational inference. Uniform for a text with no known word."""
        from scipy import sparse
        from scipy.special import digamma

        ids = self._index.find(tokens.hashes)
        weights, lengths = self._weights[ids[ids >= 0]], tokens.count(ids >= 0)
        normalizers = sparse.csr_array(
            (np.ones(len(weights)), np.arange(len(weights)), ragged.lengths_to_offsets(lengths)),
            shape=(len(tokens), len(weights)),
        )
        counts = np.ones((len(tokens), TOPIC_COUNT))
        for _ in range(UPDATE_COUNT):
            expected = np.exp(digamma(counts))
            normalizers.data = 1 / np.einsum("ij,ij->i", np.repeat(expected, lengths, axis=0), weights)
            counts = TOPIC_PRIOR + expected * (normalizers @ weights)
        return counts / counts.sum(axis=1, keepdims=True)
