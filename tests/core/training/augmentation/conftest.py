import numpy as np
import pyarrow as pa
import pytest

from qe_core.base.labels import LabelSpec
from qe_core.training.task import Dataset, TrainingTask
from tests.core.conftest import RecordingReporter

LEARNER = {"kind": "svr", "kernel": "linear", "scale_targets": False, "C": 0.01, "epsilon": 0.005}


@pytest.fixture
def make_task(tmp_path):
    """A text's features are the numbers in it. Labels are noise, plus the first number times `signal`."""

    def extract_features(table, values, groups):
        features = np.array([text.split() for text in table["target"].to_pylist()], float)
        names = tuple(map(str, range(features.shape[1])))
        return Dataset(table, names, features, np.ones(len(table)), values, groups)

    def make(rows=120, features=8, signal=0.05):
        rng = np.random.default_rng(0)
        numbers = rng.normal(size=(2, rows, features)).round(2)
        texts = [[" ".join(map(str, row)) for row in part] for part in numbers]
        table = pa.table({"target": texts[0], "reference": texts[1]})
        values = np.clip(0.3 + signal * numbers[0, :, 0] + rng.normal(0, 0.15, rows), 0, 1)
        label = LabelSpec("hter", better="lower", lowest=0, highest=1)
        return TrainingTask(
            label,
            extract_features(table, values, np.arange(rows)),
            LEARNER,
            [],
            extract_features,
            tmp_path,
            RecordingReporter(),
        )

    return make
