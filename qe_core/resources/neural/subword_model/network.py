"""One hidden layer for the subwords of each side, pooled over the row by mean and by maximum.

scikit-learn's networks cannot pool, and a deep-learning framework is too large a dependency for this.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from qe_core.arrays import ragged
from qe_core.base.schema import SIDES
from qe_core.predictors.numerics import Arrays
from qe_core.resources.neural.encoder.similarity import SegmentSimilarity

MAX_POOL_SCALE = 0.25  # brings maxima to the scale of means


class SideInputs(NamedTuple):
    inputs: np.ndarray  # shape (subwords, inputs)
    offsets: np.ndarray  # of the rows


class NetworkOutputs(NamedTuple):
    estimates: np.ndarray  # for each row
    error_probabilities: np.ndarray  # for each target subword
    hidden: list[np.ndarray]  # for each side, shape (subwords, units)
    pooled: np.ndarray  # shape (rows, 4, units): the source's means and maxima, then the target's


def make_inputs(
    rows: Sequence[Sequence[SegmentSimilarity]], scaler: Arrays | None = None
) -> list[SideInputs]:
    """Stack the source and target inputs of `rows`. Each row ends with a padding subword."""
    sides = []
    for name in SIDES:
        subwords = [[getattr(segment, name) for segment in row] for row in rows]
        offsets = ragged.lengths_to_offsets(
            np.array([sum(len(segment.ids) for segment in row) + 1 for row in subwords])
        )
        match_width = subwords[0][0].match_features.shape[1]
        inputs = np.empty((offsets[-1], match_width + subwords[0][0].states.shape[1]), np.float32)
        for row, start in zip(subwords, offsets[:-1], strict=True):
            for segment in row:
                block = inputs[start : (start := start + len(segment.ids))]
                block[:, :match_width], block[:, match_width:] = segment.match_features, segment.states
        inputs[offsets[1:] - 1] = scaler["centre"] if scaler else 0
        if scaler:
            inputs -= scaler["centre"]
            inputs /= scaler["spread"]
        sides.append(SideInputs(inputs, offsets))
    return sides


def forward(weights: Arrays, sides: Sequence[SideInputs]) -> NetworkOutputs:
    hidden, pools = [], []
    for name, (inputs, offsets) in zip(SIDES, sides, strict=True):
        units = np.maximum(inputs @ weights[f"{name}_weights"] + weights[f"{name}_bias"], 0)
        rows = [units[start:stop] for start, stop in pairwise(offsets)]
        pools += [[row.mean(axis=0) for row in rows], [MAX_POOL_SCALE * row.max(axis=0) for row in rows]]
        hidden.append(units)
    pooled = np.stack(pools, axis=1)
    estimates = np.tensordot(pooled, weights["estimate_weights"]) + weights["estimate_bias"]
    logits = hidden[1] @ weights["risk_weights"] + weights["risk_bias"]
    return NetworkOutputs(estimates, (1 + np.tanh(logits / 2)) / 2, hidden, pooled)


def initialize_weights(inputs: int, units: int, rng: np.random.Generator) -> Arrays:
    """The output layers start at zero, and stay there if they have no labels to learn from."""
    weights = {"estimate_weights": np.zeros((4, units)), "risk_weights": np.zeros(units)}
    weights |= {"estimate_bias": np.zeros(()), "risk_bias": np.zeros(())}
    for name in SIDES:
        weights[f"{name}_weights"] = rng.uniform(-1, 1, (inputs, units)) / inputs**0.5
        weights[f"{name}_bias"] = np.zeros(units)
    return {name: array.astype(np.float32) for name, array in weights.items()}


def backward(
    weights: Arrays,
    sides: Sequence[SideInputs],
    outputs: NetworkOutputs,
    estimate_gradient: np.ndarray,
    logit_gradient: np.ndarray,
) -> Arrays:
    """Backpropagate a loss's gradients at each row's estimate and each target subword's logit."""
    gradient = {
        "estimate_weights": np.tensordot(estimate_gradient, outputs.pooled, 1),
        "estimate_bias": estimate_gradient.sum(),
        "risk_weights": logit_gradient @ outputs.hidden[1],
        "risk_bias": logit_gradient.sum(),
    }
    for index, (name, (inputs, offsets), units) in enumerate(zip(SIDES, sides, outputs.hidden, strict=True)):
        mean_weights, max_weights = weights["estimate_weights"][2 * index : 2 * index + 2]
        rows, sizes = ragged.get_parent_indices(offsets), np.diff(offsets).astype(np.float32)
        is_maximum = MAX_POOL_SCALE * units == outputs.pooled[rows, 2 * index + 1]
        unit_gradient = estimate_gradient[rows, None] * (
            mean_weights / sizes[rows, None] + is_maximum * (MAX_POOL_SCALE * max_weights)
        )
        if name == "target":
            unit_gradient += np.outer(logit_gradient, weights["risk_weights"])
        unit_gradient *= units > 0
        gradient |= {f"{name}_weights": inputs.T @ unit_gradient, f"{name}_bias": unit_gradient.sum(axis=0)}
    return gradient
