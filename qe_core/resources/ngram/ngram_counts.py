"""The frequency quartile of each n-gram of a corpus."""

from pathlib import Path

import numpy as np

from qe_core.arrays.hashing import HashIndex
from qe_core.base.errors import QEError
from qe_core.base.serialization import load_arrays
from qe_core.text.tokens import Tokens


def load(directory: Path) -> NgramCounts:
    return NgramCounts(directory)


class NgramCounts:
    def __init__(self, directory: Path) -> None:
        self._tables: dict[int, tuple[HashIndex, np.ndarray]] = {}
        for path in directory.glob("*.npz"):
            arrays = load_arrays(path)
            counts = arrays["counts"]
            bounds = np.quantile(counts, [0.25, 0.5, 0.75], method="higher") if len(counts) else counts
            quartiles = np.searchsorted([0, *bounds], np.append(counts, 0))  # an unseen n-gram has index -1
            self._tables[int(path.stem)] = HashIndex(arrays["hashes"]), quartiles.astype(np.uint8)

    def get_quartiles(self, tokens: Tokens, order: int) -> tuple[np.ndarray, np.ndarray]:
        """Return each n-gram's quartile (1 is the rarest, 0 is unseen), and the offsets of the groups."""
        if order not in self._tables:
            raise QEError(f"A feature counts {order}-grams. Raise the `order` of its resource to {order}.")
        (hashes, offsets), (index, quartiles) = tokens.hash_ngrams(order), self._tables[order]
        return quartiles[index.find(hashes)], offsets
