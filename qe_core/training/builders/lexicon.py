"""Builders of IBM1 lexicons."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import pyarrow.compute as pc
from msgspec import Meta
from scipy import sparse

from qe_core.arrays import ragged
from qe_core.arrays.hashing import count_unique
from qe_core.base.serialization import save_arrays
from qe_core.base.text_columns import cast_to_text
from qe_core.text.markup import mask_markup
from qe_core.text.tokens import Tokens, tokenize
from qe_core.training.builders import BuildInputs, ibm1
from qe_core.training.option_types import NonNegativeInt, PositiveInt

# The cost of a pair grows with the product of its lengths, and a longer one adds little information.
MAX_PAIR_TOKENS = 400


def build_lexicon(
    inputs: BuildInputs,
    directory: Path,
    *,
    stems: bool = False,
    iterations: PositiveInt = 5,
    min_count: NonNegativeInt = 1,
    min_probability: Annotated[float, Meta(ge=0, le=1)] = 0.01,
) -> None:
    sides = inputs.get_bitext()
    usable = np.flatnonzero(np.maximum(sides[0].lengths, sides[1].lengths) <= MAX_PAIR_TOKENS)
    hashes, bags = zip(*(_count_terms(side.take(usable), stems) for side in sides), strict=True)
    counts = [bag.sum(axis=0, dtype=np.float64).astype(np.int64) for bag in bags]
    # Rare terms take part in training, where they align with each other, and are dropped afterwards.
    sizes = [int((count >= min_count).sum()) for count in counts]
    for source, target in ((0, 1), (1, 0)):
        table = ibm1.train_ibm1(bags[source], bags[target], iterations)
        table.data[table.data < min_probability] = 0
        table.eliminate_zeros()
        table = table[: sizes[source], : sizes[target]]
        by_probability = np.lexsort((-table.data, ragged.get_parent_indices(table.indptr)))
        save_arrays(
            directory / f"{inputs.languages[source]}.npz",
            hashes=hashes[source][: sizes[source]],
            counts=counts[source][: sizes[source]],
            characters=sides[source].char_lengths.sum(),
            stemmed=np.array(stems),
            lengths=np.diff(table.indptr).astype(np.uint16),
            translations=table.indices[by_probability].astype(np.min_scalar_type(sizes[target])),
            probabilities=table.data[by_probability].astype(np.float16),
        )


def build_labelled_lexicon(inputs: BuildInputs, directory: Path) -> None:
    """Build a lexicon of stems from the labelled rows, which cover a domain that parallel text may not.

    A row's post-edit is used if it has one. Otherwise the lexicon models the MT system's usual choices.
    """
    table = inputs.get_labelled_segments().table
    if "post_edit" in table.column_names:
        source, target, edited = (cast_to_text(table[name]) for name in ("source", "target", "post_edit"))
        references = pc.if_else(pc.match_substring_regex(edited, r"\S").fill_null(False), edited, target)
        sides = [tokenize(masked.text) for masked in mask_markup(source, references)]
        inputs = replace(inputs, get_bitext=lambda: (sides[0], sides[1]))
    build_lexicon(inputs, directory, stems=True)


def _count_terms(tokens: Tokens, stems: bool) -> tuple[np.ndarray, sparse.csr_array]:
    """Return the term hashes by descending frequency, and a (sentences, terms) matrix of counts."""
    hashes, counts, _, ids = count_unique(tokens.stems if stems else tokens.hashes)
    order = np.argsort(-counts, kind="stable")
    entries = (np.ones(len(ids), np.float32), np.argsort(order)[ids], tokens.offsets.copy())
    bags = sparse.csr_array(entries, shape=(len(tokens), len(hashes)))
    bags.sum_duplicates()
    return hashes[order], bags
