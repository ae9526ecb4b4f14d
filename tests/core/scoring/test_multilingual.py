"""The shipped model, through the scorer."""

import json
import os
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qe_core
from qe_core.base.serialization import get_builtin_path
from qe_core.estimators.error_spans import find_error_spans
from qe_core.resources.neural.cross_encoder.embeddings import QuantizedEmbeddings
from qe_core.resources.neural.cross_encoder.runtime import CrossEncoder, TokenScores
from qe_core.resources.neural.cross_encoder.tokenizer import MAX_SEQUENCE_LENGTH
from qe_core.text.characters import FILLER
from qe_core.text.tokens import tokenize

SOURCE = "My printer stopped working after the update last night."
TRANSLATIONS = {  # a correct translation, and an unrelated sentence
    "fr": (
        "Mon imprimante ne fonctionne plus depuis la mise à jour d'hier soir.",
        "Le chat dort dans le jardin de mes voisins tous les matins.",
    ),
    "nl": (
        "Mijn printer stopte met werken na de update van gisteravond.",
        "De kat slaapt elke ochtend in de tuin van mijn buren.",
    ),
    "ru": (
        "Мой принтер перестал работать после обновления прошлой ночью.",
        "Кошка каждое утро спит в саду у моих соседей.",
    ),
    "ja": ("昨夜のアップデートの後、プリンターが動かなくなりました。", "猫は毎朝、隣の家の庭で寝ています。"),
}


@pytest.fixture(scope="module")
def scorer():
    return qe_core.load("multilingual", segments=True)


def score_pairs(scorer, pairs, language):
    rows = [
        {"source": source, "target": target, "source_lang": "en", "target_lang": language}
        for source, target in pairs
    ]
    return scorer.score(pa.Table.from_pylist(rows)).to_pylist()


@pytest.mark.parametrize("language", TRANSLATIONS)
def test_an_unrelated_translation_is_flagged_and_a_correct_one_passes(scorer, language):
    good, bad = score_pairs(scorer, [(SOURCE, target) for target in TRANSLATIONS[language]], language)
    assert good["qe_verdict"] == "pass"
    assert bad["qe_score"] < 0.5
    assert bad["qe_verdict"] in ("review", "fail")
    assert 0 < good["qe_error_probability"] < bad["qe_error_probability"] < 1


@pytest.mark.xfail(strict=True, reason="a known false alarm, which the model card states")
def test_a_negation_that_only_rephrases_the_source_passes(scorer):
    (row,) = score_pairs(
        scorer, [(SOURCE, "Mijn printer werkt niet meer sinds de update van gisteravond.")], "nl"
    )
    assert row["qe_verdict"] == "pass"


def test_a_score_does_not_depend_on_the_batch(scorer):
    pairs = [
        (SOURCE, TRANSLATIONS["nl"][0]),
        ("Thanks!", "Bedankt!"),
        (f"{SOURCE} " * 3, TRANSLATIONS["nl"][1]),
    ]
    together = [row["qe_score"] for row in score_pairs(scorer, pairs, "nl")]
    assert together == pytest.approx(
        [score_pairs(scorer, [pair], "nl")[0]["qe_score"] for pair in pairs], abs=1e-9
    )


def test_length_alone_does_not_lower_the_score(scorer):
    pairs = [(f"{SOURCE} " * count, f"{TRANSLATIONS['nl'][0]} " * count) for count in (1, 40)]
    short, long = score_pairs(scorer, pairs, "nl")
    assert long["qe_score"] == pytest.approx(short["qe_score"], abs=1e-6)


def test_an_error_at_the_end_of_a_long_post_is_located(scorer):
    good, unrelated = TRANSLATIONS["nl"]
    (row,) = score_pairs(scorer, [(f"{SOURCE} " * 20, f"{good} " * 19 + unrelated)], "nl")
    assert [segment["score"] < 0.5 for segment in row["qe_segments"]] == [False] * 19 + [True]


def test_an_empty_target_has_an_error_probability_of_one(scorer):
    (row,) = score_pairs(scorer, [(SOURCE, "")], "nl")
    assert (row["qe_score"], row["qe_error_probability"]) == (0, 1)


@settings(max_examples=15)
@given(*[st.text(st.sampled_from(f"ab .\n*`<>[]😀猫\u0301\0ﬁ{FILLER}"), max_size=30)] * 2)
def test_spans_lie_within_any_text(scorer, source, target):
    (row,) = score_pairs(scorer, [(f"Hello {source}", target)], "nl")
    assert "bad_row" not in row["qe_flags"]
    for finding in row["qe_findings"]:
        assert 0 <= finding["start"] <= finding["end"] <= len(row[finding["side"]])


def test_every_subword_of_an_overlong_pair_is_scored():
    encoder = CrossEncoder(get_builtin_path("multilingual", "resources/any/cross_encoder"))
    (output,) = encoder.encode_pairs([("word " * MAX_SEQUENCE_LENGTH, "mot " * 5)])
    assert (len(output.source.logits), len(output.target.logits)) == (MAX_SEQUENCE_LENGTH, 5)


def test_spans_are_whole_words_at_their_offsets_in_the_masked_text():
    tokens = tokenize(["first row", f"{FILLER * 2}alpha{FILLER * 2} beta gamma delta"])
    offsets = [(0, 2), (2, 5), (5, 10), (10, 13), (13, 16), (16, 22)]

    def find_spans(logits):
        spans = find_error_spans(tokens, 1, TokenScores(offsets, np.array(logits)), 0.0)
        return [(span.start, span.text.replace(FILLER, "")) for span in spans]

    assert find_spans([-1, 1, -1, -1, 1, 1]) == [(2, "alpha"), (15, "gamma delta")]
    assert find_spans([-3, -3, -1, -3, -3, -3]) == [(10, "beta")]


def test_only_the_most_suspect_spans_are_kept():
    tokens, offsets = tokenize(["a b c d e f g h i"]), [(index, index + 1) for index in range(0, 17, 2)]
    spans = find_error_spans(tokens, 0, TokenScores(offsets, np.array([1, -1, 5, -1, 2, -1, 4, -1, 3])), 0.0)
    assert [span.text for span in spans] == ["c", "g", "i"]


def test_quantized_embeddings_are_close_to_the_original(tmp_path):
    table = np.random.default_rng(0).normal(3, np.linspace(0.1, 2, 64), (500, 64)).astype(np.float32)
    QuantizedEmbeddings.quantize(table).save(tmp_path)
    errors = QuantizedEmbeddings.load(tmp_path).get_vectors(np.arange(500)) - table
    assert (errors.std(axis=0) / table.std(axis=0)).max() < 0.13


def test_the_model_is_small_and_was_fitted_on_the_shipped_starter(scorer, starter):
    directory = get_builtin_path("multilingual")
    assert sum(path.stat().st_size for path in directory.rglob("*") if path.is_file()) <= 80e6
    assert scorer.models[0].training_metadata["base_model"]["signature"] == starter.signature


def test_scoring_imports_no_training_library_and_disables_telemetry():
    script = """
import json, os, sys, pyarrow as pa, qe_core

class TelemetryGuard:
    def find_spec(self, name, path, target=None):
        if name == "onnxruntime" and os.environ.get("ORT_DISABLE_TELEMETRY") != "1":
            os._exit(1)

sys.meta_path.insert(0, TelemetryGuard())
rows = pa.table({"source": ["Good night"], "target": ["Welterusten"]})
qe_core.load("multilingual", pair="en-nl").score(rows)
print(json.dumps(sorted({"onnxruntime", "torch", "onnx", "sklearn"} & set(sys.modules))))
"""
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    process = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, check=True)
    assert json.loads(process.stdout) == ["onnxruntime"]
