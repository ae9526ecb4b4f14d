"""Similarity of the source to each of a row's back-translations."""

from collections.abc import Iterator

import numpy as np

from qe_core.data.back_translation import COLUMN
from qe_core.data.list_columns import tokenize_list_entry
from qe_core.data.segments import Segments
from qe_core.features.group import FeatureGroup
from qe_core.resources import Resources
from qe_core.text import ter
from qe_core.text.similarity import compute_levenshtein_distance, compute_sentence_bleu

_MAX_BACK_TRANSLATIONS = 3


def make_feature_groups() -> list[FeatureGroup]:
    return [_make_group(index) for index in range(_MAX_BACK_TRANSLATIONS)]


def _make_group(index: int) -> FeatureGroup:
    def compute(segments: Segments, resources: Resources) -> Iterator[np.ndarray]:
        source, back = tokenize_list_entry(segments, "source", COLUMN, index)
        edits = ter.compute_edits(back.hashes, back.offsets, source.hashes, source.offsets)
        for values in (
            compute_sentence_bleu(back, source),
            edits.rate,
            compute_levenshtein_distance(back, source),
        ):
            yield values[segments.row_indices]

    name = f"back_translation.{index + 1}"
    features = tuple(f"{name}_{feature}" for feature in ("bleu", "ter", "levenshtein"))
    return FeatureGroup(name, features, compute, columns=(COLUMN,), entry_count=index + 1)
