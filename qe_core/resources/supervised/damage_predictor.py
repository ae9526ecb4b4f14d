"""A copy of another model's damage classifier, whose outputs serve as features."""

import json
from pathlib import Path
from typing import NamedTuple

from qe_core.base.serialization import load_arrays, save_arrays
from qe_core.predictors.predictor import Predictor
from qe_core.resources import ResourceSpec

DAMAGE_PREDICTOR = ResourceSpec("damage_predictor", "damage_predictor", "pair", corpus=None)
_ARRAYS_FILE, _DESCRIPTION_FILE = "arrays.npz", "predictor.json"


class DamagePredictor(NamedTuple):
    predictor: Predictor
    kinds: list[str]  # of classes 1 and up

    def save(self, directory: Path) -> None:
        directory.mkdir(parents=True)
        save_arrays(directory / _ARRAYS_FILE, **self.predictor.arrays)
        description = {
            "learner": self.predictor.learner,
            "features": self.predictor.features,
            "kinds": self.kinds,
        }
        (directory / _DESCRIPTION_FILE).write_text(json.dumps(description))


def load(directory: Path) -> DamagePredictor:
    description = json.loads((directory / _DESCRIPTION_FILE).read_bytes())
    arrays = load_arrays(directory / _ARRAYS_FILE)
    return DamagePredictor(
        Predictor(description["learner"], tuple(description["features"]), arrays), description["kinds"]
    )
