"""Builders of n-gram language models."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pyarrow as pa
from msgspec import Meta

from qe_core.arrays.hashing import combine_hashes, count_unique
from qe_core.base.errors import QEError
from qe_core.base.serialization import save_arrays
from qe_core.resources.ngram import multi_order_lm, padding
from qe_core.resources.ngram.language_model import (
    ARPA_FILE,
    BUILTIN_TOKENIZATION,
    EXTERNAL_FILE,
    TOKENIZATION_FILE,
    open_kenlm_model,
)
from qe_core.text.tokens import Tokens, hash_words
from qe_core.training.builders import BuildInputs, arpa, kneser_ney
from qe_core.training.option_types import NonNegativeInt


def build_language_model(
    inputs: BuildInputs,
    directory: Path,
    *,
    order: Annotated[int, Meta(ge=2, le=6)] = 3,
    prune: Sequence[NonNegativeInt] = (),
    backward: bool = False,
    decimals: NonNegativeInt = 4,
    file: str | None = None,
    tokenised: Literal["forum-qe", "moses", "whitespace"] | None = None,
    lowercase: bool | None = None,
) -> None:
    """With `file`, that model is used, and `tokenised` and `lowercase` say how its text was prepared."""
    if file is None:
        _estimate_arpa(inputs.get_text(), order, prune, backward, decimals, directory / ARPA_FILE)
        tokenised, lowercase = BUILTIN_TOKENIZATION, True
    elif tokenised is None or lowercase is None:
        raise QEError(
            f"The recipe does not say how the text of {Path(file).name} was prepared. Beside `file`, set "
            "`lowercase` to true or false, and `tokenised` to one of: forum-qe, moses, whitespace."
        )
    else:
        with pa.input_stream(Path(file)) as source, (directory / EXTERNAL_FILE).open("wb") as destination:
            shutil.copyfileobj(source, destination, 1 << 20)
        open_kenlm_model(directory / EXTERNAL_FILE, file)
    tokenization = {"backward": backward, "tokenised": tokenised, "lowercase": lowercase}
    (directory / TOKENIZATION_FILE).write_text(json.dumps(tokenization | {"language": inputs.languages[0]}))


def build_multi_order_lm(
    inputs: BuildInputs, directory: Path, *, backward: bool = False, prune: Sequence[NonNegativeInt] = (0, 1)
) -> None:
    """An n-gram seen at most `prune[n - 1]` times is dropped; the last threshold serves the higher orders."""
    if list(prune) != sorted(prune) or any(prune[:1]):
        raise QEError(f"prune = {list(prune)} must start at 0 and be non-decreasing, such as [0, 1, 2].")
    tokens = inputs.get_text()
    words, ids = np.unique(tokens.hashes, return_inverse=True)
    words = np.concatenate([hash_words(padding.SPECIAL_WORDS), words])
    ids, offsets = padding.apply_direction(ids + len(padding.SPECIAL_WORDS), tokens.offsets, backward)
    arrays, hashes = {}, words
    for order in range(1, multi_order_lm.MAX_ORDER + 1):
        *lower, highest = kneser_ney.estimate_model(ids, offsets, len(words), order, prune)
        if lower:
            hashes = combine_hashes(hashes[highest.ngrams.contexts], words[highest.ngrams.words])
        arrays[f"hashes_{order}"] = hashes[highest.keep_mask]
        arrays[f"weights_{order}"] = np.zeros((4, highest.keep_mask.sum()), np.float32)
        arrays[f"weights_{order}"][multi_order_lm.AS_HIGHEST] = np.log10(
            highest.probabilities[highest.keep_mask]
        )
        for n, estimate in enumerate(lower, 1):
            assert estimate.backoffs is not None
            backoff = (
                multi_order_lm.BACKOFF_FROM_HIGHEST if n == order - 1 else multi_order_lm.BACKOFF_FROM_LOWER
            )
            arrays[f"weights_{n}"][multi_order_lm.AS_LOWER] = np.log10(
                estimate.probabilities[estimate.keep_mask]
            )
            arrays[f"weights_{n}"][backoff] = np.log10(estimate.backoffs[estimate.keep_mask])
    save_arrays(directory / "ngrams.npz", backward=np.array(backward), **arrays)


def _estimate_arpa(
    tokens: Tokens, order: int, prune: Sequence[int], backward: bool, decimals: int, path: Path
) -> None:
    if list(prune) != sorted(prune):
        raise QEError(f"prune = {list(prune)} must be non-decreasing, such as [0, 1, 2].")
    _, _, example_indices, ids = count_unique(tokens.hashes)
    spellings = tokens.get_words(example_indices)
    # In alphabetical order the file compresses far better.
    alphabetical = np.array(sorted(range(len(spellings)), key=spellings.__getitem__), np.int64)
    words = [*padding.SPECIAL_WORDS, *(spellings[index] for index in alphabetical)]
    ids = np.argsort(alphabetical)[ids] + len(padding.SPECIAL_WORDS)
    ids, offsets = padding.apply_direction(ids, tokens.offsets, backward)
    estimates = kneser_ney.estimate_model(ids, offsets, len(words), order, prune)
    with pa.output_stream(path) as file:
        arpa.write_arpa(estimates, words, decimals, file)
