"""How the two sides compare in size and punctuation, whatever their words mean."""

from collections.abc import Iterator

import numpy as np

from qe_core.arrays import ragged
from qe_core.arrays.hashing import mark_duplicates
from qe_core.base.schema import SIDES
from qe_core.data.segments import Segments
from qe_core.features.group import FeatureGroup, prefix_names
from qe_core.resources import Resources
from qe_core.text import scanner
from qe_core.text.sentences import mark_sentence_starts
from qe_core.text.tokens import Tokens

_SIDE_FEATURES = (
    "log_words", "log_characters", "log_marks", "log_sentences", "ends_in_mark", "repeated_bigrams",
)  # fmt: skip
_PAIR_FEATURES = ("word_ratio", "character_ratio", "length_surprise", "extra_repeats", "same_ending")


def make_feature_groups() -> list[FeatureGroup]:
    names = [f"{side}_{name}" for side in SIDES for name in _SIDE_FEATURES] + list(_PAIR_FEATURES)
    return [FeatureGroup("shape", prefix_names("shape.", names), _compute_features)]


def _compute_features(segments: Segments, resources: Resources) -> Iterator[np.ndarray]:
    words, characters, repeated, endings = [], [], [], []
    for tokens in (segments.source, segments.target):
        is_punctuation = tokens.kinds == scanner.PUNCTUATION
        punctuation = tokens.count(is_punctuation)
        bigrams, offsets = tokens.hash_ngrams(2)
        words.append(tokens.lengths - punctuation)
        characters.append(tokens.sum(np.minimum(tokens.char_lengths, 20) * ~is_punctuation))
        repeated.append(ragged.segment_count(mark_duplicates(bigrams, offsets), offsets))
        endings.append(_get_final_punctuation(tokens))
        yield np.log1p(words[-1])
        yield np.log1p(characters[-1])
        yield np.log1p(punctuation)
        yield np.log1p(tokens.count(mark_sentence_starts(tokens)))
        yield endings[-1] > 0
        yield ragged.safe_divide(repeated[-1], tokens.lengths)
    yield np.log((words[1] + 1) / (words[0] + 1))
    yield np.log((characters[1] + 5) / (characters[0] + 5))
    yield np.arcsinh((characters[1] - characters[0]) / np.sqrt(characters[1] + characters[0] + 10))
    yield np.arcsinh(repeated[1] - repeated[0])
    yield endings[0] == endings[1]


def _get_final_punctuation(tokens: Tokens) -> np.ndarray:
    """The punctuation mark that ends each group, or 0."""
    punctuation = np.zeros(len(tokens), np.int64)
    is_nonempty = tokens.lengths > 0
    last_indices = tokens.offsets[1:][is_nonempty] - 1
    punctuation[is_nonempty] = tokens.lower[tokens.starts[last_indices]] * (
        tokens.kinds[last_indices] == scanner.PUNCTUATION
    )
    return punctuation
