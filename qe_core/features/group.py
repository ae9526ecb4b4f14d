"""The unit of feature computation."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

from qe_core.data.segments import Segments
from qe_core.resources import Resources, ResourceSpec


@dataclass(frozen=True)
class FeatureGroup:
    """Features that are computed together. A model runs only the groups whose features it kept."""

    name: str  # identifies the group
    features: tuple[str, ...] = field(compare=False)  # unique over all groups
    # Returns one array for each feature, in order, with one finite value for each segment.
    compute: Callable[[Segments, Resources], Iterable[np.ndarray]] = field(compare=False)
    required_resources: tuple[ResourceSpec, ...] = ()
    columns: tuple[str, ...] = ()  # input columns that it reads besides source and target
    entry_count: int = 1  # how many entries it reads from each of `columns` that is a list


def prefix_names(prefix: str, names: Iterable[str]) -> tuple[str, ...]:
    return tuple(prefix + name for name in names)
