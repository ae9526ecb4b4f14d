"""How much of each side the other accounts for: by the lexicon, by cognates and by copied tokens."""

from collections.abc import Iterator

import numpy as np

from qe_core.arrays import ragged
from qe_core.base.schema import SIDES
from qe_core.data.segments import Segments
from qe_core.features.group import FeatureGroup, prefix_names
from qe_core.resources import Resources
from qe_core.resources.lexical import word_alignment
from qe_core.text import scanner
from qe_core.text.sentences import split_sentences

_SIDE_FEATURES = (
    "matched", "matched_content", "matched_expected", "hits", "misses", "gain", "content_gain", "unknown",
    "unknown_unmatched", "cognates", "copied", "copied_common", "gap", "gap_share", "gap_at_start",
    "gap_at_end", "match_centre", "worst_sentence", "worst_sentence_size",
)  # fmt: skip
_ORDER_FEATURES = ("displacement", "jumps", "links")
_MAX_COMMON_WORD_WEIGHT, _MIN_CONTENT_WORD_WEIGHT = 0.7, 0.3


def make_feature_groups() -> list[FeatureGroup]:
    names = [f"{side}_{name}" for side in SIDES for name in _SIDE_FEATURES] + list(_ORDER_FEATURES)
    features = prefix_names("coverage.", names)
    return [FeatureGroup("coverage", features, _compute_features, word_alignment.REQUIRED_RESOURCES)]


def _compute_features(segments: Segments, resources: Resources) -> Iterator[np.ndarray]:
    for side in SIDES:
        yield from _compute_side_features(segments, resources, side)
    yield from _compute_order_features(segments, resources)


def _compute_side_features(segments: Segments, resources: Resources, side: str) -> Iterator[np.ndarray]:
    tokens, matches = segments.get_side(side), word_alignment.match_tokens(segments, resources, side)
    word_count = tokens.count(tokens.kinds != scanner.PUNCTUATION) + 1
    is_word = tokens.kinds == scanner.WORD
    hit, missed = matches.match_score * matches.weight, (1 - matches.match_score) * matches.expected_match
    weight, expected, hits, misses = map(tokens.sum, (matches.weight, matches.expected_match, hit, missed))
    # Ratios are smoothed towards 0.5, so that a few words cannot make them extreme.
    yield (tokens.sum(matches.match_score * (matches.weight > 0)) + 0.5) / word_count
    yield (hits + 0.25) / (weight + 0.5)
    yield 1 - (misses + 0.25) / (expected + 0.5)
    yield np.log1p(hits)
    yield np.log1p(misses)
    yield tokens.sum(matches.log_gain) / word_count
    yield tokens.sum(matches.log_gain * matches.weight) / (weight + 0.5)
    unknown = is_word & ~matches.is_known
    yield tokens.count(unknown) / word_count
    yield tokens.count(unknown & (matches.match_score == 0)) / word_count
    yield tokens.sum(matches.trigram_overlap * ~matches.is_copied) / word_count
    yield tokens.count(matches.is_copied & is_word) / word_count
    yield tokens.count(matches.is_copied & is_word & (matches.weight < _MAX_COMMON_WORD_WEIGHT)) / word_count

    gaps = word_alignment.find_unaligned_spans(segments, resources, side)
    yield np.log1p(gaps.score)
    yield ragged.safe_divide((gaps.stop - gaps.start) * (gaps.score > 0), tokens.lengths)
    yield np.log1p(gaps.prefix_score)
    yield np.log1p(gaps.suffix_score)
    yield tokens.sum(hit * (tokens.relative_positions - 0.5)) / (hits + 0.5)

    bounds, row_offsets = split_sentences(tokens).offsets, split_sentences(tokens).row_offsets
    sentence_hits, sentence_weights = (ragged.segment_sum(values, bounds) for values in (hit, matches.weight))
    yield ragged.segment_min((sentence_hits + 0.5) / (sentence_weights + 1), row_offsets)
    yield np.arcsinh(ragged.segment_max(ragged.segment_sum(missed, bounds) - sentence_hits, row_offsets))


def _compute_order_features(segments: Segments, resources: Resources) -> Iterator[np.ndarray]:
    """Reordering: the displacement of aligned words, and the jumps between consecutive alignments."""
    source, target = segments.source, segments.target
    matches = word_alignment.match_tokens(segments, resources, "target")
    linked = np.flatnonzero((matches.aligned_index >= 0) & (matches.weight > _MIN_CONTENT_WORD_WEIGHT))
    source_indices, offsets = matches.aligned_index[linked], np.searchsorted(linked, target.offsets)
    link_counts = np.diff(offsets)
    displacements = np.abs(target.relative_positions[linked] - source.relative_positions[source_indices])
    yield (ragged.segment_sum(displacements, offsets) + 0.1) / (link_counts + 1)
    jumps = np.minimum(np.abs(np.diff(source_indices - linked, prepend=0)), 6)
    jumps[offsets[:-1][link_counts > 0]] = 1
    yield (ragged.segment_sum(jumps, offsets) + 1) / (link_counts + 1)
    yield np.log1p(link_counts)
