"""Similarity of the two sides of a segment in the encoder's space."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from qe_core.base.memoization import cached_on
from qe_core.data.segments import Segments
from qe_core.resources.neural.encoder.runtime import EncodedText, Encoder
from qe_core.resources.neural.encoder.subword_alignment import SubwordAlignment, align_subwords, l2_normalize
from qe_core.resources.neural.encoder.subword_features import SubwordFeatures, make_subword_features
from qe_core.text.characters import FILLER

_SIDE_FEATURES = ("mean", "spread", "worst", "low", "median", "worst_stretch", "start", "end", "mutual")
SIMILARITY_FEATURES = (
    *("cosine", "distance", "source_norm", "target_norm", "log_pieces", "piece_ratio"),
    *(
        f"{space}_{name}"
        for space in ("plain", "centred")
        for name in (
            *(f"{side}_{name}" for side in ("source", "target") for name in _SIDE_FEATURES),
            *("displacement", "jumps"),
        )
    ),
)
_BATCH_CHARS = 100_000  # their states take about 50 MB


class SegmentSimilarity(NamedTuple):
    features: np.ndarray  # in the order of SIMILARITY_FEATURES
    embeddings: np.ndarray  # the source's, then the target's
    source: SubwordFeatures
    target: SubwordFeatures


@cached_on("segments")
def compute_similarities(
    segments: Segments, encoder: Encoder, *, use_cache: bool = False
) -> list[SegmentSimilarity]:
    """With `use_cache`, the encoder keeps the results: training reads each row in every fold."""
    sides = (
        [text.replace(FILLER, "") for text in side.get_group_texts()]
        for side in (segments.source, segments.target)
    )
    pairs = list(zip(*sides, strict=True))
    computed = dict(
        _compare_pairs([pair for pair in dict.fromkeys(pairs) if pair not in encoder.cache], encoder)
    )
    if use_cache:
        encoder.cache |= computed
    return [computed.get(pair) or encoder.cache[pair] for pair in pairs]


def _compare_pairs(
    pairs: list[tuple[str, str]], encoder: Encoder
) -> Iterator[tuple[tuple[str, str], SegmentSimilarity]]:
    # In order of length, so that the texts read at once fill batches of one length.
    pairs = sorted(pairs, key=lambda pair: len(pair[0]))
    chunks = np.cumsum([len(source) + len(target) for source, target in pairs]) // _BATCH_CHARS
    for start, stop in pairwise([*np.unique(chunks, return_index=True)[1], len(pairs)]):
        encoded = encoder.encode([text for pair in pairs[start:stop] for text in pair])
        yield from zip(
            pairs[start:stop], map(_compare_texts, encoded[::2], encoded[1::2], strict=True), strict=True
        )


def _compare_texts(source: EncodedText, target: EncodedText) -> SegmentSimilarity:
    plain, centered = (align_subwords(source, target, centered) for centered in (False, True))
    features = (
        *_compute_sentence_features(source, target),
        *_compute_alignment_features(*plain),
        *_compute_alignment_features(*centered),
    )
    return SegmentSimilarity(
        np.array(features, np.float32),
        np.concatenate([source.embedding, target.embedding]),
        make_subword_features(source, target, plain[0], centered[0]),
        make_subword_features(target, source, plain[1], centered[1]),
    )


def _compute_sentence_features(source: EncodedText, target: EncodedText) -> Iterator[float]:
    sizes = len(source.states) + 1, len(target.states) + 1
    yield l2_normalize(source.embedding) @ l2_normalize(target.embedding)
    yield from map(np.linalg.norm, (source.embedding - target.embedding, source.embedding, target.embedding))
    yield np.log(sum(sizes))
    yield np.log(sizes[1] / sizes[0])


def _compute_alignment_features(source: SubwordAlignment, target: SubwordAlignment) -> Iterator[float]:
    yield from _compute_side_features(source)
    yield from _compute_side_features(target)
    source_indices = target.aligned_indices
    yield np.abs(
        source_indices / len(source.aligned_indices) - np.arange(len(source_indices)) / len(source_indices)
    ).mean()
    yield np.minimum(np.abs(source_indices[1:] - source_indices[:-1] - 1), 4).sum() / len(source_indices)


def _compute_side_features(side: SubwordAlignment) -> Iterator[float]:
    ordered, size = np.sort(side.cosines), len(side.cosines)
    mean, width = side.cosines.sum() / size, min(4, size)
    window_means = np.convolve(side.cosines, np.full(width, 1 / width), "valid")
    yield from (mean, np.sqrt(((side.cosines - mean) ** 2).sum() / size))
    yield from ordered[[0, size // 5, size // 2]]
    yield from (
        window_means.min(),
        window_means[0],
        window_means[-1],
        np.count_nonzero(side.is_mutual) / size,
    )
