"""Builders of ridge regressions of the primary label."""

from pathlib import Path
from typing import Annotated

import numpy as np
from msgspec import Meta
from scipy import sparse

from qe_core.base.serialization import save_arrays
from qe_core.predictors.numerics import fit_scaler, standardize
from qe_core.resources.neural.encoder import ENCODER
from qe_core.resources.neural.encoder.similarity import compute_similarities
from qe_core.resources.supervised.term_weights import extract_terms
from qe_core.training.builders import BuildInputs
from qe_core.training.builders.primary_label import get_primary_label

Penalty = Annotated[float, Meta(ge=0)]


def build_term_weights(inputs: BuildInputs, directory: Path, *, penalty: Penalty = 3.0) -> None:
    from sklearn.linear_model import Ridge
    from sklearn.preprocessing import normalize

    segments = inputs.get_labelled_segments()
    row_indices, values = get_primary_label(segments.table)
    hashes, rows = extract_terms(segments.take(row_indices))
    terms, ids, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    kept = counts > 1
    idf = np.log((len(values) + 1) / counts)
    weights = np.zeros(0)
    if kept.any():
        bags = sparse.csr_array((idf[ids], (rows, ids)), shape=(len(values), len(terms)))[:, kept]
        weights = Ridge(penalty, solver="lsqr", tol=1e-3).fit(normalize(bags), values).coef_
    save_arrays(
        directory / "terms.npz",
        terms=terms[kept],
        rarities=idf[kept].astype(np.float16),
        weights=weights.astype(np.float16),
    )


def build_embedding_probe(inputs: BuildInputs, directory: Path, *, penalty: Penalty = 5000.0) -> None:
    from sklearn.linear_model import Ridge

    segments = inputs.get_labelled_segments()
    row_indices, values = get_primary_label(segments.table)
    similarities = compute_similarities(segments, inputs.resources[ENCODER], use_cache=True)
    vectors = segments.pool(np.array([segment.embeddings for segment in similarities]))[row_indices]
    weights, intercept = np.zeros(vectors.shape[1]), 0.0
    if len(values):
        scaler = fit_scaler(vectors)
        ridge = Ridge(penalty).fit(standardize(scaler, vectors), values)
        weights = ridge.coef_ / scaler["spread"]
        intercept = -scaler["centre"] @ weights
    save_arrays(directory / "weights.npz", weights=np.append(weights, intercept).astype(np.float64))
