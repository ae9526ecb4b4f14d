import numpy as np
import pyarrow as pa
import pytest

from qe_core import QEError
from qe_core.base.languages import LanguagePair
from qe_core.data.posts import read_posts
from qe_core.data.segments import make_sentence_segments
from qe_core.training.heads.word_labels import extract_word_labels
from qe_core.training.synthetic.word_corruption import corrupt_words
from tests.support import toy

PAIR = LanguagePair("en", "fr")
ROW = {
    "source": "Hello there. The screen is black, alas.",
    "target": "Bonjour toi. L'écran est rouge, hélas.",
}


def make_segments(table):
    return make_sentence_segments(read_posts(table, PAIR), None)


def get_error_words(*rows):
    """Return each row's words that are labelled as errors, or None if it has no word labels."""
    columns = {name for row in rows for name in row}
    segments = make_segments(pa.Table.from_pylist([dict.fromkeys(columns) | ROW | row for row in rows]))
    labels, row_indices = extract_word_labels(segments), segments.row_indices[segments.target.group_indices]
    return [
        None
        if np.isnan(labels[row_indices == row]).all()
        else [
            segments.target.get_token_text(token)
            for token in np.flatnonzero((row_indices == row) & (labels == 1))
        ]
        for row in range(len(rows))
    ]


@pytest.mark.parametrize(
    "row",
    [
        {"post_edit": "bonjour toi . L'écran est noir , hélas ."},
        {
            "target_tok": "Bonjour toi . L&apos; écran est rouge , hélas .",
            "word_tags": "OK " * 6 + "BAD OK OK OK",
        },
        {"target_tok": "Bonjour toi . L'écran est rouge , hélas .", "word_tags": [0] * 11 + [1, 1] + [0] * 6},
        {"errors": '[{"start": 25, "end": 30}, {"start": 0, "end": 5, "is_source_error": true}]'},
        {"errors": [{"start": 26, "end": 28}]},
    ],
)
def test_every_label_format_marks_same_word(row):
    assert get_error_words({}, row) == [None, ["rouge"]]


def test_label_formats_follow_precedence():
    edit = {"post_edit": "Bonjour vous. L'écran est rouge, hélas."}
    rows = edit, edit | {"errors": "[]"}, edit | {"errors": "[]", "word_tags": "bad ok ok ok ok ok"}
    assert get_error_words(*rows) == [["toi"], [], ["Bonjour"]]


@pytest.mark.parametrize("cell", [3, "3", "wrong colour", '["grammar"]'])
def test_errors_column_without_spans_is_ignored(cell):
    assert get_error_words({"errors": cell}) == [None]


@pytest.mark.parametrize("tags", ["OK BAD", "OK OK OK OK OK MAYBE"])
def test_mismatched_tags_raise_error(tags):
    with pytest.raises(QEError, match="does not fit its target of 6 words"):
        get_error_words({"word_tags": tags})


def test_only_corrupted_words_are_labelled():
    original = make_segments(toy.parallel(200))
    corrupted, labels = corrupt_words(original, PAIR)
    assert 0.1 < labels.mean() < 0.35
    for row, line in enumerate(original.target.join_tokens()):
        tokens = np.flatnonzero((corrupted.target.group_indices == row) & (labels == 0))
        remaining = iter(line.split())
        assert all(word in remaining for word in corrupted.target.get_words(tokens))
