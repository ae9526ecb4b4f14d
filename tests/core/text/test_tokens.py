import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qe_core.text import scanner
from qe_core.text.characters import FILLER
from qe_core.text.sentences import mark_sentence_starts
from qe_core.text.tokens import hash_words, tokenize


@pytest.mark.parametrize(
    ("token", "kind"),
    [
        ("https://example.org/a_(b)?x=1&y=2", scanner.LINK),
        ("www.example.org", scanner.LINK),
        ("first.last@mail-host.org", scanner.LINK),
        ("/etc/fstab", scanner.PATH),
        ("~/.config/app.toml", scanner.PATH),
        ("C:\\Users\\me", scanner.PATH),
        ("v2.10.3", scanner.LITERAL),
        ("1.5.0", scanner.LITERAL),
        ("0x80070005", scanner.LITERAL),
        ("setup.exe", scanner.LITERAL),
        ("1,500.50", scanner.NUMBER),
        ("1.500.000", scanner.NUMBER),
        ("@some_one", scanner.MENTION),
        (":-)", scanner.EMOJI),
        (":slight_smile:", scanner.EMOJI),
        ("👍🏽", scanner.EMOJI),
    ],
)
def test_special_token_is_not_split(token, kind):
    tokens = tokenize([f"See {token}, then stop."])
    assert [tokens.get_token_text(index) for index in range(tokens.lengths[0])] == [
        "See",
        token,
        ",",
        "then",
        "stop",
        ".",
    ]
    assert tokens.kinds[1] == kind


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("I don’t know…", "i don 't know …"),
        ("Qu'il aille à l’eau !!!", "qu' il aille à l' eau !!!"),
        ("and/or", "and / or"),
        ("我的电脑。", "我 的 电 脑 。"),
        ("a\0b <s> </s>", "a b < s > < /s >"),
        ("cafe\u0301", "café"),
        (f"un{FILLER}{FILLER}believable", "unbelievable"),
        ("", ""),
    ],
)
def test_join_tokens(text, line):
    assert tokenize([text]).join_tokens() == [line]


def test_hashes_ignore_case_and_stems_also_accents_and_endings():
    tokens = tokenize(["Écrire écrire ecrirons"])
    assert tokens.hashes[0] == tokens.hashes[1] == hash_words(["écrire"])[0] != tokens.hashes[2]
    assert len(set(tokens.stems)) == 1


def test_ngrams_stop_at_the_end_of_a_row():
    tokens = tokenize(["a b c", "d", "", "a b"])
    hashes, offsets = tokens.hash_ngrams(2)
    assert offsets.tolist() == [0, 2, 2, 2, 3]
    assert hashes[0] == hashes[2] != hashes[1]
    assert tokens.hash_ngrams(3)[1].tolist() == [0, 1, 1, 1, 1]


@given(st.lists(st.text() | st.text(":;-)(/.@'w3a \n\\<_^"), max_size=5))
def test_rows_are_tokenized_independently_with_valid_spans(texts):
    batch = tokenize(pa.array(["x", *texts])[1:])
    assert batch.join_tokens() == [tokenize([text]).join_tokens()[0] for text in texts]
    for row, text in enumerate(texts):
        for token in range(batch.offsets[row], batch.offsets[row + 1]):
            start, end = batch.get_span(row, token, token)
            assert 0 <= start < end <= len(text)


@pytest.mark.parametrize(
    "sentences",
    [
        ["It broke.", "can you help?", "Thanks"],
        ["M. Dupont a dit « non. »", "Il est parti."],
        ["Ask Dr. Smith about v1.2 of it, e.g. by mail."],
        ["Am 3. Mai kam es.", "Gut! :)", "Danke"],
        ["No funciona.", "¿Qué hago?"],
        ["He left.", '"Why?"', "No idea."],
        ["电脑坏了。", "请帮忙。"],
    ],
)
def test_sentence_starts(sentences):
    tokens = tokenize([" ".join(sentences)])
    assert mark_sentence_starts(tokens).nonzero()[0].tolist() == tokenize(sentences).offsets[:-1].tolist()


def test_a_wrapped_line_is_one_sentence_and_a_list_is_several():
    assert mark_sentence_starts(tokenize(["it stops when\nthe lid closes"])).sum() == 1
    assert mark_sentence_starts(tokenize(["Tried\n- a reboot\n- a new cable"])).sum() == 3
