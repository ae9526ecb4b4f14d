import pytest

from qe_core.base.decoding import decode_text, detect_encoding

HEADER = "id,source,target\r\n1,The update fixed my problem.,"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252"])
@pytest.mark.parametrize(
    "target", ["La mise à jour a réglé mon problème.", "Größe ändern für 5 €", "Não há atualização", "It’s"]
)
def test_spreadsheet_encodings_are_decoded(encoding, target):
    assert decode_text((HEADER + target).encode(encoding), "a.csv") == HEADER + target


@pytest.mark.parametrize(
    ("encoding", "target"),
    [
        ("cp1251", "Обновление решило мою проблему"),
        ("cp1250", "Aktualizacja rozwiązała mój błąd"),
        ("cp932", "更新で問題が解決しました"),
        ("mac-roman", "La mise à jour a réglé mon problème."),
    ],
)
def test_other_code_pages_are_decoded(encoding, target):
    assert decode_text((HEADER + target).encode(encoding), "a.csv") == HEADER + target


def test_one_corrupt_byte_does_not_change_the_detected_encoding():
    assert detect_encoding(f"{HEADER}réglé\n2,coffee,".encode() + b"caf\xe9") == "utf-8"
