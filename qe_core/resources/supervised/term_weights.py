"""A ridge regression of the primary label on a row's words, stems and word pairs, on both sides."""

from pathlib import Path

import numpy as np

from qe_core.arrays import ragged
from qe_core.arrays.hashing import HashIndex, mark_duplicates
from qe_core.base.serialization import load_arrays
from qe_core.data.segments import Segments


def load(directory: Path) -> TermWeights:
    arrays = load_arrays(directory / "terms.npz")
    return TermWeights(arrays["terms"], arrays["rarities"], arrays["weights"])


class TermWeights:
    def __init__(self, terms: np.ndarray, idf: np.ndarray, weights: np.ndarray) -> None:
        self._index = HashIndex(terms)
        idf = np.append(idf.astype(np.float64), 0)  # an unknown term has index -1
        self._weights, self._squares = np.append(weights, 0) * idf, idf**2

    def predict(self, segments: Segments) -> np.ndarray:
        """Return each row's standardized label."""
        hashes, rows = extract_terms(segments)
        ids, row_count = self._index.find(hashes), segments.table.num_rows
        totals, squares = (
            np.bincount(rows, values[ids], row_count) for values in (self._weights, self._squares)
        )
        return ragged.safe_divide(totals, np.sqrt(squares))


def extract_terms(segments: Segments) -> tuple[np.ndarray, np.ndarray]:
    """Return the hashes of each row's distinct terms, and the row index of each."""
    hashes: list[np.ndarray] = []
    rows = []
    for tokens in (segments.source, segments.target):
        for terms, offsets in (tokens.hash_ngrams(1), (tokens.stems, tokens.offsets), tokens.hash_ngrams(2)):
            offsets = offsets[segments.offsets]
            distinct = ~mark_duplicates(terms, offsets)
            hashes.append(terms[distinct] + np.uint64(len(hashes)))
            rows.append(ragged.get_parent_indices(offsets)[distinct])
    return np.concatenate(hashes), np.concatenate(rows)
