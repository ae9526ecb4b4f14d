"""The words of a language, with their corpus frequencies."""

from pathlib import Path

import numpy as np

from qe_core.arrays.hashing import HashIndex
from qe_core.base.memoization import cached_on
from qe_core.base.serialization import load_arrays
from qe_core.text.tokens import Tokens, hash_words


def load(directory: Path) -> Vocabulary:
    arrays = load_arrays(directory / "words.npz")
    words = arrays["words"].tobytes().decode().split("\n") if len(arrays["counts"]) else []
    return Vocabulary(words, arrays["counts"], int(arrays["total"]))


class Vocabulary:
    def __init__(self, words: list[str], counts: np.ndarray, token_count: int) -> None:
        self.words = words
        self.token_count = token_count
        self._index = HashIndex(hash_words(words))
        # An unknown word has id -1, which reads the extra last entry.

        self._log_probabilities = np.log10((np.append(counts, 0) + 0.5) / (token_count + 1))

    @cached_on("tokens")
    def get_ids(self, tokens: Tokens) -> np.ndarray:
        """Return each token's index in `words`, or -1."""
        return self._index.find(tokens.hashes)

    def get_log_probabilities(self, tokens: Tokens) -> np.ndarray:
        """Return log10 unigram probabilities. An unknown word has a count of 0.5."""
        return self._log_probabilities[self.get_ids(tokens)]
