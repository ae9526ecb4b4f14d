"""A model: a recipe, its resources and its heads."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from qe_core.base.labels import LabelSpec
from qe_core.base.languages import UNKNOWN_LANGUAGE, LanguagePair
from qe_core.config.recipe import Recipe
from qe_core.data.posts import Posts
from qe_core.data.segments import Segments, make_row_segments, make_sentence_segments
from qe_core.estimators import Estimator, FeatureExtractor
from qe_core.estimators.cross_encoder import CrossEncoderEstimator
from qe_core.estimators.damage import DamageEstimator
from qe_core.estimators.heads import DamageHead, LabelHead, RiskHead
from qe_core.estimators.label import LabelEstimator
from qe_core.estimators.word_spans import WordSpanEstimator
from qe_core.features import FeatureGroup, compute_feature_matrix, load_feature_groups, select_feature_groups
from qe_core.resources import STEM_LEXICON, ResourceSpec, make_vocabulary_spec
from qe_core.resources.store import PairResources, ResourceStore


@dataclass
class Model:
    recipe: Recipe
    store: ResourceStore
    label_heads: list[LabelHead] = field(default_factory=list)  # those of the primary label first
    damage_heads: list[DamageHead] = field(default_factory=list)
    training_metadata: dict[str, Any] = field(default_factory=dict)  # sizes and fingerprints of the data
    signature: str = ""
    risk_heads: list[RiskHead] = field(default_factory=list)

    @cached_property
    def feature_groups(self) -> list[FeatureGroup]:
        groups = load_feature_groups(self.recipe.features) + load_feature_groups(self.recipe.damage_features)
        return list({group.name: group for group in groups}.values())

    @property
    def base_resources(self) -> tuple[ResourceSpec, ...]:
        """The resources that checks and the aligner use if present, whatever the model's features are."""
        aligner = (STEM_LEXICON,) if self.recipe.unit == "sentence" else ()
        return (make_vocabulary_spec("source"), make_vocabulary_spec("target"), *aligner)

    @property
    def heads(self) -> list[LabelHead | DamageHead | RiskHead]:
        return [*self.label_heads, *self.damage_heads, *self.risk_heads]

    @property
    def pairs(self) -> list[LanguagePair | None]:
        return list(dict.fromkeys(head.pair for head in self.heads))

    @property
    def labels(self) -> list[LabelSpec]:
        return list({head.label.name: head.label for head in self.label_heads}.values())

    @property
    def output_fields(self) -> dict[str, pa.DataType]:
        """The result columns that the estimators of any pair add."""
        any_pair = LanguagePair(UNKNOWN_LANGUAGE, UNKNOWN_LANGUAGE)
        estimators = (
            estimator for pair in self.pairs for estimator in self.make_estimators(pair, pair or any_pair)
        )
        return dict(field for estimator in estimators for field in estimator.output_fields.items())

    def get_feature_names(self, pairs: Iterable[LanguagePair | None]) -> list[str]:
        """Return the features that the heads of `pairs` read, in the order of `feature_groups`."""
        required_pairs = set(pairs)
        predictors = [head.predictor for head in self.heads if head.pair in required_pairs]
        predictors += [
            head.adapter.predictor for head in self.risk_heads if head.adapter and head.pair in required_pairs
        ]
        predictors += [
            head.cascade.predictor
            for head in self.label_heads
            if head.cascade and head.pair in required_pairs
        ]
        used = {name for predictor in predictors for name in predictor.features}
        return [name for group in self.feature_groups for name in group.features if name in used]

    def get_feature_groups(self, pairs: Iterable[LanguagePair | None]) -> list[FeatureGroup]:
        return select_feature_groups(self.feature_groups, self.get_feature_names(pairs))

    def get_resources(self, pair: LanguagePair) -> PairResources:
        return PairResources(self.store, pair)

    def segment_posts(self, posts: Posts, pair: LanguagePair) -> Segments:
        if self.recipe.unit == "row":
            return make_row_segments(posts)
        if not self.store.contains(STEM_LEXICON, pair):
            return make_sentence_segments(posts)
        table = self.store.get(STEM_LEXICON, pair)[pair.source]
        ids = table.source.get_ids(posts.source.tokens)
        return make_sentence_segments(
            posts, [hashes[ids] for hashes in table.likely_translations], table.length_ratio
        )

    def extract_features(self, segments: Segments, pair: LanguagePair, names: Sequence[str]) -> np.ndarray:
        """Return the features `names`, with shape (segments, names)."""
        return compute_feature_matrix(self.feature_groups, names, segments, self.get_resources(pair))

    def make_feature_extractor(self, pair: LanguagePair) -> FeatureExtractor:
        return lambda segments, names: self.extract_features(segments, pair, names)

    def make_estimators(self, head_pair: LanguagePair | None, pair: LanguagePair) -> list[Estimator]:
        """Return the estimators of the heads for `head_pair`, in run order, on the resources of `pair`."""
        resources, extract_features = self.get_resources(pair), self.make_feature_extractor(pair)
        estimators: list[Estimator] = [
            DamageEstimator(head, extract_features, resources)
            for head in self.damage_heads
            if head.pair == head_pair
        ]
        estimators += [
            CrossEncoderEstimator(head, extract_features, resources)
            for head in self.risk_heads
            if head.pair == head_pair
        ]
        heads = [head for head in self.label_heads if head.pair == head_pair]
        heads.sort(key=lambda head: head.system is not None)
        for index, label in enumerate(dict.fromkeys(head.label for head in heads)):
            label_heads = [head for head in heads if head.label == label]
            estimators.append(LabelEstimator(label_heads, extract_features, is_primary=index == 0))
        # The cross-encoder locates its own findings.
        return estimators if self.risk_heads else [*estimators, WordSpanEstimator(resources)]
