"""Builds the resources that a model needs, reusing any that were built from the same inputs before."""

import hashlib
import json
import shutil
import tempfile
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache, lru_cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any

import pyarrow as pa

from qe_core import arrays, resources, text
from qe_core.base.atomic import write_atomically
from qe_core.base.errors import QEError
from qe_core.base.languages import LanguagePair
from qe_core.base.serialization import compute_checksum
from qe_core.data.corpora import Corpus, compute_table_fingerprint
from qe_core.data.segments import Segments
from qe_core.model.model import Model
from qe_core.resources import LABELLED, ResourceSpec
from qe_core.resources.store import ResourceStore
from qe_core.text.markup import mask_markup
from qe_core.text.tokens import Tokens, tokenize
from qe_core.training import builders
from qe_core.training.builders import BuildInputs
from qe_core.training.builders.registry import RESOURCE_BUILDERS
from qe_core.training.builders.settings import resolve_settings, validate_resource_settings
from qe_core.training.progress import ProgressReporter

_KEY_LENGTH = 24
_MAX_UNUSED_SECONDS = 30 * 24 * 3600
_BUILD_PACKAGES = (arrays, builders, resources, text)  # a change to their code invalidates the cache


class ResourceManager:
    def __init__(
        self, model: Model, corpora: Mapping[str, Corpus], cache: Path, progress: ProgressReporter
    ) -> None:
        self._model, self._corpora, self._progress = model, corpora, progress
        self._cache = cache / "resources"
        validate_resource_settings(model)
        self._keys: dict[str, str] = {}
        # Tokens of a large corpus take gigabytes, so only the latest are kept.
        self._get_corpus_table = lru_cache(1)(self._read_corpus)
        self._get_corpus_tokens = lru_cache(1)(self._tokenize_corpus)

    def find_missing_input(self, spec: ResourceSpec, pair: LanguagePair) -> str | None:
        """Describe the missing input that prevents building `spec`, or return None."""
        languages, settings = spec.get_languages(pair), self._get_settings(spec, pair)
        if self._model.store.contains(spec, pair) or "file" in settings:
            return None
        if find_missing_input := RESOURCE_BUILDERS[spec.kind].find_missing_input:
            return find_missing_input(languages, **settings)
        corpus = self._corpora.get(spec.corpus or "", Corpus())
        if spec.corpus not in (None, LABELLED) and not corpus.has_text_for(languages):
            return f"the {spec.corpus} corpus for {'-'.join(languages)}"
        return next(
            filter(None, (self.find_missing_input(dependency, pair) for dependency in spec.dependencies)),
            None,
        )

    def build_resources(self, specs: Iterable[tuple[ResourceSpec, LanguagePair]]) -> None:
        """Build `specs` and their dependencies into the model, except those of the `LABELLED` corpus."""
        by_corpus = sorted(specs, key=lambda item: (item[0].corpus or "", item[0].get_languages(item[1])))
        for spec, pair in by_corpus:
            self.build_resources((dependency, pair) for dependency in spec.dependencies)
            if spec.corpus != LABELLED and not self._model.store.contains(spec, pair):
                shutil.copytree(
                    self._build_cached(spec, pair), self._model.store.directory / spec.get_path(pair)
                )

    def clean_up(self) -> None:
        """Release the corpora in memory, and evict cache entries unused for `_MAX_UNUSED_SECONDS`."""
        self._get_corpus_table.cache_clear()
        self._get_corpus_tokens.cache_clear()
        for directory in self._cache.glob("[0-9a-f]" * _KEY_LENGTH):
            with suppress(FileNotFoundError):  # a concurrent run has evicted it
                if time.time() - directory.stat().st_mtime > _MAX_UNUSED_SECONDS:
                    with tempfile.TemporaryDirectory(dir=self._cache) as trash:
                        directory.rename(Path(trash, "unused"))  # atomic, unlike the deletion

    def build_from_segments(
        self, spec: ResourceSpec, pair: LanguagePair, segments: Segments, store: ResourceStore
    ) -> None:
        """Build a resource of the `LABELLED` corpus from `segments` into `store`, without the cache."""

        def get_bitext() -> tuple[Tokens, Tokens]:
            in_order = spec.get_languages(pair) == tuple(pair)
            return (segments.source, segments.target) if in_order else (segments.target, segments.source)

        dependencies = self._model.get_resources(pair)
        inputs = BuildInputs(
            spec.get_languages(pair),
            lambda: segments.get_side(spec.scope),
            get_bitext,
            lambda: segments,
            dependencies,
        )
        if store.contains(spec, pair) and spec.scope == "any":
            raise QEError(f"{spec.name} has any_pair = true, so it can be trained on one pair only.")
        (store.directory / spec.get_path(pair)).mkdir(parents=True)
        RESOURCE_BUILDERS[spec.kind].build(
            inputs, store.directory / spec.get_path(pair), **self._get_settings(spec, pair)
        )

    def _build_cached(self, spec: ResourceSpec, pair: LanguagePair) -> Path:
        """Return the resource's directory in the cache, after building it if it is absent."""
        key = self._keys[spec.get_path(pair)] = self._compute_key(spec, pair)
        name, directory = spec.get_path(pair).removeprefix("resources/"), self._cache / key
        self._progress.update(f"{'Reusing' if directory.is_dir() else 'Building'} {name}")
        if not directory.is_dir():
            self._cache.mkdir(parents=True, exist_ok=True, mode=0o700)
            languages, dependencies = spec.get_languages(pair), self._model.get_resources(pair)
            get_tokens = partial(self._get_corpus_tokens, spec.corpus, languages)
            inputs = BuildInputs(
                languages, lambda: get_tokens()[0], get_tokens, _refuse_labelled_segments, dependencies
            )
            with write_atomically(directory, directory=True, overwrite=False) as temporary_directory:
                RESOURCE_BUILDERS[spec.kind].build(
                    inputs, temporary_directory, **self._get_settings(spec, pair)
                )
        directory.touch()
        return directory

    def _compute_key(self, spec: ResourceSpec, pair: LanguagePair) -> str:
        languages, settings = spec.get_languages(pair), self._get_settings(spec, pair)
        inputs: list[object] = [spec.kind, languages, settings, hash_sources(*_BUILD_PACKAGES)]
        inputs += [self._keys.get(dependency.get_path(pair)) for dependency in spec.dependencies]
        if get_fingerprint := RESOURCE_BUILDERS[spec.kind].get_fingerprint:
            inputs.append(get_fingerprint(languages, **settings))
        if "file" in settings:
            if not Path(settings["file"]).is_file():
                raise QEError(f"The recipe names {settings['file']}, which is not a file. Correct its path.")
            inputs.append(compute_checksum(Path(settings["file"])))
        elif spec.corpus:
            inputs.append(compute_table_fingerprint(self._get_corpus_table(spec.corpus, languages)))
        return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()[:_KEY_LENGTH]

    def _get_settings(self, spec: ResourceSpec, pair: LanguagePair) -> dict[str, Any]:
        return resolve_settings(self._model.recipe.resources.get(spec.name, {}), spec, pair)

    def _read_corpus(self, corpus: str, languages: tuple[str, ...]) -> pa.Table:
        if len(languages) == 2:
            return self._corpora[corpus].get_bitext(LanguagePair(*languages))
        return pa.table({"text": self._corpora[corpus].get_lines(languages[0])})

    def _tokenize_corpus(self, corpus: str, languages: tuple[str, ...]) -> Any:
        columns = [column.combine_chunks() for column in self._get_corpus_table(corpus, languages).columns]
        sides = mask_markup(columns[0], columns[-1])[: len(columns)]
        return tuple(tokenize(side.text) for side in sides)


@cache
def hash_sources(*packages: ModuleType) -> list[str]:
    """Return the sorted checksums of the source files of `packages`, whatever their paths are."""
    checksums: list[str] = []
    for package in packages:
        if not (paths := list(Path(package.__path__[0]).rglob("*.py"))):
            raise QEError(
                f"{package.__name__} has no .py files to key the resource cache on. Reinstall forum-qe."
            )
        checksums += map(compute_checksum, paths)
    return sorted(checksums)


def _refuse_labelled_segments() -> Segments:
    raise TypeError("Only a resource of the labelled corpus is given the labelled rows.")
