"""What each side is about, and how far apart the two are."""

from collections.abc import Iterator

import numpy as np

from qe_core.base.schema import SIDES
from qe_core.data.segments import Segments
from qe_core.features.group import FeatureGroup, prefix_names
from qe_core.resources import Resources, ResourceSpec
from qe_core.resources.lexical.topics import TOPIC_COUNT


def make_feature_groups(*, corpus: str = "memory") -> list[FeatureGroup]:
    spec = ResourceSpec("topics", "topics", "both", corpus)

    def compute(segments: Segments, resources: Resources) -> Iterator[np.ndarray]:
        source, target = (
            resources[spec][language].infer_distributions(segments.get_side(side))
            for side, language in zip(SIDES, resources.pair, strict=True)
        )
        yield from source.T
        yield from target.T
        norms = np.linalg.norm(source, axis=1) * np.linalg.norm(target, axis=1)
        yield 1 - (source * target).sum(axis=1) / norms
        yield np.linalg.norm(source - target, axis=1)
        yield np.abs(source - target).sum(axis=1)

    names = [f"{side}_{topic}" for side in SIDES for topic in range(1, TOPIC_COUNT + 1)]
    names += ["cosine_distance", "euclidean_distance", "city_block_distance"]
    return [FeatureGroup("topics", prefix_names("topics.", names), compute, (spec,))]
