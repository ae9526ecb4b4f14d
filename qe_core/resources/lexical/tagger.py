"""Parts of speech, by a spaCy pipeline that the user has installed and named.

A model keeps the pipeline's name and version. The name is looked for among the installed pipelines and is
never imported, so a model cannot cause arbitrary code to run.
"""

import json
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

import numpy as np

from qe_core.base.errors import QEError, require_extra
from qe_core.base.memoization import cached_on
from qe_core.base.schema import SideName
from qe_core.resources import ResourceSpec
from qe_core.text.characters import FILLER
from qe_core.text.tokens import Tokens

PIPELINE_FILE = "pipeline.json"
_EXCLUDED_COMPONENTS = ("parser", "senter", "ner", "lemmatizer")
_VERBS = ("VERB", "AUX")


class TagStatistics(NamedTuple):
    """One entry for each group."""

    distinct_tag_counts: np.ndarray
    starts_with_verb: np.ndarray


def make_tagger_spec(side: SideName) -> ResourceSpec:
    return ResourceSpec("tagger", "tagger", side, corpus=None)


def load(directory: Path) -> Tagger:
    stored = json.loads((directory / PIPELINE_FILE).read_text())
    return Tagger(stored["pipeline"], stored["version"])


class Tagger:
    def __init__(self, pipeline: str, version: str) -> None:
        package = find_pipeline(pipeline)
        if package.version != version:
            raise QEError(
                f"The model was trained with {pipeline} {version}, and {package.version} is installed. "
                f"Install {version}, or train the model again."
            )
        require_extra("tagger", "spacy")
        import spacy

        data = Path(str(package.locate_file(pipeline)), f"{pipeline}-{version}")
        self._nlp = spacy.load(data, exclude=_EXCLUDED_COMPONENTS)
        self.language = self._nlp.lang

    @cached_on("tokens")
    def compute_tag_statistics(self, tokens: Tokens) -> TagStatistics:
        tags = TagStatistics(np.zeros(len(tokens)), np.zeros(len(tokens), bool))
        texts = (" ".join(text.replace(FILLER, "").split()) for text in tokens.get_group_texts())
        # Outside a memory zone, spaCy's vocabulary grows without limit.
        with self._nlp.memory_zone():
            for group, words in enumerate(self._nlp.pipe(texts, batch_size=64)):
                tags.distinct_tag_counts[group] = len({word.tag or word.pos for word in words})
                tags.starts_with_verb[group] = (
                    next((word.pos_ for word in words if word.is_alpha), "") in _VERBS
                )
        return tags


def find_pipeline(pipeline: str) -> metadata.Distribution:
    installed = {
        entry.name: entry.dist for entry in metadata.entry_points(group="spacy_models") if entry.dist
    }
    if pipeline not in installed:
        raise QEError(
            f"No spaCy pipeline called {pipeline!r} is installed. "
            f"Found: {', '.join(sorted(installed)) or 'none'}. Install it as a package (docs/forum.md)."
        )
    return installed[pipeline]
