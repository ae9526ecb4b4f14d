"""A model of every format version opens and gives the scores it gave when it was made.

These directories are never regenerated. A new format version adds one.
"""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import qe_core
from qe_core.model.persistence import VERSION
from qe_core.resources.neural import encoder
from tests.support import toy_encoder


def assert_stored_scores(name, tolerance=1e-6):
    directory = Path(__file__).parent / name
    expected = pa.Table.from_pylist(json.loads(directory.with_suffix(".json").read_text()))
    scored = qe_core.load(directory).score(expected.select(["source", "target"]))
    for column in expected.drop_columns(["source", "target"]).column_names:
        assert scored[column].to_pylist() == pytest.approx(expected[column].to_pylist(), abs=tolerance)


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_stored_model_keeps_its_scores(version):
    # Version 2 has an int8 network, whose rounding differs between processors.
    assert_stored_scores(f"model-{version}", tolerance=1e-6 if version == 1 else 5e-3)


def test_stored_model_with_encoder_keeps_its_scores(monkeypatch):
    pytest.importorskip("ctranslate2", reason="needs the extra `semantic`")
    stored, text = (
        Path(__file__).parent / "model-1-semantic/resources/any/encoder",
        "Our teacher lost a mouse",
    )
    (encoded,), expected = encoder.load(stored).encode([text]), toy_encoder.compute_text_states(text)[1:-1]
    assert np.corrcoef(encoded.states.ravel(), expected.ravel())[0, 1] > 0.99

    # int8 arithmetic differs between processors, so the scores were recorded with exact states.
    def compute_exact_states(self, windows):
        return {ids: toy_encoder.compute_states(list(ids)).astype(np.float32) for ids in windows}

    monkeypatch.setattr(encoder.Encoder, "_compute_states", compute_exact_states)
    assert_stored_scores("model-1-semantic", tolerance=1e-4)
