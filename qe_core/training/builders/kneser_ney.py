"""Interpolated modified Kneser-Ney estimation (Chen and Goodman), with the conventions of KenLM's lmplz."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qe_core.arrays import ragged
from qe_core.resources.ngram.padding import BEGIN_ID, END_ID, SPECIAL_WORDS, pad_sentences

# For a corpus too small to estimate discounts from.
_FALLBACK_DISCOUNTS = np.array([0.0, 0.5, 1.0, 1.5])


@dataclass
class NgramTable:
    """The distinct n-grams of one order. `contexts` and `suffixes` point into the order below."""

    contexts: np.ndarray  # the n-gram without its last word
    suffixes: np.ndarray  # the n-gram without its first word
    words: np.ndarray  # its last word
    counts: np.ndarray
    starts_sentence: np.ndarray  # whether it starts with <s>


@dataclass
class OrderEstimate:
    ngrams: NgramTable
    keep_mask: np.ndarray
    probabilities: np.ndarray
    backoffs: np.ndarray | None = None  # None for the highest order


def estimate_model(
    words: np.ndarray, offsets: np.ndarray, vocabulary_size: int, order: int, prune: Sequence[int]
) -> list[OrderEstimate]:
    """A model of the sentences `words[offsets[i]:offsets[i + 1]]`, whose ids start after SPECIAL_WORDS.

    An n-gram seen at most `prune[n - 1]` times is dropped; the last threshold serves the higher orders.
    """
    tables = _count_ngrams(words, offsets, vocabulary_size, order)
    estimates: list[OrderEstimate] = []
    for n, table in enumerate(tables):
        counts = table.counts
        if n + 1 < order:
            continuations = np.bincount(tables[n + 1].suffixes, minlength=len(counts))
            counts = np.where(table.starts_sentence, counts, continuations)
        kept = table.counts > (prune[min(n, len(prune) - 1)] if prune else 0)
        if n == 0:
            counts[BEGIN_ID] = 0
            kept[: len(SPECIAL_WORDS)] = True
        # A dropped n-gram gives all of its count to the order below.
        discounted = np.where(kept, counts - _estimate_discounts(counts)[np.minimum(counts, 3)], 0)
        size = len(tables[n - 1].counts) if n else 1
        totals = np.bincount(table.contexts, counts, size)
        backoffs = 1 - ragged.safe_divide(np.bincount(table.contexts, discounted, size), totals)
        if n:
            estimates[-1].backoffs = backoffs
            lower_order = estimates[-1].probabilities[table.suffixes]
        else:
            lower_order = 1 / (kept.sum() - 1)  # uniform over every word but <s>
        probabilities = (
            ragged.safe_divide(discounted, totals[table.contexts]) + backoffs[table.contexts] * lower_order
        )
        estimates.append(OrderEstimate(table, kept, probabilities))
    estimates[0].probabilities[BEGIN_ID] = 1
    return estimates


def _count_ngrams(
    words: np.ndarray, offsets: np.ndarray, vocabulary_size: int, order: int
) -> list[NgramTable]:
    text, _ = pad_sentences(words.astype(np.int64, copy=False), offsets, BEGIN_ID, END_ID)
    word_ids = np.arange(vocabulary_size)
    zeros = np.zeros_like(word_ids)
    tables = [
        NgramTable(zeros, zeros, word_ids, np.bincount(text, minlength=vocabulary_size), word_ids == BEGIN_ID)
    ]
    starts, ids = np.arange(len(text)), text  # ids[p]: which n-gram starts at position p
    for n in range(1, order):
        starts = starts[text[starts + n - 1] != END_ID]
        keys, inverse_indices, counts = np.unique(
            ids[starts] * vocabulary_size + text[starts + n], return_inverse=True, return_counts=True
        )
        contexts, last_words = np.divmod(keys, vocabulary_size)
        suffixes = np.empty(len(keys), np.int64)
        suffixes[inverse_indices] = ids[starts + 1]
        tables.append(
            NgramTable(contexts, suffixes, last_words, counts, tables[-1].starts_sentence[contexts])
        )
        ids = np.zeros_like(text)
        ids[starts] = inverse_indices
    return tables


def _estimate_discounts(counts: np.ndarray) -> np.ndarray:
    """Return the discounts for counts of 0, 1, 2, and 3 or more."""
    count_frequencies = np.bincount(np.minimum(counts, 5), minlength=6)
    if not count_frequencies[1:4].all():
        return _FALLBACK_DISCOUNTS
    frequencies = np.arange(1, 4)
    discounts = (
        frequencies
        - (frequencies + 1)
        * count_frequencies[1]
        / (count_frequencies[1] + 2 * count_frequencies[2])
        * count_frequencies[2:5]
        / count_frequencies[1:4]
    )
    return np.append(0, discounts) if (discounts > 0).all() else _FALLBACK_DISCOUNTS
