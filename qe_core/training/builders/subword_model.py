"""Fits the subword model by Adam, to the rows' primary label and to whatever word labels they have."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from qe_core.arrays import ragged
from qe_core.base.serialization import save_arrays
from qe_core.data.segments import Segments
from qe_core.predictors.numerics import Arrays, fit_scaler
from qe_core.resources.neural.encoder import ENCODER, Encoder
from qe_core.resources.neural.encoder.similarity import SegmentSimilarity, compute_similarities
from qe_core.resources.neural.encoder.subword_features import MATCH_FEATURE_COUNT
from qe_core.resources.neural.subword_model import WEIGHTS_FILE, network
from qe_core.text.characters import FILLER
from qe_core.training.builders import BuildInputs
from qe_core.training.builders.primary_label import get_primary_label
from qe_core.training.heads.word_labels import extract_word_labels
from qe_core.training.option_types import PositiveInt

_BATCH_SIZE = 32
_LEARNING_RATE, _WARMUP_STEPS = 2e-3, 20
_WEIGHT_DECAY = 0.3
_WORD_WEIGHT = 3.0  # of the subword loss, relative to the row loss
_MATCH_FEATURE_WEIGHT = 3.0  # the few match features would be outweighed by the state


class _Example(NamedTuple):
    segments: Sequence[SegmentSimilarity]
    value: float
    labels: np.ndarray  # for each target subword and the padding: 1, 0 or NaN


def build_subword_model(
    inputs: BuildInputs, directory: Path, *, units: PositiveInt = 64, epochs: PositiveInt = 3
) -> None:
    segments, encoder = inputs.get_labelled_segments(), inputs.resources[ENCODER]
    rows, rng = _make_examples(segments, encoder), np.random.default_rng(0)
    sample = network.make_inputs([row.segments for row in rows[:: len(rows) // 500 + 1]])
    scaler = fit_scaler(
        np.concatenate([np.delete(side.inputs, side.offsets[1:] - 1, axis=0) for side in sample])
    )
    scaler["spread"][:MATCH_FEATURE_COUNT] /= _MATCH_FEATURE_WEIGHT
    weights = network.initialize_weights(len(scaler["centre"]), units, rng)
    means, squares = ({name: np.zeros_like(array) for name, array in weights.items()} for _ in range(2))
    batches = [
        batch
        for _ in range(epochs)
        for batch in np.array_split(rng.permutation(len(rows)), len(rows) // _BATCH_SIZE + 1)
    ]
    for step, batch in enumerate(batches, 1):
        rate = _LEARNING_RATE * min(step / _WARMUP_STEPS, 1 - (step - 1) / len(batches))
        for name, gradient in _compute_gradient(weights, scaler, [rows[index] for index in batch]).items():
            means[name] += 0.1 * (gradient - means[name])
            squares[name] += 0.001 * (gradient**2 - squares[name])
            direction = means[name] / (1 - 0.9**step) / (np.sqrt(squares[name] / (1 - 0.999**step)) + 1e-8)
            weights[name] -= rate * (direction + _WEIGHT_DECAY * weights[name])
    save_arrays(directory / WEIGHTS_FILE, **weights, **scaler)


def _compute_gradient(weights: Arrays, scaler: Arrays, rows: Sequence[_Example]) -> Arrays:
    """Differentiate the rows' squared error plus the subwords' log loss. NaN labels contribute 0."""
    sides = network.make_inputs([row.segments for row in rows], scaler)
    outputs = network.forward(weights, sides)
    values = np.array([row.value for row in rows], np.float32)
    labels = np.concatenate([row.labels for row in rows])
    estimate_gradient = 2 * np.nan_to_num(outputs.estimates - values) / len(values)
    logit_gradient = _WORD_WEIGHT * np.nan_to_num(outputs.error_probabilities - labels) / len(labels)
    return network.backward(weights, sides, outputs, estimate_gradient, logit_gradient)


def _make_examples(segments: Segments, encoder: Encoder) -> list[_Example]:
    similarities = compute_similarities(segments, encoder, use_cache=True)
    values = np.full(segments.table.num_rows, np.nan)
    np.put(values, *get_primary_label(segments.table))
    labels, offsets = make_subword_labels(segments, [segment.target.ids for segment in similarities], encoder)
    return [
        _Example(
            similarities[start:stop],
            value,
            np.append(labels[offsets[start] : offsets[stop]], np.float32("nan")),
        )
        for value, (start, stop) in zip(values, pairwise(segments.offsets), strict=True)
    ]


def make_subword_labels(
    segments: Segments, ids: Sequence[np.ndarray], encoder: Encoder
) -> tuple[np.ndarray, np.ndarray]:
    """The label of the word that each target subword is in, and each segment's offsets into them.

    The encoder gives no positions, so a subword is located by the relative position of its midpoint.
    """
    target, offsets = segments.target, ragged.lengths_to_offsets(np.array([len(segment) for segment in ids]))
    char_offsets = ragged.lengths_to_offsets(target.chars != ord(FILLER))
    word_ends = _compute_positions(char_offsets[target.ends] - char_offsets[target.starts], target.offsets, 0)
    midpoints = _compute_positions(encoder.get_char_lengths(np.concatenate(ids)), offsets, 0.5)
    parents = ragged.get_parent_indices(offsets)
    words = np.clip(
        np.searchsorted(word_ends, midpoints), target.offsets[parents], target.offsets[parents + 1] - 1
    )
    return extract_word_labels(segments)[words].astype(np.float32), offsets


def _compute_positions(lengths: np.ndarray, offsets: np.ndarray, shift: float) -> np.ndarray:
    """Return each item's group index plus its relative position, `shift` item lengths before its end."""
    ends, parents = ragged.lengths_to_offsets(lengths), ragged.get_parent_indices(offsets)
    totals = np.diff(ends[offsets])
    return parents + ragged.safe_divide(ends[1:] - shift * lengths - ends[offsets[parents]], totals[parents])
