"""The fluency features of both sides, under language models of a forum's own text."""

from dataclasses import replace

from qe_core.base.schema import SIDES
from qe_core.features.general.fluency import make_fluency_group
from qe_core.features.group import FeatureGroup
from qe_core.resources import make_language_model_spec, make_vocabulary_spec


def make_feature_groups(*, corpus: str = "forum") -> list[FeatureGroup]:
    groups = []
    for side in SIDES:
        specs = (make_language_model_spec(side), make_vocabulary_spec(side))
        forum_specs = tuple(replace(spec, name=f"forum_{spec.name}", corpus=corpus) for spec in specs)
        groups.append(make_fluency_group("forum_fluency", side, forum_specs))
    return groups
