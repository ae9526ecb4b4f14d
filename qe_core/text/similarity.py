"""Case-insensitive similarity measures for corresponding groups of tokens."""

import numpy as np

from qe_core.arrays import ragged
from qe_core.arrays.hashing import find_in_groups
from qe_core.text.tokens import Tokens

_BLEU_ORDER = 4
# Edit distance takes quadratic time, so longer texts are truncated.
MAX_COMPARED_CHARS = 20_000


def compute_sentence_bleu(hypotheses: Tokens, references: Tokens) -> np.ndarray:
    """Sentence BLEU from 0 to 1, smoothed as sacrebleu's is.

    Orders that a short hypothesis cannot have are left out, so identical texts score 1 at any length.
    """
    log_precisions, orders, misses = np.zeros((3, len(hypotheses)))
    for order in range(1, _BLEU_ORDER + 1):
        ngrams, offsets = hypotheses.hash_ngrams(order)
        known, known_offsets = references.hash_ngrams(order)
        indices = find_in_groups(ngrams, offsets, known, known_offsets)
        used = np.bincount(indices[indices >= 0], minlength=len(known))
        first_indices = find_in_groups(known, known_offsets, known, known_offsets)
        allowed = np.bincount(first_indices, minlength=len(known))
        matches, totals = ragged.segment_sum(np.minimum(used, allowed), known_offsets), np.diff(offsets)
        misses += matches == 0
        precisions = np.where(matches > 0, matches, 0.5**misses) / np.maximum(totals, 1)
        log_precisions += np.log(precisions) * (totals > 0)
        orders += totals > 0
    brevity = np.minimum(1 - ragged.safe_divide(references.lengths, hypotheses.lengths), 0)
    scores = np.exp(brevity + ragged.safe_divide(log_precisions, orders)) * (misses < _BLEU_ORDER)
    return np.where(hypotheses.lengths + references.lengths > 0, scores, 1)


def compute_levenshtein_distance(first: Tokens, second: Tokens) -> np.ndarray:
    """Return the character edit distance, divided by the length of the longer text."""
    from rapidfuzz.distance.Levenshtein import normalized_distance

    left, right = ((line[:MAX_COMPARED_CHARS] for line in tokens.join_tokens()) for tokens in (first, second))
    return np.fromiter(map(normalized_distance, left, right, strict=True), np.float64, len(first))
