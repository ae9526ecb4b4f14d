import pytest

from qe_core.base.languages import LanguagePair
from qe_core.config.glossary import Term, read_glossary
from qe_core.config.policy import PairPolicy
from tests.support.checks import get_flagged_text
from tests.support.workbooks import make_workbook

ROWS = [["en", "fr", "notes"], ["key", "clé, numérique", ""], ["backup", "sauvegarde", "déjà vu"]]
TEXT = "en;fr;notes\nkey;clé, numérique;\nbackup;sauvegarde;déjà vu\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("terms.xlsx", make_workbook([["Product terms"], [], *ROWS])),
        ("terms.csv", TEXT.replace("\n", "\r\n").encode("cp1252")),
        ("terms.txt", TEXT.replace(";", "\t").encode("utf-16")),
        ("terms.csv", TEXT.replace("\n", "\r").encode()),
        ("terms.csv", TEXT.replace("en;fr", "English;Français").encode()),
    ],
    ids=["xlsx", "cp1252", "utf-16", "carriage returns", "language names"],
)
def test_glossary_formats_give_the_same_terms(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert read_glossary(tmp_path / name).get_terms(LanguagePair("en", "fr")) == (
        Term("key", ("clé, numérique",), False),
        Term("backup", ("sauvegarde",), False),
    )


def test_longest_of_many_names_with_one_first_word_is_matched():
    names = ["Acme", *(f"Acme Model{index}" for index in range(2000)), "Acme Model7 Pro"]
    policy = PairPolicy(terms=tuple(Term(name, (name,), True) for name in names))
    source, target = "Buy Acme Model7 Pro or Acme Model9.", "Achetez Acme Modèle7 Pro ou Acme Model9."
    assert get_flagged_text("term_mismatch", source, target, policy=policy) == ["Acme Model7 Pro"]


def test_name_may_take_a_korean_particle():
    policy = PairPolicy(terms=(Term("Acme", ("Acme",), True),))
    assert get_flagged_text("term_mismatch", "I like Acme.", "저는 Acme를 좋아합니다.", "en-ko", policy) == []
