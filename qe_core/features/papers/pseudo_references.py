"""Similarity of the target to other systems' translations of the same source."""

from collections.abc import Iterator

import numpy as np

from qe_core.data.list_columns import tokenize_list_entry
from qe_core.data.pseudo_references import COLUMN, MAX_PSEUDO_REFERENCES
from qe_core.data.segments import Segments
from qe_core.features.group import FeatureGroup, prefix_names
from qe_core.resources import Resources
from qe_core.text import ter
from qe_core.text.similarity import compute_levenshtein_distance, compute_sentence_bleu

_FEATURES = ("bleu", "ter", "levenshtein", "edits", "insertions", "deletions", "substitutions", "shifts")


def make_feature_groups() -> list[FeatureGroup]:
    return [_make_group(index) for index in range(MAX_PSEUDO_REFERENCES)]


def _make_group(index: int) -> FeatureGroup:
    def compute(segments: Segments, resources: Resources) -> Iterator[np.ndarray]:
        target, other = tokenize_list_entry(segments, "target", COLUMN, index)
        edits = ter.compute_edits(target.hashes, target.offsets, other.hashes, other.offsets)
        counts = (edits.total, edits.insertions, edits.deletions, edits.substitutions, edits.shifts)
        for values in (
            compute_sentence_bleu(target, other),
            edits.rate,
            compute_levenshtein_distance(target, other),
            *counts,
        ):
            yield values[segments.row_indices]

    name = f"pseudo_references.{index + 1}"
    features = prefix_names(f"{name}_", _FEATURES)
    return FeatureGroup(name, features, compute, columns=(COLUMN,), entry_count=index + 1)
