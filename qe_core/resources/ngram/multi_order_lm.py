"""Kneser-Ney language models of orders 1 to 5 in one table, so that one pass over a text gives all five.

Each gives what KenLM gives for a model of that order. They share their n-grams, and an n-gram has two sets
of weights: for the model whose highest order it is, and for the longer models that back off to it.
"""

from pathlib import Path

import numpy as np

from qe_core.arrays.hashing import HashIndex, combine_hashes
from qe_core.base.memoization import cached_on
from qe_core.base.serialization import load_arrays
from qe_core.resources.ngram import padding
from qe_core.text.tokens import Tokens, hash_words

MAX_ORDER = 5
# The rows of an order's weights, in log10. Back-off weights serve the order above.
AS_HIGHEST, AS_LOWER, BACKOFF_FROM_HIGHEST, BACKOFF_FROM_LOWER = range(4)


def load(directory: Path) -> MultiOrderLanguageModel:
    return MultiOrderLanguageModel(load_arrays(directory / "ngrams.npz"))


class MultiOrderLanguageModel:
    def __init__(self, arrays: dict[str, np.ndarray]) -> None:
        self._backward = bool(arrays["backward"])
        self._indexes = [HashIndex(arrays[f"hashes_{order}"]) for order in range(1, MAX_ORDER + 1)]
        # One contiguous row for each n-gram, and a row of zeros at index -1 for an absent one.
        self._weights = [
            np.ascontiguousarray(np.pad(arrays[f"weights_{order}"], ((0, 0), (0, 1))).T)
            for order in range(1, MAX_ORDER + 1)
        ]

    def compute_log_probabilities(self, tokens: Tokens) -> tuple[np.ndarray, np.ndarray]:
        """Log10 probabilities of each group's words, and of its </s>. Shapes are (orders, groups)."""
        ngrams, bounds = _hash_padded_ngrams(tokens, self._backward)
        scores = np.empty((MAX_ORDER, bounds[-1]))
        indices = np.maximum(self._indexes[0].find(ngrams[0]), padding.UNKNOWN_ID)
        weights = self._weights[0].take(indices, axis=0)
        scores[0], lower = weights[:, AS_HIGHEST], weights[:, AS_LOWER]
        for n in range(1, MAX_ORDER):
            # An n-gram can be there only if both of the shorter ones inside it are.
            candidates = np.flatnonzero((indices[1:] >= 0) & (indices[:-1] >= 0)) + 1
            indices = np.full(len(indices), -1, np.int32)
            indices[candidates] = self._indexes[n].find(ngrams[n][candidates])
            contexts, weights = np.roll(weights, 1, axis=0), self._weights[n].take(indices, axis=0)
            absent = indices < 0
            scores[n] = weights[:, AS_HIGHEST] + absent * (contexts[:, BACKOFF_FROM_HIGHEST] + lower)
            lower = weights[:, AS_LOWER] + absent * (contexts[:, BACKOFF_FROM_LOWER] + lower)
        endings = scores[:, bounds[1:] - 1]
        scores[:, bounds[:-1]] = scores[:, bounds[1:] - 1] = 0
        words = np.add.reduceat(scores, bounds[:-1], axis=1)
        return (words[:, ::-1], endings[:, ::-1]) if self._backward else (words, endings)


@cached_on("tokens")
def _hash_padded_ngrams(tokens: Tokens, backward: bool) -> tuple[list[np.ndarray], np.ndarray]:
    """For each order, hash the n-gram that ends at each position of the text padded with <s> and </s>.

    An n-gram that crosses a sentence boundary is in no model.
    """
    _, begin, end = hash_words(padding.SPECIAL_WORDS)
    sentences = padding.apply_direction(tokens.hashes, tokens.offsets, backward)
    text, bounds = padding.pad_sentences(*sentences, begin, end)
    ngrams = [text]
    while len(ngrams) < MAX_ORDER:
        ngrams.append(combine_hashes(np.roll(ngrams[-1], 1), text))
    return ngrams, bounds
