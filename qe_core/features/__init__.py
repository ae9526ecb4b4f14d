"""Numeric features of a segment. A recipe selects a module, with its options, as `[features.<name>]`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from qe_core.base.errors import QEError
from qe_core.base.memoization import cached_on
from qe_core.base.registry import Registry, validate_options
from qe_core.data.segments import Segments
from qe_core.features.group import FeatureGroup
from qe_core.resources import Resources


class FeatureModule(Protocol):
    def make_feature_groups(self, *args: Any, **options: Any) -> list[FeatureGroup]:
        """Keyword-only parameters are the keys of the recipe's `[features.<name>]`."""


FEATURE_MODULES: Registry[FeatureModule] = Registry(
    "feature group",
    {
        "columns": "qe_core.features.general.columns",
        "coverage": "qe_core.features.general.coverage",
        "cross_encoder": "qe_core.features.general.cross_encoder",
        "damage": "qe_core.features.general.damage",
        "domain": "qe_core.features.general.domain",
        "fluency": "qe_core.features.general.fluency",
        "forum_fluency": "qe_core.features.general.forum_fluency",
        "semantic": "qe_core.features.general.semantic",
        "shape": "qe_core.features.general.shape",
        "words": "qe_core.features.general.word_risk",
        "back_translation": "qe_core.features.papers.back_translation",
        "baseline": "qe_core.features.papers.baseline",
        "language_models": "qe_core.features.papers.language_models",
        "loria": "qe_core.features.papers.loria",
        "ngram_frequency": "qe_core.features.papers.ngram_frequency",
        "part_of_speech": "qe_core.features.papers.part_of_speech",
        "pseudo_references": "qe_core.features.papers.pseudo_references",
        "surface": "qe_core.features.papers.surface",
        "topics": "qe_core.features.papers.topics",
        "ugc": "qe_core.features.papers.ugc",
        "word_alignment": "qe_core.features.papers.word_alignment",
    },
)
if TYPE_CHECKING:
    from qe_core.features.general import (
        columns,
        coverage,
        cross_encoder,
        damage,
        domain,
        fluency,
        forum_fluency,
        semantic,
        shape,
        word_risk,
    )
    from qe_core.features.papers import (
        back_translation,
        baseline,
        language_models,
        loria,
        ngram_frequency,
        part_of_speech,
        pseudo_references,
        surface,
        topics,
        ugc,
        word_alignment,
    )

    _TYPE_CHECKED: list[FeatureModule] = [
        columns, coverage, domain, fluency, semantic, shape, word_risk, back_translation, baseline, loria,
        language_models, ngram_frequency, part_of_speech, pseudo_references, surface, topics, ugc,
        word_alignment, forum_fluency, cross_encoder, damage,
    ]  # fmt: skip


def load_feature_groups(modules: Mapping[str, Mapping[str, Any]]) -> list[FeatureGroup]:
    """Validate a recipe's `[features]` table, and return the groups that it selects."""
    groups = []
    for name, options in modules.items():
        make_groups = FEATURE_MODULES.get(name).make_feature_groups
        validate_options(make_groups, options, f"features.{name}")
        groups += make_groups(**options)
    return groups


def select_feature_groups(groups: Iterable[FeatureGroup], names: Iterable[str]) -> list[FeatureGroup]:
    """Return the groups that compute any of the features `names`."""
    required_names = set(names)
    return [group for group in groups if not required_names.isdisjoint(group.features)]


def compute_feature_matrix(
    groups: Iterable[FeatureGroup], names: Sequence[str], segments: Segments, resources: Resources
) -> np.ndarray:
    """Return the features `names` with shape (segments, names). Each group runs once on `segments`."""
    values: dict[str, np.ndarray] = {}
    for group in select_feature_groups(groups, names):
        values |= _compute_group(group, segments, resources)
    matrix = np.empty((len(names), len(segments)))
    for row, name in zip(matrix, names, strict=True):
        if name not in values:
            raise QEError(f"The model uses a feature, {name!r}, that this version lacks. Upgrade forum-qe.")
        row[:] = values[name]
    return matrix.T


@cached_on("segments")
def _compute_group(group: FeatureGroup, segments: Segments, resources: Resources) -> dict[str, np.ndarray]:
    return dict(zip(group.features, group.compute(segments, resources), strict=True))


def count_required_entries(groups: Iterable[FeatureGroup]) -> dict[str, int]:
    counts: dict[str, int] = {}
    for group in groups:
        for name in group.columns:
            counts[name] = max(counts.get(name, 0), group.entry_count)
    return counts
