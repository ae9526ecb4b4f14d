"""IBM model 1, trained by expectation-maximization one source word at a time.

Taking all sentences of one word together keeps that word's probabilities in a dense row, so no word pair
is ever hashed.
"""

import numpy as np
from scipy import sparse

from qe_core.arrays.jit import jit, prefetch


def train_ibm1(source: sparse.csr_array, target: sparse.csr_array, iterations: int) -> sparse.csr_array:
    """P(target word | source word), from word counts of shape (sentences, words)."""
    null_word = sparse.csr_array(np.ones((source.shape[0], 1), np.float32))
    sentences = sparse.hstack([source, null_word]).T.tocsr()
    table = sentences @ target
    table.data[:] = 1
    arrays = [
        part
        for matrix in (sentences, target, table)
        for part in (matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), matrix.data)
    ]
    for _ in range(iterations):
        scratch = [np.zeros(size) for size in (target.nnz, target.shape[1], target.shape[1])]
        _run_em_iteration(*arrays, *scratch)
    return table[:-1]


@jit
def _run_em_iteration(
    word_offsets: np.ndarray,
    word_sentences: np.ndarray,
    word_counts: np.ndarray,
    sentence_offsets: np.ndarray,
    sentence_words: np.ndarray,
    sentence_counts: np.ndarray,
    table_offsets: np.ndarray,
    table_words: np.ndarray,
    probabilities: np.ndarray,
    totals: np.ndarray,
    row: np.ndarray,
    expected: np.ndarray,
) -> None:
    """One iteration, in place. `totals` has an entry for each target word of each sentence."""
    for word in range(len(word_offsets) - 1):
        for entry in range(table_offsets[word], table_offsets[word + 1]):
            row[table_words[entry]] = probabilities[entry]
        for occurrence in range(word_offsets[word], word_offsets[word + 1]):
            _prefetch_sentences(occurrence, word_sentences, sentence_offsets, sentence_words, totals)
            sentence = word_sentences[occurrence]
            for index in range(
                np.uint64(sentence_offsets[sentence]), np.uint64(sentence_offsets[sentence + 1])
            ):
                totals[index] += word_counts[occurrence] * row[sentence_words[index]]
    for index in range(len(totals)):
        totals[index] = sentence_counts[index] / totals[index]
    for word in range(len(word_offsets) - 1):
        for occurrence in range(word_offsets[word], word_offsets[word + 1]):
            _prefetch_sentences(occurrence, word_sentences, sentence_offsets, sentence_words, totals)
            sentence = word_sentences[occurrence]
            for index in range(
                np.uint64(sentence_offsets[sentence]), np.uint64(sentence_offsets[sentence + 1])
            ):
                expected[sentence_words[index]] += word_counts[occurrence] * totals[index]
        mass = 0.0
        for entry in range(table_offsets[word], table_offsets[word + 1]):
            mass += probabilities[entry] * expected[table_words[entry]]
        for entry in range(table_offsets[word], table_offsets[word + 1]):
            probabilities[entry] *= expected[table_words[entry]] / mass
            expected[table_words[entry]] = 0


@jit
def _prefetch_sentences(
    occurrence: int, sentences: np.ndarray, offsets: np.ndarray, words: np.ndarray, totals: np.ndarray
) -> None:
    """A word's sentences are scattered in memory: on a large corpus, cache misses double the time."""
    prefetch(offsets, sentences[min(occurrence + 16, len(sentences) - 1)])
    start = offsets[sentences[min(occurrence + 8, len(sentences) - 1)]]
    for step in (0, 16):  # a cache line apart
        prefetch(words, start + step)
    for step in (0, 8, 16, 24):
        prefetch(totals, start + step)
