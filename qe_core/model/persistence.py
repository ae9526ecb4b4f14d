"""The stored model: a directory of checksummed data files, and a manifest."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Any

from qe_core.base.atomic import write_atomically
from qe_core.base.errors import QEError
from qe_core.base.languages import UNKNOWN_LANGUAGE, LanguagePair
from qe_core.base.serialization import compute_checksum, get_builtin_path
from qe_core.config.recipe import Recipe, map_file_settings
from qe_core.model.head_serialization import load_damage_head, load_label_head, load_risk_head, save_head
from qe_core.model.metricx import MetricXModel
from qe_core.model.model import Model
from qe_core.resources.neural.metricx import is_metricx
from qe_core.resources.store import ResourceStore

# Version 2 added `risk_heads`, `data.base_model` and `recipe.cross_encoder`.
FORMAT, VERSION = "forum-qe model", 2
MANIFEST = "manifest.json"
_CORRUPTION_HINT = "Copy the model again, or train it again."
_FILE_MANAGER_FILE = re.compile(r"(^|/)(\.DS_Store|\._[^/]*|\.directory|Thumbs\.db|desktop\.ini)$")


def open_model(name: str | Path) -> Model:
    """Open the built-in model or the model directory `name`, after verifying every file's checksum."""
    builtin = {path.parent.name: path.parent for path in get_builtin_path().glob(f"*/{MANIFEST}")}
    directory = builtin.get(name, Path(name)) if isinstance(name, str) else name
    if not (directory / MANIFEST).is_file():
        if is_metricx(name):
            return MetricXModel(name)
        raise QEError(
            f"There is no model at {directory}: it has no {MANIFEST}. "
            f"Give a directory that `qe train` wrote, or a built-in model: {', '.join(sorted(builtin))}."
        )
    manifest = _read_manifest(directory)
    for file, expected in manifest["checksums"].items():
        if not (directory / file).is_file():
            raise QEError(f"The model at {directory} is missing its file {file}. {_CORRUPTION_HINT}")
        if compute_checksum(directory / file) != expected:
            raise QEError(f"The model at {directory} is corrupt: {file} was altered. {_CORRUPTION_HINT}")
    for file in sorted(_list_files(directory) - set(manifest["checksums"])):
        if file.startswith("resources/"):
            raise QEError(f"The model at {directory} contains {file}, which is not part of it. Remove it.")
    base_model = manifest["data"].get("base_model")
    model = Model(
        Recipe(**manifest["recipe"]),
        ResourceStore(directory, base=base_model and open_model(base_model["name"]).store),
        [load_label_head(entry, directory) for entry in manifest["label_heads"]],
        [load_damage_head(entry, directory) for entry in manifest["damage_heads"]],
        manifest["data"],
        manifest["signature"],
        [load_risk_head(entry, directory) for entry in manifest.get("risk_heads", ())],
    )
    # A resource for any pair may need an extra or a download, so it is loaded now to fail early.
    for group in model.get_feature_groups(model.pairs):
        for spec in group.required_resources:
            if spec.scope == "any":
                model.store.get(spec, LanguagePair(UNKNOWN_LANGUAGE, UNKNOWN_LANGUAGE))
    return model


def save_model(model: Model) -> None:
    """Write the heads and the manifest to the directory that holds the model's resources."""
    directory = model.store.directory
    (directory / "heads").mkdir(exist_ok=True)
    entries = (save_head(head, directory, f"heads/{index}") for index, head in enumerate(model.heads))
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "recipe": map_file_settings(asdict(model.recipe), lambda file: Path(file).name),  # no local paths
        "data": model.training_metadata,
        "label_heads": list(islice(entries, len(model.label_heads))),
        "damage_heads": list(islice(entries, len(model.damage_heads))),
        "risk_heads": list(entries),
        "checksums": {file: compute_checksum(directory / file) for file in sorted(_list_files(directory))},
    }
    manifest = json.loads(json.dumps(manifest))
    manifest["signature"] = _compute_signature(manifest)
    (directory / MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n")


@contextmanager
def stage_model_directory(output: Path) -> Iterator[Path]:
    """Yield an empty directory that atomically replaces `output` on success. Only a model is replaced."""
    output = output.resolve()
    _validate_replaceable(output)
    with ExitStack() as stack:
        try:
            output.parent.mkdir(parents=True, exist_ok=True)
            staging = stack.enter_context(write_atomically(output, directory=True))
        except OSError as error:
            raise QEError(f"Cannot write in {output.parent}: {error.strerror}. Change --output.") from error
        yield staging
        _validate_replaceable(output)


def _validate_replaceable(output: Path) -> None:
    if output.is_file():
        raise QEError(f"{output} is a file, and a model is a directory. Choose another --output.")
    model_files = {MANIFEST, *_read_manifest(output)["checksums"]} if (output / MANIFEST).is_file() else set()
    files = {path.relative_to(output).as_posix() for path in output.rglob("*") if not path.is_dir()}
    if others := {file for file in files - model_files if not _FILE_MANAGER_FILE.search(file)}:
        raise QEError(
            f"{output} contains {min(others)}, which is not part of a model. Choose an empty directory."
        )


def _list_files(directory: Path) -> set[str]:
    paths = (path.relative_to(directory).as_posix() for path in directory.rglob("[!.]*") if path.is_file())
    return {path for path in paths if not _FILE_MANAGER_FILE.search(path)}


def _read_manifest(directory: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((directory / MANIFEST).read_bytes())
    except ValueError as error:
        raise QEError(
            f"The model at {directory} is corrupt: {MANIFEST} is not JSON. {_CORRUPTION_HINT}"
        ) from error
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise QEError(f"{directory / MANIFEST} does not describe a forum-qe model. Give another directory.")
    if manifest.get("version") not in range(1, VERSION + 1):
        raise QEError(
            f"The model at {directory} has format version {manifest.get('version')}, and this forum-qe reads "
            f"versions up to {VERSION}. Upgrade forum-qe."
        )
    if manifest.get("signature") != _compute_signature(manifest):
        raise QEError(f"The model at {directory} is corrupt: {MANIFEST} was altered. {_CORRUPTION_HINT}")
    return manifest


def _compute_signature(manifest: dict[str, Any]) -> str:
    content = json.dumps(
        {key: value for key, value in manifest.items() if key != "signature"}, sort_keys=True
    )
    return f"{manifest.get('recipe', {}).get('name')}:{hashlib.sha256(content.encode()).hexdigest()[:12]}"
