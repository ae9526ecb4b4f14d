"""Features that the user computed, read from input columns."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from qe_core.data.segments import Segments
from qe_core.features.group import FeatureGroup, prefix_names
from qe_core.resources import Resources


def make_feature_groups(*, names: Sequence[str] = ()) -> list[FeatureGroup]:
    def compute(segments: Segments, resources: Resources) -> Iterator[np.ndarray]:
        for name in names:
            yield segments.table[name].cast(pa.float64()).to_numpy()[segments.row_indices]

    return [FeatureGroup("columns", prefix_names("columns.", names), compute, columns=tuple(names))]
