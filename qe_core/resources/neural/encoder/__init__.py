"""A multilingual sentence encoder, run in int8 by CTranslate2. It needs the extra `semantic`.

A model stores only the name and checksum of a Hugging Face encoder, which is downloaded once into the
user's cache. An encoder from a file is converted into the model itself.
"""

import json
from pathlib import Path
from typing import Any

from qe_core.base.atomic import write_atomically
from qe_core.base.errors import QEError, require_extra
from qe_core.base.serialization import compute_checksum, get_default_cache_directory
from qe_core.clients.hub import download_snapshot
from qe_core.resources import ResourceSpec
from qe_core.resources.neural.encoder import conversion
from qe_core.resources.neural.encoder.runtime import Encoder

ENCODER = ResourceSpec("encoder", "encoder", "any", corpus=None)
DEFAULT_ENCODER_NAME = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
REQUIRED_PACKAGES = ("ctranslate2", "huggingface_hub", "safetensors", "tokenizers")
ORIGIN_FILE = "origin.json"


def load(directory: Path) -> Encoder:
    require_extra("semantic", *REQUIRED_PACKAGES)
    if (directory / ORIGIN_FILE).exists():
        directory = _download_and_convert(json.loads((directory / ORIGIN_FILE).read_text()))
    return Encoder(directory)


def _download_and_convert(origin: dict[str, Any]) -> Path:
    """Return the cache directory of the converted encoder that the content of `ORIGIN_FILE` describes."""
    depth, max_weight = origin.get("depth", 1.0), origin.get("steps", conversion.FULL_QUANTIZATION_RANGE)
    suffix = f"-{depth:g}-{max_weight:d}" if max_weight < conversion.FULL_QUANTIZATION_RANGE else ""
    directory = get_default_cache_directory() / "encoders" / (Path(origin["sha256"]).name[:24] + suffix)
    if directory.is_dir():
        return directory
    snapshot = download_snapshot(origin["name"], origin["revision"], conversion.CHECKPOINT_FILES)
    if compute_checksum(weights := snapshot / conversion.WEIGHTS_FILE) != origin["sha256"]:
        raise QEError(f"{weights} is not what the model was trained with. Delete it and run again.")
    try:
        directory.parent.mkdir(parents=True, exist_ok=True)
        with write_atomically(directory, directory=True, overwrite=False) as temporary_directory:
            conversion.convert_checkpoint(weights, temporary_directory, depth, max_weight)
    except OSError as error:
        raise QEError(
            f"Cannot write the encoder to {directory.parent}: {error.strerror}. Change XDG_CACHE_HOME."
        ) from error
    return directory
