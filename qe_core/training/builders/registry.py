"""The builder of each kind of resource."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from qe_core.training.builders import (
    BuildInputs,
    counts,
    language_models,
    lexicon,
    ridge_models,
    spelling,
    tagger,
)
from qe_core.training.builders.encoder import build_encoder
from qe_core.training.builders.subword_model import build_subword_model
from qe_core.training.builders.topics import build_topics
from qe_core.training.builders.triggers import build_triggers
from qe_core.training.builders.word_model import build_word_model


class BuildFunction(Protocol):
    def __call__(self, inputs: BuildInputs, directory: Path, /, *args: Any, **settings: Any) -> None:
        """Write a resource to the empty `directory`. Keyword-only parameters are its recipe keys."""


class ResourceBuilder(NamedTuple):
    """The optional functions are for a resource taken from installed software.

    Both take `(languages, **settings)`. They return what is not installed, and the installed version.
    """

    build: BuildFunction
    find_missing_input: Callable[..., str | None] | None = None
    get_fingerprint: Callable[..., object] | None = None


RESOURCE_BUILDERS = {
    "encoder": ResourceBuilder(build_encoder),
    "labelled_lexicon": ResourceBuilder(lexicon.build_labelled_lexicon),
    "language_model": ResourceBuilder(language_models.build_language_model),
    "lexicon": ResourceBuilder(lexicon.build_lexicon),
    "lm_orders": ResourceBuilder(language_models.build_multi_order_lm),
    "meaning_weights": ResourceBuilder(ridge_models.build_embedding_probe),
    "ngram_counts": ResourceBuilder(counts.build_ngram_counts),
    "piece_model": ResourceBuilder(build_subword_model),
    "spelling": ResourceBuilder(
        spelling.build_spelling, spelling.find_missing_dictionary, spelling.get_dictionary_fingerprint
    ),
    "tagger": ResourceBuilder(tagger.build_tagger, tagger.find_missing_pipeline, tagger.get_pipeline_version),
    "term_weights": ResourceBuilder(ridge_models.build_term_weights),
    "topics": ResourceBuilder(build_topics),
    "triggers": ResourceBuilder(build_triggers),
    "vocabulary": ResourceBuilder(counts.build_vocabulary),
    "word_model": ResourceBuilder(build_word_model),
}
