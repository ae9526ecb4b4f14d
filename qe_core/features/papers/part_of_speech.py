"""How many different parts of speech each side has."""

from collections.abc import Iterator

import numpy as np

from qe_core.base.schema import SIDES
from qe_core.data.segments import Segments
from qe_core.features.group import FeatureGroup
from qe_core.resources import Resources
from qe_core.resources.lexical.tagger import make_tagger_spec
from qe_core.text.character_counts import compute_count_ratio


def make_feature_groups() -> list[FeatureGroup]:
    names = tuple(f"part_of_speech.{name}" for name in ("source_types", "target_types", "types_ratio"))
    return [FeatureGroup("part_of_speech", names, _compute_features, tuple(map(make_tagger_spec, SIDES)))]


def _compute_features(segments: Segments, resources: Resources) -> Iterator[np.ndarray]:
    source, target = (
        resources[make_tagger_spec(side)].compute_tag_statistics(segments.get_side(side)).distinct_tag_counts
        for side in SIDES
    )
    yield from (source, target, compute_count_ratio(source, target))
