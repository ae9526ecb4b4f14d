"""Builder of trigger tables. `qe_core.resources.lexical.triggers` defines them."""

from pathlib import Path

import numpy as np
from scipy import sparse

from qe_core.arrays import ragged
from qe_core.base.serialization import save_arrays
from qe_core.text.tokens import Tokens
from qe_core.training.builders import BuildInputs
from qe_core.training.builders.lexicon import MAX_PAIR_TOKENS
from qe_core.training.option_types import NonNegativeInt, PositiveInt

_WORD_BATCH_SIZE = 2000  # bounds the memory that counts take before they are pruned


def build_triggers(
    inputs: BuildInputs, directory: Path, *, min_count: NonNegativeInt = 3, per_word: PositiveInt = 50
) -> None:
    """Keep each word's `per_word` strongest triggers among those that co-occur `min_count` times."""
    is_monolingual = len(inputs.languages) == 1
    sides = [inputs.get_text()] if is_monolingual else inputs.get_bitext()
    usable = np.flatnonzero(np.max([side.lengths for side in sides], axis=0) <= MAX_PAIR_TOKENS)
    words = [_make_incidence_matrix(side.take(usable), min_count) for side in sides]
    (source, source_matrix), (target, target_matrix) = words[0], words[-1]
    source_counts, target_counts = source_matrix.sum(axis=0), target_matrix.sum(axis=0)
    by_word, parts = source_matrix.T.tocsr(), []
    for start in range(0, max(len(source), 1), _WORD_BATCH_SIZE):
        pairs = (by_word[start : start + _WORD_BATCH_SIZE] @ target_matrix).tocoo()
        mask = pairs.data >= min_count
        first, second, joint = pairs.row[mask] + start, pairs.col[mask], pairs.data[mask] / len(usable)
        independent = source_counts[first] / len(usable) * target_counts[second] / len(usable)
        strengths = joint * np.log2(joint / independent)
        order = np.lexsort((-strengths, first))
        order = order[((strengths > 0) & ~(is_monolingual & (first == second)))[order]]
        order = order[np.arange(len(order)) - np.searchsorted(first[order], first[order]) < per_word]
        parts.append((first[order], second[order], strengths[order]))
    first, second, strengths = map(np.concatenate, zip(*parts, strict=True))
    save_arrays(
        directory / "triggers.npz",
        given=source,
        given_counts=source_counts,
        produced=target,
        produced_counts=target_counts,
        lengths=np.bincount(first, minlength=len(source)),
        triggered=second.astype(np.uint32),
        strengths=strengths.astype(np.float32),
    )


def _make_incidence_matrix(tokens: Tokens, min_count: int) -> tuple[np.ndarray, sparse.csr_array]:
    """Return the words that occur in `min_count` sentences, and a binary (sentences, words) matrix."""
    is_distinct = tokens.mark_distinct()
    hashes, ids, counts = np.unique(tokens.hashes[is_distinct], return_inverse=True, return_counts=True)
    entries = (np.ones(len(ids), np.int32), ids, ragged.lengths_to_offsets(tokens.count(is_distinct)))
    kept = np.flatnonzero(counts >= min_count)
    return hashes[kept], sparse.csr_array(entries, shape=(len(tokens), len(hashes)))[:, kept]
