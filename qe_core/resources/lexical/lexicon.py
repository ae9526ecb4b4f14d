"""IBM1 translation tables of a language pair, over words or stems, and the links that they find."""

from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from qe_core.arrays import ragged
from qe_core.arrays.hashing import HashIndex
from qe_core.arrays.jit import jit
from qe_core.base.memoization import cached_on
from qe_core.base.serialization import load_arrays
from qe_core.text.tokens import Tokens

_MIN_LIKELY_PROBABILITY = 0.08


def load(directory: Path) -> dict[str, TranslationTable]:
    """Return the table that translates from each of the two languages."""
    files = {path.stem: load_arrays(path) for path in directory.glob("*.npz")}
    vocabularies = [
        LexiconVocabulary(file["hashes"], file["counts"], int(file["characters"]), bool(file["stemmed"]))
        for file in files.values()
    ]
    return {
        language: TranslationTable(
            source,
            target,
            ragged.lengths_to_offsets(file["lengths"]),
            file["translations"],
            file["probabilities"],
        )
        for (language, file), source, target in zip(
            files.items(), vocabularies, vocabularies[::-1], strict=True
        )
    }


class LexiconVocabulary:
    """The words, or stems, of one language of a lexicon."""

    def __init__(self, hashes: np.ndarray, counts: np.ndarray, character_count: int, stemmed: bool) -> None:
        self.character_count = max(character_count, 1)  # in the whole corpus
        self.index = HashIndex(hashes)
        self.counts = np.append(counts, 0)  # an unknown term has index -1
        self.frequencies = (self.counts + 0.5) / (self.counts.sum() + 1)
        self._stemmed = stemmed

    def __len__(self) -> int:
        return len(self.index)

    @cached_on("tokens")
    def get_ids(self, tokens: Tokens) -> np.ndarray:
        return self.index.find(tokens.stems if self._stemmed else tokens.hashes)


class Links(NamedTuple):
    """Statistics of P(target | source) for the two sides of each segment."""

    # For each target token, over the source tokens:
    max_probability: np.ndarray  # the highest probability
    total_probability: np.ndarray  # the sum of the probabilities
    aligned_index: np.ndarray  # the token that has the highest, or -1
    # For each source token:
    covered_probability: np.ndarray  # its probability mass on words of the target


class TranslationTable:
    """Source term `i` has the translations `offsets[i]:offsets[i + 1]`, by descending probability."""

    def __init__(
        self,
        source: LexiconVocabulary,
        target: LexiconVocabulary,
        offsets: np.ndarray,
        translations: np.ndarray,
        probabilities: np.ndarray,
    ) -> None:
        self.source, self.target = source, target
        self.offsets = offsets.astype(np.int64)
        self.translations = translations.astype(np.uint32)
        self.probabilities = probabilities.astype(np.float32)
        self._translation_counts: dict[float, np.ndarray] = {}

    def count_translations(self, tokens: Tokens, min_probability: float) -> np.ndarray:
        """Count each token's translations whose probability exceeds `min_probability`."""
        if min_probability not in self._translation_counts:
            self._translation_counts[min_probability] = np.append(
                ragged.segment_count(self.probabilities > min_probability, self.offsets), 0
            )
        return self._translation_counts[min_probability][self.source.get_ids(tokens)]

    @cached_property
    def top_probabilities(self) -> np.ndarray:
        """For each source term and then for an unknown one, the probability of its likeliest translation."""
        return np.append(ragged.segment_max(self.probabilities, self.offsets), 0)

    @cached_property
    def likely_translations(self) -> np.ndarray:
        """Shape (3, source terms + 1): hashes of the likeliest translations, or 0."""
        hashes = np.zeros((3, len(self.source) + 1), np.uint64)
        terms = ragged.get_parent_indices(self.offsets)
        ranks = np.arange(len(terms)) - self.offsets[terms]
        likely = (ranks < len(hashes)) & (self.probabilities > _MIN_LIKELY_PROBABILITY)
        hashes[ranks[likely], terms[likely]] = self.target.index.keys[self.translations[likely]]
        return hashes

    @property
    def length_ratio(self) -> float:
        """Characters of a translation for each character of its original."""
        return self.target.character_count / self.source.character_count

    @cached_on("source", ignore="target")
    def compute_links(self, source: Tokens, target: Tokens) -> Links:
        """Time is linear in the number of tokens, however long a segment is."""
        size = len(target.starts)
        links = Links(np.zeros(size), np.zeros(size), np.full(size, -1), np.zeros(len(source.starts)))
        _fill_links(
            self.offsets, self.translations, self.probabilities,
            self.source.get_ids(source), source.offsets, self.target.get_ids(target), target.offsets,
            np.zeros(len(self.target), np.int32), *links,
        )  # fmt: skip
        return links


@jit
def _fill_links(
    offsets: np.ndarray,
    translations: np.ndarray,
    probabilities: np.ndarray,
    source: np.ndarray,
    source_offsets: np.ndarray,
    target: np.ndarray,
    target_offsets: np.ndarray,
    last_positions: np.ndarray,
    max_probability: np.ndarray,
    total_probability: np.ndarray,
    aligned_index: np.ndarray,
    covered_probability: np.ndarray,
) -> None:
    """`last_positions[term]` is one past the term's last position so far, so it is never reset."""
    for segment in range(len(source_offsets) - 1):
        start, stop = target_offsets[segment], target_offsets[segment + 1]
        for token in range(start, stop):
            if target[token] >= 0:
                last_positions[target[token]] = token + 1
        for token in range(source_offsets[segment], source_offsets[segment + 1]):
            term = source[token]
            if term < 0:
                continue
            for entry in range(np.uint64(offsets[term]), np.uint64(offsets[term + 1])):
                target_token = last_positions[translations[entry]] - 1
                if target_token >= start:
                    probability = probabilities[entry]
                    covered_probability[token] += probability
                    total_probability[target_token] += probability
                    if probability > max_probability[target_token]:
                        max_probability[target_token], aligned_index[target_token] = probability, token
        for token in range(start, stop):
            if target[token] >= 0:
                last = last_positions[target[token]] - 1
                max_probability[token], total_probability[token], aligned_index[token] = (
                    max_probability[last],
                    total_probability[last],
                    aligned_index[last],
                )
