"""Feature subset selection.

Each method takes `bins` of shape (features, rows), and each row's class and group, and returns feature
indices. A numeric label is discretized like a feature.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import chdtrc

from qe_core.evaluation.folds import make_group_folds

BIN_COUNT = 4
_SIGNIFICANCE_LEVEL = 0.01
_MAX_STEPS_WITHOUT_GAIN = 5
_MAX_STEPS = 60
_MIN_GAIN = 1e-5  # above the rounding error of single precision


def discretize(columns: np.ndarray) -> np.ndarray:
    """From shape (rows, features) to (features, rows), by quartile. Equal values share a bin."""
    ordered = np.sort(columns, axis=0)
    bins = np.zeros(columns.shape, np.uint8)
    for cut in ordered[np.arange(1, BIN_COUNT) * len(columns) // BIN_COUNT]:
        # A cut at the lowest value goes above it, so that a rare flag keeps a bin of its own.
        bins += np.where(cut > ordered[0], columns >= cut, columns > cut)
    return np.ascontiguousarray(bins.T)


def compute_mutual_information(bins: np.ndarray, other: np.ndarray) -> np.ndarray:
    """In nats, between each feature and one other variable."""
    return _compute_information(_count_contingency(bins, other))


def select_by_information_gain(bins: np.ndarray, classes: np.ndarray, groups: np.ndarray) -> list[int]:
    """Select every feature whose mutual information with the class is significant by a G-test."""
    counts = _count_contingency(bins, classes)
    degrees_of_freedom = (counts.any(axis=2).sum(axis=1) - 1) * (len(np.unique(classes)) - 1)
    statistics = 2 * len(classes) * _compute_information(counts)
    return np.flatnonzero(
        chdtrc(np.maximum(degrees_of_freedom, 1), statistics) < _SIGNIFICANCE_LEVEL
    ).tolist()


def select_by_correlation(bins: np.ndarray, classes: np.ndarray, groups: np.ndarray) -> list[int]:
    """Hall's CFS: high symmetric uncertainty with the class, and low among the selected features."""

    def search_forward() -> Iterator[tuple[int, float]]:
        relevance = _compute_uncertainty(_count_contingency(bins, classes))
        overlap, available = np.zeros(len(bins)), np.ones(len(bins), bool)
        total = redundancy = 0.0
        for size in range(1, len(bins) + 1):
            merits = (total + relevance) / np.sqrt(size + 2 * (redundancy + overlap))
            best = int(np.argmax(np.where(available, merits, -1)))
            yield best, merits[best]
            total, redundancy, available[best] = total + relevance[best], redundancy + overlap[best], False
            overlap += _compute_uncertainty(_count_contingency(bins, bins[best]))

    return _select_best_prefix(search_forward())


def select_by_naive_bayes(bins: np.ndarray, classes: np.ndarray, groups: np.ndarray) -> list[int]:
    """A wrapper: adds the feature that most raises the likelihood of held-out rows under naive Bayes."""
    size, rows = int(classes.max()) + 1, np.arange(len(classes))
    # P(a row's bin | class), and P(class), each from the folds without that row.
    likelihoods, priors = np.empty((len(rows), len(bins), size), np.float32), np.empty((len(rows), size))
    total_counts = _count_contingency(bins, classes, size)
    for _, test_indices in make_group_folds(groups):
        counts = total_counts - _count_contingency(bins[:, test_indices], classes[test_indices], size) + 1
        table = counts / counts.sum(axis=1, keepdims=True)
        likelihoods[test_indices] = table[np.arange(len(bins)), bins[:, test_indices].T]
        priors[test_indices] = counts[0].sum(axis=0) / counts[0].sum()
    true_class_log_likelihoods = np.log(likelihoods[rows, :, classes]).mean(axis=0, dtype=np.float64)

    def search_forward() -> Iterator[tuple[int, float]]:
        posteriors, merit, available = priors.astype(np.float32), 0.0, np.ones(len(bins), bool)
        for _ in bins:
            evidence = (likelihoods @ posteriors[:, :, None])[:, :, 0]
            gains = true_class_log_likelihoods - np.log(evidence).mean(axis=0, dtype=np.float64)
            best = int(np.argmax(np.where(available, gains, -np.inf)))
            merit, available[best] = merit + gains[best], False
            yield best, merit
            posteriors *= likelihoods[:, best] / evidence[:, best, None]

    return _select_best_prefix(search_forward())


def _select_best_prefix(steps: Iterator[tuple[int, float]]) -> list[int]:
    """Return the features of a forward search up to its highest merit."""
    selected, size, highest = [], 0, 0.0
    for feature, merit in steps:
        selected.append(feature)
        if merit > highest + _MIN_GAIN:
            size, highest = len(selected), merit
        if len(selected) >= min(size + _MAX_STEPS_WITHOUT_GAIN, _MAX_STEPS):
            break
    return selected[:size]


def _count_contingency(bins: np.ndarray, other: np.ndarray, size: int = 0) -> np.ndarray:
    """Count rows by feature, bin and value of `other`."""
    codes = (other[:, None] == np.arange(size or int(other.max()) + 1)).astype(np.float32)
    return np.stack(
        [(bins == index).astype(np.float32) @ codes for index in range(BIN_COUNT)], 1, dtype=np.float64
    )


def _compute_entropy(counts: np.ndarray) -> np.ndarray:
    probabilities = counts.reshape(len(counts), -1) / counts[0].sum()
    return -(probabilities * np.log(np.maximum(probabilities, 1e-300))).sum(axis=1)


def _compute_information(counts: np.ndarray) -> np.ndarray:
    return np.maximum(_sum_marginal_entropies(counts) - _compute_entropy(counts), 0)


def _compute_uncertainty(counts: np.ndarray) -> np.ndarray:
    return 2 * _compute_information(counts) / np.maximum(_sum_marginal_entropies(counts), 1e-12)


def _sum_marginal_entropies(counts: np.ndarray) -> np.ndarray:
    return _compute_entropy(counts.sum(axis=2)) + _compute_entropy(counts.sum(axis=1))
