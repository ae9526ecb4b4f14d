"""Records a Hugging Face encoder in a model, or converts a local one into it."""

import json
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from qe_core.base.errors import QEError, require_extra
from qe_core.base.serialization import compute_checksum
from qe_core.clients.hub import download_snapshot
from qe_core.resources.neural.encoder import DEFAULT_ENCODER_NAME, ORIGIN_FILE, REQUIRED_PACKAGES, conversion
from qe_core.training.builders import BuildInputs


def build_encoder(
    inputs: BuildInputs,
    directory: Path,
    *,
    name: str = DEFAULT_ENCODER_NAME,
    file: str | None = None,
    depth: Annotated[float, Meta(gt=0, le=1)] = 1.0,
) -> None:
    """`file`, a local checkpoint's weights, replaces `name`. `depth` is the fraction of layers to run."""
    require_extra("semantic", *REQUIRED_PACKAGES)
    weights, max_weight = conversion.WEIGHTS_FILE, conversion.PORTABLE_QUANTIZATION_RANGE
    if file is not None:
        conversion.convert_checkpoint(Path(file), directory, depth, max_weight)
    elif Path(name).exists():
        raise QEError(f"{name} is a path, not a name on Hugging Face. Use file = '{Path(name, weights)}'.")
    else:
        snapshot = download_snapshot(name, None, conversion.CHECKPOINT_FILES)
        origin = {"name": name, "revision": snapshot.name, "sha256": compute_checksum(snapshot / weights)}
        (directory / ORIGIN_FILE).write_text(json.dumps(origin | {"depth": depth, "steps": max_weight}))
