"""How many of each side's n-grams are rare or common in a corpus."""

from collections.abc import Iterator, Sequence

import numpy as np

from qe_core.arrays import ragged
from qe_core.base.schema import SIDES, SideName
from qe_core.data.segments import Segments
from qe_core.features.group import FeatureGroup
from qe_core.resources import PARALLEL, Resources, ResourceSpec

# The quartiles that are reported for each order; 1 is the rarest.
_QUARTILES = {1: (1, 2, 3, 4), 2: (1, 4), 3: (1, 4), 4: (1, 4), 5: (1, 4)}


def make_feature_groups(*, corpora: Sequence[str] = (PARALLEL, "memory", "forum")) -> list[FeatureGroup]:
    return [_make_group(f"ngrams_{corpus}", corpus, side) for corpus in corpora for side in SIDES]


def _make_group(name: str, corpus: str, side: SideName) -> FeatureGroup:
    spec = ResourceSpec(name, "ngram_counts", side, corpus, {"order": max(_QUARTILES)})

    def compute(segments: Segments, resources: Resources) -> Iterator[np.ndarray]:
        for order, reported in _QUARTILES.items():
            quartiles, offsets = resources[spec].get_quartiles(segments.get_side(side), order)
            if order == 1:
                yield ragged.segment_count(quartiles > 0, offsets)
            yield from (ragged.segment_mean(quartiles == quartile, offsets) for quartile in reported)

    names = [
        f"{order}grams_in_quartile_{quartile}"
        for order, reported in _QUARTILES.items()
        for quartile in reported
    ]
    features = tuple(f"{name}.{side}_{feature}" for feature in ("seen_words", *names))
    return FeatureGroup(f"{name}.{side}", features, compute, (spec,))
