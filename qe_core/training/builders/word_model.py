"""Fits the word-level model to word labels or, if there are too few, to synthetic word errors."""

from pathlib import Path

import numpy as np

from qe_core.base.serialization import save_arrays
from qe_core.evaluation.folds import assign_cv_groups
from qe_core.predictors.inference import predict_mlp
from qe_core.resources.supervised.word_model import WEIGHTS_FILE, features
from qe_core.training.builders import BuildInputs
from qe_core.training.heads.calibration import fit_decision_threshold
from qe_core.training.heads.word_labels import extract_word_labels
from qe_core.training.learners import mlp
from qe_core.training.option_types import PositiveInt
from qe_core.training.synthetic.word_corruption import corrupt_words

MIN_LABELS_PER_CLASS = 20
_FOLD_COUNT = 8
_PRIOR_COUNT = 3


def build_word_model(inputs: BuildInputs, directory: Path, *, most_tokens: PositiveInt = 300_000) -> None:
    segments, resources = inputs.get_labelled_segments(), inputs.resources
    labels = extract_word_labels(segments)
    has_word_labels = min((labels == 0).sum(), (labels == 1).sum()) >= MIN_LABELS_PER_CLASS
    usable = ~np.isnan(labels) if has_word_labels else np.ones(len(labels), bool)
    sizes = np.bincount(
        segments.row_indices[segments.target.group_indices[usable]], minlength=segments.table.num_rows
    )
    order = np.random.default_rng(0).permutation(np.flatnonzero(sizes >= has_word_labels))
    row_indices = np.sort(order[np.cumsum(sizes[order]) - sizes[order] < most_tokens])
    if has_word_labels:
        labels = labels[np.isin(segments.row_indices[segments.target.group_indices], row_indices)]
        segments = segments.take(row_indices)
    else:
        segments, labels = corrupt_words(segments.take(row_indices), resources.pair)

    is_labelled = ~np.isnan(labels)
    matrix = features.compute_dense_features(segments, resources)[is_labelled]
    is_error = labels[is_labelled].astype(np.int64)
    groups = assign_cv_groups(segments.table)[
        segments.row_indices[segments.target.group_indices[is_labelled]]
    ]
    # Corrupted words are chosen at random, so their patterns carry no information.
    patterns, encodings = np.zeros(0, np.uint64), np.zeros((0, 2))
    if has_word_labels:
        patterns, encodings, out_of_fold = _encode_targets(
            features.compute_pattern_hashes(segments, resources)[is_labelled], is_error, groups
        )
        matrix = np.hstack([matrix, out_of_fold])
    arrays = mlp.fit(np.ascontiguousarray(matrix), is_error, groups, layers=(32,), epochs=3, alpha=0.1)
    threshold = fit_decision_threshold(is_error == 1, predict_mlp(arrays, matrix)[:, 1])
    save_arrays(
        directory / WEIGHTS_FILE,
        **arrays,
        patterns=patterns,
        records=encodings.astype(np.float16),
        threshold=np.array(threshold),
    )


def _encode_targets(
    hashes: np.ndarray, is_error: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the distinct patterns, their target encodings, and each token's out-of-fold encodings.

    A token's own label is excluded, or the network would overfit to patterns seen once.
    """
    patterns, ids = np.unique(hashes, return_inverse=True)
    residuals = is_error - is_error.mean()

    def accumulate(tokens: np.ndarray) -> np.ndarray:
        flat, weights = ids[tokens].ravel(), np.repeat(residuals[tokens], hashes.shape[1])
        return np.array([np.bincount(flat, values, len(patterns)) for values in (weights, None)])

    def encode(residual_sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return np.stack([residual_sums / (counts + _PRIOR_COUNT), np.log1p(counts)], axis=-1)

    totals, out_of_fold = accumulate(np.arange(len(is_error))), np.empty((*hashes.shape, 2), np.float32)
    for fold in range(_FOLD_COUNT):
        tokens = np.flatnonzero(groups % _FOLD_COUNT == fold)
        out_of_fold[tokens] = encode(*(totals - accumulate(tokens))).take(ids[tokens], axis=0)
    return patterns, encode(*totals), out_of_fold.reshape(len(hashes), -1)
