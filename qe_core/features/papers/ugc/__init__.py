"""Features of user-generated content: case and punctuation, jargon, emoticons and misspellings."""

from collections.abc import Callable, Iterator

import numpy as np

from qe_core.base.schema import SIDES
from qe_core.data.segments import Segments
from qe_core.features.group import FeatureGroup, prefix_names
from qe_core.features.papers.ugc import case, jargon, linguistic, punctuation
from qe_core.resources import Resources
from qe_core.text.character_counts import compute_count_ratio
from qe_core.text.tokens import Tokens


def make_feature_groups() -> list[FeatureGroup]:
    return [
        _make_group("case", case.compute_features, case.SIDE_FEATURES, case.RATIO_FEATURES),
        _make_group(
            "punctuation", punctuation.compute_features, punctuation.SIDE_FEATURES, punctuation.RATIO_FEATURES
        ),
        _make_group("jargon", jargon.compute_features, jargon.FEATURES, jargon.FEATURES),
        *(
            make_group(side)
            for make_group in (linguistic.make_spelling_group, linguistic.make_verb_group)
            for side in SIDES
        ),
    ]


def _make_group(
    name: str,
    compute_side: Callable[[Tokens], dict[str, np.ndarray]],
    side_features: tuple[str, ...],
    ratios: tuple[str, ...],
) -> FeatureGroup:
    def compute(segments: Segments, resources: Resources) -> Iterator[np.ndarray]:
        source, target = compute_side(segments.source), compute_side(segments.target)
        yield from (side[key] for side in (source, target) for key in side_features)
        yield from (compute_count_ratio(source[key], target[key]) for key in ratios)

    names = [f"{side}_{key}" for side in SIDES for key in side_features] + [f"{key}_ratio" for key in ratios]
    return FeatureGroup(f"ugc.{name}", prefix_names("ugc.", names), compute)
