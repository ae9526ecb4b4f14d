"""Features that need a dictionary or a tagger: one group a side, as only one language may have them."""

from qe_core.base.schema import SideName
from qe_core.features.group import FeatureGroup
from qe_core.resources import ResourceSpec
from qe_core.resources.lexical.tagger import make_tagger_spec


def make_spelling_group(side: SideName) -> FeatureGroup:
    spec = ResourceSpec("spelling", "spelling", side, corpus=None)
    return FeatureGroup(
        f"ugc.{side}_spelling",
        (f"ugc.{side}_spelling_mistakes",),
        lambda segments, resources: [resources[spec].count_misspellings(segments.get_side(side))],
        (spec,),
    )


def make_verb_group(side: SideName) -> FeatureGroup:
    """Commands and questions start with a verb."""
    spec = make_tagger_spec(side)
    return FeatureGroup(
        f"ugc.{side}_verb",
        (f"ugc.{side}_starts_with_verb",),
        lambda segments, resources: [
            resources[spec].compute_tag_statistics(segments.get_side(side)).starts_with_verb
        ],
        (spec,),
    )
