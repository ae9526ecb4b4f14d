import pyarrow as pa
import pytest

import qe_core
from tests.support import toy


def test_feature_values(train_toy):
    # Counts: "red" 3, "cat" 4, "dog" 5, "the" 9, so the quartiles end at 4, 5, 9 and 9.
    sources = [
        "the red cat a",
        "the red cat b",
        "the red cat c",
        "the cat d",
        *(f"the dog {end}" for end in "efghi"),
    ]
    parallel = pa.table({"source": sources, "target": [f"x{text.replace(' ', ' x')}" for text in sources]})
    model = qe_core.load(
        train_toy("baseline", parallel=parallel, labelled=toy.labelled(20), labels=["hter"])[0]
    )
    row = model.extract_features(
        pa.table({"source": ["The red cat, the owl!"], "target": ["Le le chat."]})
    ).to_pylist()[0]
    expected = {
        "source_tokens": 7,
        "target_tokens": 4,
        "source_token_length": 17 / 7,
        "target_token_occurrences": 4 / 3,
        "rare_unigrams": 2 / 7,
        "frequent_unigrams": 0,
        "rare_bigrams": 2 / 6,
        "rare_trigrams": 1 / 5,
        "seen_unigrams": 3 / 6,
        "source_punctuation": 2,
        "target_punctuation": 1,
    }
    assert {name: row[f"baseline.{name}"] for name in expected} == pytest.approx(expected)
    assert len(row) == 2 + 17
