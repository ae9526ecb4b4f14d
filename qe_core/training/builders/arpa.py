"""Writes an estimated model in the ARPA format."""

from collections.abc import Sequence
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qe_core.training.builders.kneser_ney import OrderEstimate

_LINE_BATCH_SIZE = 1 << 19


def write_arpa(
    estimates: Sequence[OrderEstimate], words: Sequence[str], decimals: int, file: BinaryIO
) -> None:
    sizes = "".join(f"ngram {n}={estimate.keep_mask.sum()}\n" for n, estimate in enumerate(estimates, 1))
    file.write(f"\\data\\\n{sizes}".encode())
    vocabulary = pa.array(words, pa.string())
    for order, estimate in enumerate(estimates, 1):
        file.write(f"\n\\{order}-grams:\n".encode())
        kept = np.flatnonzero(estimate.keep_mask)
        for start in range(0, len(kept), _LINE_BATCH_SIZE):
            ngrams = kept[start : start + _LINE_BATCH_SIZE]
            fields = [
                _format_log10(estimate.probabilities[ngrams], decimals),
                _format_ngrams(estimates[:order], ngrams, vocabulary),
            ]
            if estimate.backoffs is not None:
                fields.append(_format_log10(estimate.backoffs[ngrams], decimals))
            lines = pc.binary_join_element_wise(*fields, "\t")
            file.write(pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0].as_buffer())
            file.write(b"\n")
    file.write(b"\n\\end\\\n")


def _format_ngrams(estimates: Sequence[OrderEstimate], ngrams: np.ndarray, vocabulary: pa.Array) -> pa.Array:
    columns = []
    for estimate in reversed(estimates):
        columns.append(vocabulary.take(estimate.ngrams.words[ngrams]))
        ngrams = estimate.ngrams.contexts[ngrams]
    return pc.binary_join_element_wise(*reversed(columns), " ")


def _format_log10(values: np.ndarray, decimals: int) -> pa.Array:
    # Adding zero turns -0 into 0.
    return pa.array(np.round(np.log10(values), decimals) + 0.0, pa.float32()).cast(pa.string())
