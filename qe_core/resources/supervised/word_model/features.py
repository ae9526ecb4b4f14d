"""Features of each target token for the word-level model. Saved models depend on the column order."""

import numpy as np

from qe_core.arrays.hashing import combine_hashes, hash_spans, mark_duplicates
from qe_core.data.segments import Segments
from qe_core.resources import Resources, make_language_model_spec, make_vocabulary_spec
from qe_core.resources.lexical import word_alignment
from qe_core.text import characters, scanner
from qe_core.text.tokens import Tokens

_LANGUAGE_MODEL, _VOCABULARY = make_language_model_spec("target"), make_vocabulary_spec("target")
REQUIRED_RESOURCES = (*word_alignment.REQUIRED_RESOURCES, _LANGUAGE_MODEL, _VOCABULARY)
_MAX_COMMON_WORD_WEIGHT = 0.5


def compute_dense_features(segments: Segments, resources: Resources) -> np.ndarray:
    """Shape (target tokens, features)."""
    source, target = segments.source, segments.target
    source_matches, matches = (
        word_alignment.match_tokens(segments, resources, side) for side in ("source", "target")
    )
    scores = resources[_LANGUAGE_MODEL].score_tokens(target)
    unigram = resources[_VOCABULARY].get_log_probabilities(target)
    fluency = scores.log_probabilities - unigram
    target_misses, source_misses = (
        (1 - side.match_score) * side.expected_match for side in (matches, source_matches)
    )
    linked, source_indices = matches.aligned_index >= 0, _find_source_indices(segments, matches)
    jumps = np.minimum(np.abs(source_indices - _get_previous(target, source_indices) - 1), 4) * (
        linked & _get_previous(target, linked)
    )

    is_punctuation = target.kinds == scanner.PUNCTUATION
    contextual = [matches.match_score, target_misses, scores.log_probabilities, fluency, scores.orders]
    contextual += [matches.is_copied, is_punctuation]
    local = (
        *(matches.weight, matches.log_gain, matches.trigram_overlap, matches.is_known, unigram),
        *(linked, jumps, _get_next(target, jumps), np.log(target.char_lengths), target.relative_positions),
        *(_is_capitalized(target), target.kinds > scanner.PUNCTUATION),
        mark_duplicates(target.hashes, target.offsets) * matches.weight,
        np.abs(target.relative_positions - np.append(source.relative_positions, 0)[source_indices]),
    )
    windows = (
        compute_window_mean(target, values, 3) for values in (matches.match_score, target_misses, fluency)
    )
    source_features = (
        compute_window_mean(source, source_misses, 2),
        compute_window_mean(source, ~source_matches.is_known, 2),
        source_matches.weight,
        source_matches.match_score,
    )
    segment_features = (
        *map(target.mean, (matches.match_score, target_misses, fluency, matches.is_copied)),
        *map(source.mean, (source_matches.match_score, source_misses)),
        np.log1p(target.lengths),
        np.log((target.lengths + 1) / (source.lengths + 1)),
    )
    columns = [
        *contextual,
        *(shift(target, values) for values in contextual for shift in (_get_previous, _get_next)),
        *local,
        *windows,
        *(np.append(values, 0)[source_indices] for values in source_features),
        *(values[target.group_indices] for values in segment_features),
    ]
    return np.array(columns, np.float32).T


def compute_pattern_hashes(segments: Segments, resources: Resources) -> np.ndarray:
    """Shape (target tokens, patterns): hashes of each word alone, with its neighbours and with its source."""
    source, target = segments.source, segments.target
    matches = word_alignment.match_tokens(segments, resources, "target")
    word = target.hashes
    before = _get_previous(target, target.hashes)
    after = _get_next(target, target.hashes)
    source_word = np.append(source.hashes, np.uint64(0))[matches.aligned_index]
    # Approximates the part of speech: a common word itself, or else its suffix.
    suffix = hash_spans(target.lower, np.maximum(target.ends - 2, target.starts), target.ends)
    word_class = np.where(
        matches.weight < _MAX_COMMON_WORD_WEIGHT, word, suffix + _is_capitalized(target) + np.uint64(1)
    )
    columns = (
        *(word, target.stems, word_class, before, after, source_word),
        *(combine_hashes(before, word), combine_hashes(word, after), combine_hashes(source_word, word)),
        *(
            combine_hashes(_get_previous(target, word_class), word_class),
            combine_hashes(word_class, _get_next(target, word_class)),
        ),
        combine_hashes(word, (matches.match_score * 2.5).astype(np.uint64)),
        np.append(source.stems, np.uint64(0))[_find_source_indices(segments, matches)],
    )
    return combine_hashes(
        np.column_stack(columns), np.arange(len(columns), dtype=np.uint64) * np.uint64(0x9E3779B1)
    )


def compute_window_mean(tokens: Tokens, values: np.ndarray, radius: int) -> np.ndarray:
    """For each token, the mean value of those within `radius` of it in its group."""
    # Groups are separated by `radius` zeros. A running total would let earlier rows affect the rounding.
    positions = np.arange(len(values)) + (tokens.group_indices + 1) * radius
    padded = np.zeros(len(values) + (len(tokens) + 1) * radius)
    padded[positions] = values
    size = len(padded) - 2 * radius
    totals = sum((padded[shift : shift + size] for shift in range(2 * radius + 1)), np.zeros(max(size, 0)))
    preceding = np.arange(len(values)) - tokens.offsets[tokens.group_indices]
    following = tokens.lengths[tokens.group_indices] - 1 - preceding
    return totals[positions - radius] / (np.minimum(preceding, radius) + np.minimum(following, radius) + 1)


def _find_source_indices(segments: Segments, matches: word_alignment.TokenMatches) -> np.ndarray:
    """Return each target token's aligned token, else the one at its relative position, else -1."""
    source, target = segments.source, segments.target
    lengths = source.lengths[target.group_indices]
    diagonal = np.where(
        lengths > 0,
        source.offsets[target.group_indices] + (target.relative_positions * lengths).astype(int),
        -1,
    )
    return np.where(matches.aligned_index >= 0, matches.aligned_index, diagonal)


def _is_capitalized(tokens: Tokens) -> np.ndarray:
    return tokens.classes[tokens.starts] == characters.UPPER


def _get_previous(tokens: Tokens, values: np.ndarray) -> np.ndarray:
    """The previous token's value, and 0 at the start of a group."""
    shifted = np.roll(values, 1)
    shifted[tokens.offsets[:-1][tokens.lengths > 0]] = 0
    return shifted


def _get_next(tokens: Tokens, values: np.ndarray) -> np.ndarray:
    shifted = np.roll(values, -1)
    shifted[tokens.offsets[1:][tokens.lengths > 0] - 1] = 0
    return shifted
