import pytest

from tests.support.checks import get_findings, get_flagged_text


@pytest.mark.parametrize(
    ("pair", "source", "target"),
    [
        ("en-fr", "It costs 1,500.50 now", "Cela coûte 1 500,50 maintenant"),
        ("en-de", "It has 12,480 rows", "Es hat 12.480 Zeilen"),
        ("en-es", "It has 12,480 rows", "Tiene 12,480 filas"),
        ("en-fr", "Come at 3pm", "Venez à 15 h"),
        ("en-fr", "Come at five o'clock", "Venez à 17 heures"),
        ("de-en", "Komm um 22.15 Uhr", "Come at 10:15 p.m."),
        ("en-fr", "It takes 90 minutes", "Cela prend 1 h 30"),
        ("en-de", "Out on 2024-03-05", "Ab dem 5. März 2024"),
        ("en-de", "Out on March 5th, 2024", "Ab dem 05.03.24"),
        ("en-fr", "I have 2 phones", "J'ai deux téléphones"),
        ("en-fr", "We are 97 here", "Nous sommes quatre-vingt-dix-sept ici"),
        ("en-de", "We are 23 here", "Wir sind dreiundzwanzig hier"),
        ("en-fr", "On the 19th try", "Au dix-neuvième essai"),
        ("en-es", "About 2.5 billion rows", "Unos 2500 millones de filas"),
        ("en-fr", "About 10k rows", "Environ 10 000 lignes"),
        ("en-fr", "It takes 2.5 days", "Cela prend deux jours et demi"),
        ("en-fr", "It is 10 miles away", "C'est à 16 km"),
        ("en-fr", "It is 10 miles away", "C'est à 10 miles (16 km)"),
        ("en-fr", "Use 1920x1080 on v1.2", "Utilisez 1920 x 1080 sur la version 1.2"),
        ("en-fr", "i want 2 go b4 2day, gr8", "je veux partir avant ce jour, super"),
        ("en-fr", "any tips 4 beginners", "Des conseils pour débutants ?"),
        ("en-ja", "It has 30,000 rows", "３万行あります"),
        ("en-de", "Ask Player2 first", "Frag zuerst Spieler2"),
        ("en-it", "I have 2 phones", "Ho due telefoni"),
    ],
)
def test_equal_values_in_different_formats_agree(pair, source, target):
    assert get_flagged_text("number_mismatch", source, target, pair) == []


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ("It is 22.5 now", "C'est 22,6 maintenant", "22,6"),
        ("It has 1,500 rows", "Il a 1,500 lignes", "1,500"),
        ("Come at 4pm", "Venez à 14 h", "14"),
        ("Get version 2.5 now", "Prenez la version 2,5", "2,5"),
        ("It needs Python 3.10 now", "Il faut Python 3.1", "3.1"),
        ("I get 0x800F0922 here", "J'ai 0x800E0922 ici", "0x800E0922"),
        ("I waited three days", "J'ai attendu cinq jours", "cinq"),
        ("Open port 8443 first", "Ouvrez d'abord le port", "8443"),
        ("I have 2 phones here", "J'ai des téléphones ici", "2"),
        ("It is 10 miles away", "C'est à 50 km", "50"),
        ("Ask Player2 first", "Demandez à Joueur3", "Joueur3"),
        ("It reaches 85°C", "Il atteint 58 °C", "58"),
        ("The limit is 500MB", "La limite est de 500 Go", "500 Go"),
        ("It costs $49", "Cela coûte 49 €", "49 €"),
        ("Wait 5 minutes", "Attendez 5 heures", "5 heures"),
        ("It came on March 12", "Il est venu le 12 avril", "avril"),
        ("We have 3 billion rows", "Nous avons 3 billions de lignes", "3 billions"),
        ("<b>It</b> is &quot;7&quot;", "<b>C'est</b> &quot;9&quot;", "9"),
    ],
)
def test_changed_number_is_located(source, target, expected):
    assert get_flagged_text("number_mismatch", source, target) == [expected]


def test_message_names_both_numbers():
    assert [finding.message for finding in get_findings("It is 22.5 now", "Voilà 22.6")] == [
        "22.5 became 22.6."
    ]
