"""Word alignment from lexicons and surface similarity, and the spans that it leaves unaligned."""

from typing import NamedTuple

import numpy as np

from qe_core.arrays.hashing import find_in_groups
from qe_core.arrays.jit import jit
from qe_core.base.memoization import cached_on
from qe_core.data.segments import Segments
from qe_core.resources import STEM_LEXICON, WORD_LEXICON, Resources
from qe_core.text import scanner
from qe_core.text.tokens import Tokens

REQUIRED_RESOURCES = (WORD_LEXICON, STEM_LEXICON)
_FULL_MATCH_PROBABILITY = 0.25  # a translation probability that counts as a full match
_MIN_LINK_PROBABILITY = 0.1
_LITERAL_CONFIDENCE = 0.7  # numbers, links and identifiers are expected unchanged


class TokenMatches(NamedTuple):
    """One entry for each token of one side."""

    match_score: np.ndarray  # 0 to 1
    weight: np.ndarray  # informativeness: 0 for punctuation, low for "the", 1 for a rare word
    expected_match: np.ndarray  # `weight` times the confidence that the lexicon would find a translation
    log_gain: np.ndarray  # log-likelihood ratio of the token, with and without the other side
    is_copied: np.ndarray  # it occurs unchanged on the other side
    trigram_overlap: np.ndarray  # fraction of its character trigrams that occur on the other side
    is_known: np.ndarray
    aligned_index: np.ndarray  # a token of the other side, or -1


class UnalignedSpans(NamedTuple):
    """For each segment, the token span with the most unaligned weight."""

    score: np.ndarray
    start: np.ndarray
    stop: np.ndarray
    prefix_score: np.ndarray  # of the best span that starts the segment
    suffix_score: np.ndarray


@cached_on("segments")
def find_unaligned_spans(segments: Segments, resources: Resources, side: str) -> UnalignedSpans:
    tokens, matches = segments.get_side(side), match_tokens(segments, resources, side)
    penalty = (1 - matches.match_score) * (
        0.1 + matches.expected_match
    ) - 1.5 * matches.match_score * matches.weight
    penalty *= matches.weight > 0
    size = len(tokens)
    spans = UnalignedSpans(
        np.zeros(size), tokens.offsets[:-1].copy(), tokens.offsets[1:].copy(), *np.zeros((2, size))
    )
    _find_max_subarrays(penalty, tokens.offsets, *spans)
    return spans


@cached_on("segments")
def match_tokens(segments: Segments, resources: Resources, side: str) -> TokenMatches:
    """Align the tokens of `side`, "source" or "target", to those of the other side."""
    step = 1 if side == "source" else -1
    tokens, others = (segments.source, segments.target)[::step]
    language, other_language = tuple(resources.pair)[::step]
    words, stems = (resources[spec] for spec in REQUIRED_RESOURCES)
    by_word, by_stem = (lexicon[other_language].compute_links(others, tokens) for lexicon in (words, stems))
    forward_table = stems[language]
    covered = np.maximum(
        words[language].compute_links(tokens, others).covered_probability,
        forward_table.compute_links(tokens, others).covered_probability,
    )
    ids = forward_table.source.get_ids(tokens)
    frequencies, counts = forward_table.source.frequencies[ids], forward_table.source.counts[ids]

    same_stem_index = find_in_groups(tokens.stems, tokens.offsets, others.stems, others.offsets)
    copied = same_stem_index >= 0
    copied[copied] = tokens.hashes[copied] == others.hashes[same_stem_index[copied]]
    overlap = _compute_trigram_overlap(tokens, others)
    surface_match = np.maximum(np.clip(2.5 * overlap - 0.75, 0, 1), same_stem_index >= 0)

    linked = np.maximum(np.maximum(by_word.max_probability, by_stem.max_probability), covered)
    matched = np.maximum(np.sqrt(np.minimum(linked / _FULL_MATCH_PROBABILITY, 1)), surface_match)
    rarity = np.clip(-np.log10(frequencies) / 2 - 0.8, 0.05, 1)
    weight = rarity * (tokens.kinds != scanner.PUNCTUATION)
    word_confidence = forward_table.top_probabilities[ids] * counts / (counts + 8)
    confidence = np.where(tokens.kinds > scanner.PUNCTUATION, _LITERAL_CONFIDENCE, word_confidence)
    explained = (np.maximum(by_word.total_probability, by_stem.total_probability) + 0.5 * surface_match) / (
        others.lengths[tokens.group_indices] + 1
    )
    gain = np.log1p(explained / np.maximum(frequencies, 2e-5)) * (weight > 0)
    aligned_index = np.where(
        by_stem.max_probability > _MIN_LINK_PROBABILITY, by_stem.aligned_index, same_stem_index
    )
    return TokenMatches(
        matched, weight, np.sqrt(confidence) * weight, gain, copied, overlap, counts > 0, aligned_index
    )


def _compute_trigram_overlap(tokens: Tokens, others: Tokens) -> np.ndarray:
    """Detects cognates, transliterated names and the parts of compounds."""
    (grams, bounds), (other_grams, other_bounds) = tokens.char_trigrams, others.char_trigrams
    shared = find_in_groups(grams, bounds[tokens.offsets], other_grams, other_bounds[others.offsets]) >= 0
    totals = np.append(0, np.cumsum(shared))
    return np.diff(totals[bounds]) / np.maximum(np.diff(bounds), 3)


@jit
def _find_max_subarrays(
    values: np.ndarray,
    offsets: np.ndarray,
    scores: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    prefix_scores: np.ndarray,
    suffix_scores: np.ndarray,
) -> None:
    """Kadane's maximum subarray."""
    for group in range(len(scores)):
        start, total, prefix = offsets[group], 0.0, 0.0
        for token in range(offsets[group], offsets[group + 1]):
            total += values[token]
            prefix += values[token]
            if total <= 0:
                start, total = token + 1, 0.0
            elif total > scores[group]:
                scores[group], starts[group], stops[group] = total, start, token + 1
            prefix_scores[group] = max(prefix_scores[group], prefix)
        suffix_scores[group] = total
