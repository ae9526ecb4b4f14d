"""A ridge regression of the primary label on the encoder's embeddings of the source and the target."""

from pathlib import Path

import numpy as np

from qe_core.base.serialization import load_arrays


def load(directory: Path) -> np.ndarray:
    """Return one weight for each dimension of the two embeddings, and then the intercept."""
    return load_arrays(directory / "weights.npz")["weights"]
