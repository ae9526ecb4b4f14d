"""In-domain features, from a lexicon and term weights that are fitted to the labelled rows."""

from collections.abc import Iterator

import numpy as np

from qe_core.base.schema import SIDES
from qe_core.data.segments import Segments
from qe_core.features.group import FeatureGroup
from qe_core.resources import LABELLED, Resources, ResourceSpec
from qe_core.resources.lexical import word_alignment

_LEXICON = ResourceSpec("labelled_lexicon", "labelled_lexicon", "pair", LABELLED)
_TERMS = ResourceSpec("term_weights", "term_weights", "pair", LABELLED)
_MIN_MATCH_SCORE = 0.3
_SIDE_FEATURES = (
    "matched", "matched_by_either", "matched_expected", "misses", "gain", "content_gain", "unknown",
)  # fmt: skip


def make_feature_groups() -> list[FeatureGroup]:
    names = tuple(f"domain.{side}_{name}" for side in SIDES for name in _SIDE_FEATURES)
    return [
        FeatureGroup(
            "domain_coverage", names, _compute_coverage, (_LEXICON, *word_alignment.REQUIRED_RESOURCES)
        ),
        FeatureGroup("domain_terms", ("domain.terms", "domain.log_segments"), _compute_terms, (_TERMS,)),
    ]


def _compute_coverage(segments: Segments, resources: Resources) -> Iterator[np.ndarray]:
    for side, step in zip(SIDES, (1, -1), strict=True):
        tokens, others = (segments.source, segments.target)[::step]
        forward, backward = (resources[_LEXICON][language] for language in tuple(resources.pair)[::step])
        general = word_alignment.match_tokens(segments, resources, side)
        links = backward.compute_links(others, tokens)
        covered = forward.compute_links(tokens, others).covered_probability
        matched = np.sqrt(np.minimum(4 * np.maximum(links.max_probability, covered), 1))
        best_match = np.maximum(matched, general.match_score)
        ids = forward.source.get_ids(tokens)
        counts = forward.source.counts[ids]
        confidence = np.sqrt(forward.top_probabilities[ids] * counts / (counts + 3)) * general.weight
        expected = np.maximum(confidence, general.expected_match)
        likelihood = links.total_probability / (others.lengths[tokens.group_indices] + 1)
        gain = np.maximum(np.log1p(likelihood / forward.source.frequencies[ids]), general.log_gain)
        weight, misses = tokens.sum(general.weight) + 0.5, tokens.sum((1 - best_match) * expected)
        yield tokens.sum(matched * general.weight) / weight
        yield tokens.sum(best_match * general.weight) / weight
        yield (misses + 0.25) / (tokens.sum(expected) + 0.5)
        yield np.log1p(misses)
        yield tokens.mean(gain)
        yield tokens.sum(gain * general.weight) / weight
        yield tokens.mean((counts == 0) & (best_match < _MIN_MATCH_SCORE))


def _compute_terms(segments: Segments, resources: Resources) -> Iterator[np.ndarray]:
    """Both features are computed for the row, and repeated for its segments."""
    yield resources[_TERMS].predict(segments)[segments.row_indices]
    yield np.log(np.diff(segments.offsets))[segments.row_indices]
