"""The lexical checks: copies, languages, repetition, artifacts, negation, garbled text and terms."""

import pytest

from qe_core.checks import (
    MAX_FINDINGS_PER_CODE,
    compute_source_noise,
    detect_swapped_rows,
    get_score_overrides,
    run_checks,
)
from qe_core.config.glossary import Term
from qe_core.config.policy import DEFAULT_SEVERITIES, PairPolicy
from tests.support.checks import get_findings, get_flagged_text, make_posts

SOURCE, TARGET = "The app is slow today.", "L'application est lente aujourd'hui."
TEXT = "It started after the update that came out last week"
LONG_NEGATIVE = (
    "When the new update came out last week, the people in our office were not able to print "
    "their documents from the laptop or from the phone."
)
LONG_POSITIVE = (
    "Quand la nouvelle version est sortie la semaine dernière, les gens de notre bureau pouvaient envoyer "
    "leurs documents depuis le portable ou le téléphone."
)


@pytest.mark.parametrize(
    ("code", "source", "target", "expected_span"),
    [
        ("untranslated", f"Same error. {TEXT}.", f"Même erreur. {TEXT}.", TEXT),
        ("untranslated", "How To Reset My Phone", "How To Reset My Phone", "How To Reset My Phone"),
        ("wrong_language", SOURCE, "Die App ist heute sehr langsam.", "Die App ist heute sehr langsam."),
        ("wrong_language", SOURCE, "Сегодня всё работает медленно", "Сегодня всё работает медленно"),
        ("repetition", SOURCE, "Elle est lente lente lente lente ce soir.", "lente lente lente lente"),
        ("repetition", "Thanks a lot.", "Merci beaucoup. Merci beaucoup.", "Merci beaucoup. Merci beaucoup"),
        ("llm_artifact", SOURCE, f"Voici la traduction : {TARGET}", "Voici la traduction :"),
        ("llm_artifact", SOURCE, f"Bien sûr ! {TARGET}", "Bien sûr !"),
        ("llm_artifact", SOURCE, f"{TARGET}\nNote: formal tone.", "Note: formal tone."),
        ("llm_artifact", SOURCE, f"```\n{TARGET}\n```", f"```\n{TARGET}\n```"),
        ("negation_mismatch", "Hi all. Do not open it.", "Salut. Ouvrez donc ça.", "Do not open it."),
        ("negation_mismatch", LONG_NEGATIVE, LONG_POSITIVE, LONG_NEGATIVE),
        ("garbled_text", "It was installed.", "Il a Ã©tÃ© mis en place.", "Ã©tÃ©"),
        ("garbled_text", SOURCE, "Le <unk> est lent ce soir.", "<unk>"),
        ("omission", f"{SOURCE} {TEXT} and it got worse.", "Lente.", f"{SOURCE} {TEXT} and it got worse."),
    ],
)  # fmt: skip
def test_finding_has_expected_span(code, source, target, expected_span):
    assert get_flagged_text(code, source, target) == [expected_span]


@pytest.mark.parametrize(
    ("source", "target"),
    [
        (f'It says "{TEXT}" to me.', f"Il me dit « {TEXT} »."),
        (f"I get this error:\n{TEXT}", f"J'ai cette erreur :\n{TEXT}"),
        ("No no no no no, wait!", "Non non non non non, attends !"),
        ("We got up early today.", "Nous nous sommes levés tôt."),
        ("Here is the translation: good.", "Voici la traduction : bien."),
        ("Sorry, I can't help with that.", "Désolé, je ne peux pas vous aider."),
        ("I am unable to open it.", "Je ne peux pas l'ouvrir."),
        ("It is not easy to open.", "C'est difficile à ouvrir."),
        ("They declined to say why.", "Ils n'ont pas voulu dire pourquoi."),
        ("Come no later than Friday.", "Venez vendredi au dernier délai."),
        ("It shows Ã© in names.", "Il affiche Ã© dans les noms."),
    ],
)
def test_content_present_in_source_is_not_flagged(source, target):
    assert get_findings(source, target) == []


def test_only_whole_post_findings_override_the_score():
    rows = [
        (SOURCE, " "),
        (SOURCE, SOURCE),
        ("+1 https://a.org", "+1 https://a.org"),
        ("`ls -l`", "`ls -a`"),
        (f"Same error. {TEXT}.", f"Même erreur. {TEXT}."),
        (SOURCE, TARGET),
    ]
    posts = make_posts(rows)
    assert get_score_overrides(posts, run_checks(posts, PairPolicy())) == {0: 0.0, 1: 0.0, 2: 1.0, 3: 0.0}


def test_leading_error_message_is_independent_of_previous_row():
    message = "Error: the file that you have chosen is not on this disk."
    row = f"{message} What should I do about it now?", f"{message} Que dois-je faire maintenant ?"
    for previous_target in ("Merci.", "Merci"):
        assert run_checks(make_posts([("Thanks", previous_target), row]), PairPolicy()) == []


def test_empty_target_suppresses_other_flags():
    assert [finding.code for finding in get_findings("See <b>3</b> of https://a.org now", "")] == [
        "empty_target"
    ]


def test_copy_of_target_language_post_is_not_a_fault():
    post = "Je ne trouve pas le bouton pour exporter mes contacts."
    assert [finding.code for finding in get_findings(post, post)] == ["nothing_to_translate"]


def test_swapped_columns_are_distinguished_from_wrong_language():
    english, french = "I do not get the mail on my phone.", "Je ne reçois pas le courrier sur mon téléphone."
    posts = make_posts(
        [(french, english), (english, french), (english, "This is what we have for you there.")]
    )
    assert detect_swapped_rows(posts).tolist() == [True, False, False]
    messages = {
        finding.row: finding.message
        for finding in run_checks(posts, PairPolicy())
        if finding.code == "wrong_language"
    }
    assert "swapped" in messages[0] and "swapped" not in messages[2]


def test_source_noise_is_share_of_nonstandard_words():
    assert compute_source_noise(
        make_posts([("omg u are sooo late", "x"), (SOURCE, "x"), ("", "")])
    ).tolist() == [
        0.6,
        0,
        0,
    ]


@pytest.mark.parametrize(
    ("source", "target", "expected_spans"),
    [
        ("Open the dashboards.", "Ouvrez les tableaux de bord.", []),
        ("Open the dashboards.", "Ouvrez les panneaux.", ["dashboards"]),
        ("Open `dashboard` now.", "Ouvrez `dashboard` ici.", []),
        ("Ask Apple for it.", "Demandez-le à Pomme.", ["Apple"]),
        ("Eat an apple now.", "Mangez une pomme.", []),
    ],
)
def test_glossary_terms(source, target, expected_spans):
    policy = PairPolicy(
        terms=(Term("dashboard", ("tableau de bord",), False), Term("Apple", ("Apple",), True))
    )
    assert get_flagged_text("term_mismatch", source, target, policy=policy) == expected_spans


def test_severity_off_disables_check():
    policy = PairPolicy(severities=DEFAULT_SEVERITIES | {"untranslated": "off"})
    assert get_findings(SOURCE, SOURCE) and not get_findings(SOURCE, SOURCE, policy=policy)


def test_findings_of_one_code_are_limited():
    source, target = (", ".join(map(str, range(first, first + 50))) for first in (100, 200))
    assert len(get_flagged_text("number_mismatch", source, target)) == MAX_FINDINGS_PER_CODE
