"""A cross-encoder: one transformer that reads a source and its translation as a single sequence."""

from pathlib import Path

from qe_core.resources import ResourceSpec
from qe_core.resources.neural.cross_encoder.runtime import CrossEncoder

CROSS_ENCODER = ResourceSpec("cross_encoder", "cross_encoder", "any", corpus=None)


def load(directory: Path) -> CrossEncoder:
    return CrossEncoder(directory)
