"""Builders of word and n-gram counts."""

from pathlib import Path

import numpy as np

from qe_core.arrays.hashing import count_unique
from qe_core.base.serialization import save_arrays
from qe_core.training.builders import BuildInputs
from qe_core.training.option_types import NonNegativeInt, PositiveInt


def build_vocabulary(inputs: BuildInputs, directory: Path, *, min_count: NonNegativeInt = 1) -> None:
    tokens = inputs.get_text()
    _, counts, example_indices, _ = count_unique(tokens.hashes)
    kept = np.flatnonzero(counts >= min_count)
    entries = sorted(zip(tokens.get_words(example_indices[kept]), counts[kept], strict=True))
    save_arrays(
        directory / "words.npz",
        words=np.frombuffer("\n".join(word for word, _ in entries).encode(), np.uint8),
        counts=np.array([count for _, count in entries], np.int64),
        total=np.array(len(tokens.hashes)),
    )


def build_ngram_counts(
    inputs: BuildInputs, directory: Path, *, order: PositiveInt = 3, min_count: NonNegativeInt = 3
) -> None:
    tokens = inputs.get_text()
    for n in range(1, order + 1):
        hashes, counts = np.unique(tokens.hash_ngrams(n)[0], return_counts=True)
        kept = counts >= min_count
        save_arrays(directory / f"{n}.npz", hashes=hashes[kept], counts=counts[kept].astype(np.uint32))
