"""Picklable model settings, and a cache that loads each scorer once per process."""

import atexit
import shutil
import tempfile
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from pyarrow import fs

import qe_core
from qe_core.base.errors import QEError
from qe_core.config.judge import JudgeSettings, make_judge_settings
from qe_pipelines.storage.locations import Location

if TYPE_CHECKING:
    from qe_core.scoring.scorer import Scorer

DEFAULT_MODEL = "starter"
_MAX_CACHED_SCORERS = 4  # a cluster's workers outlive many models
_scorers: dict[ModelSettings, Scorer] = {}
_cache_lock = threading.Lock()


@dataclass(frozen=True)
class ModelSettings:
    """The arguments of `qe_core.load`. Paths may also be object storage URIs."""

    models: tuple[str, ...]
    pair: str | None = None
    policy: str | None = None
    glossary: str | None = None
    segments: bool = False
    back_translate: str | None = None
    judge: JudgeSettings | None = None
    signatures: tuple[str, str] | None = None  # of the model and the policy; set by `pin_signatures`

    @classmethod
    def from_options(
        cls,
        model: str | Path | Sequence[str | Path],
        *,
        pair: str | None = None,
        policy: str | Path | None = None,
        glossary: str | Path | None = None,
        segments: bool = False,
        back_translate: str | None = None,
        judge: str | JudgeSettings | None = None,
        judge_model: str | None = None,
        judge_below: float | None = None,
    ) -> ModelSettings:
        """Make relative paths absolute, because a worker has its own working directory."""
        models = tuple(map(_resolve_path, [model] if isinstance(model, str | Path) else model))
        policy, glossary = (_resolve_path(file) if file else None for file in (policy, glossary))
        judge = make_judge_settings(judge, model=judge_model, below=judge_below)
        return cls(models, pair, policy, glossary, segments, back_translate, judge)

    @property
    def cache_key(self) -> tuple:
        """Everything that determines a row's result, independent of file paths."""
        return (
            self.signatures,
            self.pair,
            self.segments,
            self.back_translate,
            self.judge and self.judge.cache_key,
        )

    def load_scorer(self) -> Scorer:
        return qe_core.load(
            [_download(model) for model in self.models],
            pair=self.pair,
            policy=self.policy and _download(self.policy),
            glossary=self.glossary and _download(self.glossary),
            segments=self.segments,
            back_translate=self.back_translate,
            judge=self.judge,
        )

    def pin_signatures(self) -> ModelSettings:
        """Load the scorer, and return settings with which every worker must load an identical one."""
        scorer = self.load_scorer()
        pinned = replace(self, signatures=(scorer.signature, scorer.policy.signature))
        _cache_scorer(pinned, scorer)
        return pinned

    def get_scorer(self) -> Scorer:
        """Return this process's cached scorer, loading it on first use."""
        with _cache_lock:
            if self not in _scorers:
                scorer = self.load_scorer()
                if self.signatures not in (None, (scorer.signature, scorer.policy.signature)):
                    raise QEError(
                        "A worker loaded another model or policy than the run started with. "
                        "Give every machine the same files, and do not modify them during a run."
                    )
                _cache_scorer(self, scorer)
            return _scorers[self]


def _cache_scorer(settings: ModelSettings, scorer: Scorer) -> None:
    _scorers[settings] = scorer
    if len(_scorers) > _MAX_CACHED_SCORERS:
        del _scorers[next(iter(_scorers))]


def _resolve_path(name: str | Path) -> str:
    """Return an absolute path or URI, or the unchanged name of a built-in model."""
    from qe_core.model.persistence import MANIFEST, get_builtin_path

    is_builtin = name in [path.parent.name for path in get_builtin_path().glob(f"*/{MANIFEST}")]
    is_path = "://" in str(name) or (not is_builtin and Path(name).exists())
    return Location.from_uri(name).uri if is_path else str(name)


def _download(uri: str) -> str:
    """Return a local path for `uri`, copying it from object storage if necessary."""
    if "://" not in uri:
        return uri
    location = Location.from_uri(uri)
    if not location.exists():
        raise QEError(f"There is no file or directory {location}. Check the path.")
    temporary_directory = Path(tempfile.mkdtemp(prefix="forum-qe-"))
    atexit.register(shutil.rmtree, temporary_directory, ignore_errors=True)
    local_path, names = temporary_directory / (location.name or "model"), [""]
    if location.is_directory():
        names = [name for name, info in location.list_entries(recursive=True).items() if info.is_file]
    for name in names:
        (local_path / name).parent.mkdir(parents=True, exist_ok=True)
        remote_path = f"{location.path}/{name}".rstrip("/")
        fs.copy_files(remote_path, str(local_path / name), source_filesystem=location.filesystem)
    return str(local_path)
