"""Lazy loading of a model's resources."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from qe_core.base.languages import LanguagePair
from qe_core.base.registry import Registry
from qe_core.resources import ResourceSpec


class ResourceLoader(Protocol):
    """A module that reads one kind of resource. It imports nothing of training."""

    def load(self, directory: Path, /) -> object:
        """Return the resource that its builder wrote to `directory`."""


RESOURCE_LOADERS: Registry[ResourceLoader] = Registry(
    "resource",
    {
        "labelled_lexicon": "qe_core.resources.lexical.lexicon",
        "lexicon": "qe_core.resources.lexical.lexicon",
        "spelling": "qe_core.resources.lexical.spelling",
        "tagger": "qe_core.resources.lexical.tagger",
        "topics": "qe_core.resources.lexical.topics",
        "triggers": "qe_core.resources.lexical.triggers",
        "vocabulary": "qe_core.resources.lexical.vocabulary",
        "language_model": "qe_core.resources.ngram.language_model",
        "lm_orders": "qe_core.resources.ngram.multi_order_lm",
        "ngram_counts": "qe_core.resources.ngram.ngram_counts",
        "cross_encoder": "qe_core.resources.neural.cross_encoder",
        "encoder": "qe_core.resources.neural.encoder",
        "piece_model": "qe_core.resources.neural.subword_model",
        "damage_predictor": "qe_core.resources.supervised.damage_predictor",
        "meaning_weights": "qe_core.resources.supervised.embedding_probe",
        "term_weights": "qe_core.resources.supervised.term_weights",
        "word_model": "qe_core.resources.supervised.word_model",
    },
)
if TYPE_CHECKING:
    from qe_core.resources.lexical import lexicon, spelling, tagger, topics, triggers, vocabulary
    from qe_core.resources.neural import cross_encoder, encoder, subword_model
    from qe_core.resources.ngram import language_model, multi_order_lm, ngram_counts
    from qe_core.resources.supervised import damage_predictor, embedding_probe, term_weights, word_model

    _TYPE_CHECKED: list[ResourceLoader] = [
        lexicon, spelling, tagger, topics, triggers, vocabulary, encoder, subword_model, cross_encoder,
        language_model, multi_order_lm, ngram_counts, embedding_probe, term_weights, word_model,
        damage_predictor,
    ]  # fmt: skip


class ResourceStore:
    """A model's resources. Each is loaded when first used, and once however many pairs share it."""

    def __init__(
        self, directory: Path, fallback: ResourceStore | None = None, *, base: ResourceStore | None = None
    ) -> None:
        self.directory = directory
        self._fallback = fallback  # searched for resources that `directory` does not contain
        self._base = base  # the resources of another model, which count as this one's
        self._loaded: dict[str, Any] = {}

    def contains(self, spec: ResourceSpec, pair: LanguagePair) -> bool:
        if self._base and self._base.contains(spec, pair):
            return True
        return spec.get_path(pair) in self._loaded or (self.directory / spec.get_path(pair)).is_dir()

    def get(self, spec: ResourceSpec, pair: LanguagePair) -> Any:
        path = spec.get_path(pair)
        if path not in self._loaded:
            if self._base and not (self.directory / path).is_dir():
                return self._base.get(spec, pair)
            if self._fallback and not self.contains(spec, pair):
                return self._fallback.get(spec, pair)
            self._loaded[path] = RESOURCE_LOADERS.get(spec.kind).load(self.directory / path)
        return self._loaded[path]


@dataclass(frozen=True)
class PairResources:
    store: ResourceStore
    pair: LanguagePair

    def __getitem__(self, spec: ResourceSpec) -> Any:
        return self.store.get(spec, self.pair)
