"""How well the words of each side are explained by those of the other, under IBM model 1."""

from collections.abc import Iterator

import numpy as np

from qe_core.arrays import ragged
from qe_core.data.segments import Segments
from qe_core.features.group import FeatureGroup, prefix_names
from qe_core.resources import PARALLEL, WORD_LEXICON, Resources, ResourceSpec

_MIN_PROBABILITY = 1e-5  # of a word with no translation on the other side


def make_feature_groups(*, corpus: str = "memory") -> list[FeatureGroup]:
    spec = (
        WORD_LEXICON if corpus == PARALLEL else ResourceSpec(f"{corpus}_lexicon", "lexicon", "both", corpus)
    )

    def compute(segments: Segments, resources: Resources) -> Iterator[np.ndarray]:
        sides = segments.source, segments.target
        for language, conditioning, generated in zip(resources.pair, sides, sides[::-1], strict=True):
            links = resources[spec][language].compute_links(conditioning, generated)
            probabilities = ragged.safe_divide(
                links.total_probability, conditioning.lengths[generated.group_indices]
            )
            yield generated.mean(np.log10(np.maximum(probabilities, _MIN_PROBABILITY)))
            yield generated.mean(links.max_probability)

    names = (f"{side}_{name}" for side in ("target", "source") for name in ("log_probability", "best_link"))
    return [FeatureGroup("word_alignment", prefix_names("word_alignment.", names), compute, (spec,))]
