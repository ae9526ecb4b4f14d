"""How likely each side is under language models of orders 1 to 5, for several corpora."""

from collections.abc import Iterator, Sequence

import numpy as np

from qe_core.arrays import ragged
from qe_core.base.schema import SIDES, SideName
from qe_core.data.segments import Segments
from qe_core.features.group import FeatureGroup
from qe_core.resources import LABELLED, PARALLEL, Resources, ResourceSpec
from qe_core.resources.ngram.multi_order_lm import MAX_ORDER

# Perplexities are in log10: a few huge values would otherwise flatten all the rest when scaled.
_FEATURES = ("log_probability", "log_perplexity", "log_word_perplexity")


def make_feature_groups(
    *, corpora: Sequence[str] = (PARALLEL, "memory", "forum"), mt_output: str = LABELLED
) -> list[FeatureGroup]:
    """Each of `corpora` gives both sides, both ways. `mt_output` is a corpus of machine translations."""
    groups = [
        _make_group(f"{kind}_{corpus}", corpus, side, {"backward": kind == "backward_lm"})
        for kind in ("lm", "backward_lm")
        for corpus in corpora
        for side in SIDES
    ]
    # Labelled rows are too few to prune.
    return [
        *groups,
        _make_group("mt_output_lm", mt_output, "target", {"prune": []} if mt_output == LABELLED else {}),
    ]


def _make_group(name: str, corpus: str, side: SideName, settings: dict) -> FeatureGroup:
    spec = ResourceSpec(name, "lm_orders", side, corpus, settings)

    def compute(segments: Segments, resources: Resources) -> Iterator[np.ndarray]:
        tokens = segments.get_side(side)
        for words, ending in zip(*resources[spec].compute_log_probabilities(tokens), strict=True):
            yield words + ending
            yield -(words + ending) / (tokens.lengths + 1)
            yield ragged.safe_divide(-words, tokens.lengths)

    names = (f"{name}.{side}_{feature}_{order}" for order in range(1, MAX_ORDER + 1) for feature in _FEATURES)
    return FeatureGroup(f"{name}.{side}", tuple(names), compute, (spec,))
