"""Language data that features read: built once by `qe_core.training.builders`, and shared between heads."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from qe_core.base.languages import LanguagePair
from qe_core.base.schema import SideName

# Corpora have names. Any name but these two is given by the user with --corpus.
PARALLEL = "parallel"
LABELLED = "labelled"  # the training rows; features that depend on it are computed out of fold


@dataclass(frozen=True)
class ResourceSpec:
    """Declares a resource that a feature group requires.

    Attributes:
        name: Its directory in a model, and the recipe's table `[resources.<name>]`.
        kind: Its key in `RESOURCE_LOADERS` and `RESOURCE_BUILDERS`.
        scope: What it belongs to: the `source` or `target` language, the `pair` in this direction,
            `both` directions of the pair, or `any` pair.
        corpus: The corpus that it is built from, or None if its settings suffice.
        settings: Keyword arguments of its builder, which the recipe overrides.
        dependencies: Resources that its builder reads.
    """

    name: str
    kind: str
    scope: Literal["source", "target", "pair", "both", "any"]
    corpus: str | None = PARALLEL
    settings: Mapping[str, Any] = field(default_factory=dict, hash=False, compare=False)
    dependencies: tuple[ResourceSpec, ...] = ()

    def get_languages(self, pair: LanguagePair) -> tuple[str, ...]:
        return {
            "source": (pair.source,),
            "target": (pair.target,),
            "pair": tuple(pair),
            "both": tuple(sorted(pair)),
            "any": (),
        }[self.scope]

    def get_path(self, pair: LanguagePair) -> str:
        """Return its directory, relative to the model's."""
        return f"resources/{'-'.join(self.get_languages(pair)) or 'any'}/{self.name}"


class Resources(Protocol):
    """The loaded resources of one pair."""

    @property
    def pair(self) -> LanguagePair: ...

    def __getitem__(self, spec: ResourceSpec) -> Any: ...


def make_vocabulary_spec(side: SideName) -> ResourceSpec:
    return ResourceSpec("vocabulary", "vocabulary", side)


def make_language_model_spec(side: SideName) -> ResourceSpec:
    return ResourceSpec("lm3", "language_model", side, settings={"order": 3})


def make_ngram_counts_spec(side: SideName) -> ResourceSpec:
    return ResourceSpec("ngram_counts", "ngram_counts", side)


WORD_LEXICON = ResourceSpec("word_lexicon", "lexicon", "both")
STEM_LEXICON = ResourceSpec("stem_lexicon", "lexicon", "both", settings={"stems": True})
