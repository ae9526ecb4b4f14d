import json
import math
from random import Random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qe_core.base.errors import QEError
from qe_core.resources.neural.cross_encoder.embeddings import QuantizedEmbeddings
from qe_core.resources.neural.cross_encoder.outputs import ERROR_KINDS
from qe_core.resources.neural.cross_encoder.tokenizer import SubwordTokenizer
from qe_core.training.finetuning.examples import english_edits
from qe_core.training.finetuning.examples.dataset import encode_examples
from qe_core.training.finetuning.examples.example import Example, Word, join_words, split_words
from qe_core.training.finetuning.examples.noise import add_noise
from qe_core.training.finetuning.examples.parallel import collect_sentence_pairs
from qe_core.training.finetuning.examples.rated import convert_row, detokenize
from qe_core.training.finetuning.examples.rated_rows import read_rated_rows
from qe_core.training.finetuning.examples.synthetic import SentencePair, SyntheticSampler
from qe_core.training.finetuning.examples.word_statistics import Side, WordStatistics
from qe_core.training.finetuning.settings import RatedFiles
from tests.support import toy, toy_finetuning


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    return SubwordTokenizer(toy_finetuning.write_tokenizer(tmp_path_factory.mktemp("tokenizer")))


def get_error_words(words):
    return [word.text for word in words if word.label == 1]


def read_rows(directory, rows, held_out_share=0.5):
    (directory / "set_en-fr").mkdir()
    defaults = {"source": "A cat.", "target": "Un chat.", "errors": "[]", "rater_count": 1, "doc_id": "a"}
    pq.write_table(
        pa.Table.from_pylist([defaults | row for row in rows]), directory / "set_en-fr/train.parquet"
    )
    return read_rated_rows(
        [RatedFiles("*/train.parquet", "error_spans")], directory, held_out_share
    ).to_pylist()


@pytest.mark.parametrize(
    ("edit", "sentence", "expected"),
    [
        (english_edits.remove_negation, "Do not delete the file.", "Delete the file."),
        (english_edits.remove_negation, "She doesn't try hard.", "She tries hard."),
        (english_edits.remove_negation, "We didn't go home.", "We went home."),
        (english_edits.remove_negation, "It won't start.", "It will start."),
        (english_edits.add_negation, "He went home.", "He didn't go home."),
        (english_edits.change_tense, "They will delete it.", "They deleted it."),
        (english_edits.remove_negation, "Don't you agree?", None),
        (english_edits.remove_negation, "Delete the file.", None),
    ],
)
def test_english_edits_are_grammatical(tokenizer, edit, sentence, expected):
    corpus = [split_words(f"I can {verb}", "en", tokenizer) for verb in ("delete", "try", "go")] * 2
    english = Side(split_words(sentence, "en", tokenizer), WordStatistics("en", corpus, tokenizer, None), {})
    french = Side([Word("texte")], WordStatistics("fr", [], tokenizer, None), {})
    damage = edit(english, french, Random(0))
    assert join_words(english.words) == (expected or sentence)
    assert bool(damage) == bool(expected) == bool(get_error_words(english.words))


def test_synthetic_errors_cover_every_kind_on_both_sides(tokenizer):
    pairs = [SentencePair(row["source"], row["target"]) for row in toy.parallel(300).to_pylist()]
    table = np.random.default_rng(0).normal(size=(toy_finetuning.VOCABULARY_SIZE + 2, 8))
    sampler, rng = SyntheticSampler("fr", pairs, tokenizer, QuantizedEmbeddings.quantize(table)), Random(0)
    examples = [sampler.sample_example(rng, allow_unlabelled=False) for _ in range(1500)]
    assert {example.kind for example in examples} == {None, *ERROR_KINDS}
    assert {example.languages for example in examples if example.kind} == {("en", "fr"), ("fr", "en")}
    for example in examples:
        assert (example.major > 0.5) == (example.kind is not None)
        if example.kind is None:
            assert not any(word.label for word in example.source + example.target)
        assert not (example.kind == "omission" and get_error_words(example.target))
        assert not (example.kind == "addition" and get_error_words(example.source))
    assert any(math.isnan(sampler.sample_example(rng, allow_unlabelled=True).major) for _ in range(200))


@given(st.integers())
def test_noise_keeps_the_labels(seed):
    source = [Word("Please"), Word("delete", label=1.0), Word("your"), Word("pictures", ""), Word(".", "")]
    target = [Word("Garde", label=1.0), Word("tes"), Word("photos", ""), Word(".", "")]
    noisy = add_noise(Example(source, target, major=1.0), "en", "fr", Random(seed))
    assert noisy.major == 1
    assert [word.lower() for word in get_error_words(noisy.target)] == ["garde"]
    assert [word[0].lower() for word in get_error_words(noisy.source)] == ["d"]


def test_rated_spans_become_subword_labels(tmp_path, tokenizer):
    errors = [{"start": 4, "end": 10, "severity": "major", "category": "Accuracy/Addition", "rater": 0}]
    (row,) = read_rows(
        tmp_path, [{"target": "Mon voisin a perdu", "errors": json.dumps(errors), "rater_count": 2}]
    )
    assert (row["major"], row["kind"], row["is_clean"]) == (0.5, "addition", False)
    dataset = encode_examples([convert_row(row, tokenizer)], tokenizer)
    labels = dataset["token_labels"][dataset["target_starts"][0] : -1]
    offsets = tokenizer.encode(row["target"]).offsets
    marked = "".join(
        row["target"][start:end] for (start, end), label in zip(offsets, labels, strict=True) if label
    )
    assert (marked.strip(), labels.max()) == ("voisin", 0.5)


def test_a_held_out_source_is_in_no_training_text(tmp_path):
    rows = [{"source": f"Sentence {index % 40}.", "doc_id": f"document-{index // 2}"} for index in range(80)]
    rated = read_rows(tmp_path, rows, held_out_share=0.2)
    held_out = {row["source"] for row in rated if row["is_held_out"]}
    assert 0 < len(held_out) < 40
    assert held_out.isdisjoint(row["source"] for row in rated if not row["is_held_out"])
    parallel = [
        {"language": "de", "english": row["source"], "other": "Satz.", "weight": 1.0} for row in rated
    ]
    training_pairs = collect_sentence_pairs(parallel, rated, held_out=False)
    assert set(training_pairs) == {"de", "fr"}
    assert held_out.isdisjoint(pair.english for pairs in training_pairs.values() for pair in pairs)


def test_a_pattern_without_files_is_an_error(tmp_path):
    with pytest.raises(QEError, match=r"matches missing/\*.parquet. Give --data"):
        read_rated_rows([RatedFiles("missing/*.parquet", "error_spans")], tmp_path, 0.1)


def test_detokenize_removes_only_the_spaces_of_tokenization():
    assert detokenize("Ja , das ist ( fast ) gut .") == "Ja, das ist (fast) gut."
    assert detokenize("还有 一件 事") == "还有一件事"
