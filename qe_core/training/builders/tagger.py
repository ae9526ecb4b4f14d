"""Records the name and version of an installed spaCy pipeline in a model."""

import json
from pathlib import Path

from qe_core.base.errors import QEError
from qe_core.base.languages import get_base_language
from qe_core.resources.lexical.tagger import PIPELINE_FILE, Tagger, find_pipeline
from qe_core.training.builders import BuildInputs


def build_tagger(inputs: BuildInputs, directory: Path, *, pipeline: str) -> None:
    language, version = get_base_language(inputs.languages[0]), find_pipeline(pipeline).version
    if (pipeline_language := Tagger(pipeline, version).language) != language:
        raise QEError(
            f"The spaCy pipeline {pipeline} is for {pipeline_language}, not {language}. "
            f"Name one for each language: resources.tagger.{pipeline_language}.pipeline={pipeline}"
        )
    (directory / PIPELINE_FILE).write_text(json.dumps({"pipeline": pipeline, "version": version}))


def find_missing_pipeline(languages: tuple[str, ...], *, pipeline: str | None = None) -> str | None:
    return None if pipeline else f"a spaCy pipeline: set resources.tagger.{languages[0]}.pipeline"


def get_pipeline_version(languages: tuple[str, ...], *, pipeline: str) -> str:
    return find_pipeline(pipeline).version
