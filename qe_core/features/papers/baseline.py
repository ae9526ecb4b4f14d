"""The 17 baseline features of the WMT quality estimation tasks, in QuEst++'s order."""

from collections.abc import Iterator

import numpy as np

from qe_core.arrays import ragged
from qe_core.data.segments import Segments
from qe_core.features.group import FeatureGroup, prefix_names
from qe_core.resources import WORD_LEXICON, Resources, make_language_model_spec, make_ngram_counts_spec
from qe_core.text import scanner

_SOURCE_MODEL, _TARGET_MODEL = make_language_model_spec("source"), make_language_model_spec("target")
_COUNTS = make_ngram_counts_spec("source")

FEATURES = (
    "source_tokens", "target_tokens", "source_token_length", "source_log_probability",
    "target_log_probability", "target_token_occurrences", "translations_per_word",
    "translations_per_rare_word", "rare_unigrams", "frequent_unigrams", "rare_bigrams", "frequent_bigrams",
    "rare_trigrams", "frequent_trigrams", "seen_unigrams", "source_punctuation", "target_punctuation",
)  # fmt: skip


def make_feature_groups() -> list[FeatureGroup]:
    names = prefix_names("baseline.", FEATURES)
    return [
        FeatureGroup(
            "baseline", names, _compute_features, (_SOURCE_MODEL, _TARGET_MODEL, _COUNTS, WORD_LEXICON)
        )
    ]


def _compute_features(segments: Segments, resources: Resources) -> Iterator[np.ndarray]:
    source, target = segments.source, segments.target
    yield source.lengths
    yield target.lengths
    yield source.mean(source.char_lengths)
    yield resources[_SOURCE_MODEL].compute_log_probabilities(source)
    yield resources[_TARGET_MODEL].compute_log_probabilities(target)
    yield ragged.safe_divide(target.lengths, target.count(target.mark_distinct()))

    table = resources[WORD_LEXICON][resources.pair.source]
    frequencies = table.source.counts[table.source.get_ids(source)]
    yield source.mean(table.count_translations(source, min_probability=0.2))
    yield source.mean(ragged.safe_divide(table.count_translations(source, min_probability=0.01), frequencies))

    by_order = [resources[_COUNTS].get_quartiles(source, order) for order in (1, 2, 3)]
    for quartiles, offsets in by_order:
        yield ragged.segment_mean(quartiles == 1, offsets)
        yield ragged.segment_mean(quartiles == 4, offsets)
    distinct = source.mark_distinct()
    yield ragged.safe_divide(source.count(distinct & (by_order[0][0] > 0)), source.count(distinct))

    for side in (source, target):
        yield side.count(side.kinds == scanner.PUNCTUATION)
