"""Addresses, placeholders and markup: a correct and a broken translation of each source."""
# ruff: noqa: E501  (one case on each line)

import pytest

from qe_core.config.policy import PairPolicy
from tests.support.checks import get_findings

CODES = {"link_mismatch", "code_changed", "markup_broken", "number_mismatch"}
POLL = "[poll type=multiple max=2]\n* {}\n* {}\n[/poll]"
HEADING = '<h3><a name="p-7-{0}" class="anchor" href="#p-7-{0}"></a>{0}</h3><p><a href="{1}">a</a></p>'
CASES = {
    "link_mismatch": [
        ("en-ko", "Ask @robin first", "먼저 @robin님께 물어보세요", "먼저 @로빈님께 물어보세요"),
        ("ko-en", "@하늘님 고마워요", "Thanks, @하늘", "Thanks, Haneul"),
        ("en-zh", "Open /srv/data/ now", "现在打开/srv/data/目录", "现在打开/srv/数据/目录"),
        ("ko-zh", "https://a.org/b에서 보세요", "请在https://a.org/b查看", "请在https://a.org/c查看"),
        ("en-ja", "See: https://a.org/b", "こちら:https://a.org/b", "こちら:https://a.org/c"),
        ("en-ar", "Is it /opt/app, then?", "هل هو /opt/app، إذن؟", "هل هو /opt/apps، إذن؟"),
        ("en-hi", "Go to https://a.org/b.", "यहाँ जाएँ https://a.org/b।", "यहाँ जाएँ https://a.org/d।"),
        ("en-tr", "Write to me@a.org or a.org/faq", "me@a.org'a veya a.org/faq'ye yazın", "ben@a.org'a veya a.org/faq'ye yazın"),
        ("en-de", "Empty the /srv/tmp folder", "Leere den /srv/tmp-Ordner", "Leere den Ordner /srv/tmp-alt"),
        ("en-nl", "Empty the /srv/tmp folder", "Leeg de /srv/tmp-map", "Leeg de /srv/tijdelijk-map"),
        ("en-fr", "See https://a.org/wiki/東京", "Voir https://a.org/wiki/東京", "Voir https://a.org/wiki/京都"),
        ("en-es", "Post it in #site-feedback", "Publícalo en #site-feedback", "Publícalo en #sugerencias"),
        ("en-de", "See https://a.org/en/help", "Siehe https://a.org/de/help", "Siehe https://a.org/fr/help"),
        ("fr-de", "Voir https://shop.fr/aide", "Siehe https://shop.fr/aide", "Siehe https://shop.de/aide"),
        ("en-de", HEADING.format("Setup", "/t/1"), HEADING.format("Aufbau", "/t/1"), HEADING.format("Aufbau", "/t/2")),
        ("en-de", "# Setup\n[Up](#setup) [a](/b)", "# Aufbau\n[Hoch](#aufbau) [a](/b)", "# Aufbau\n[Hoch](#aufbau) [a](/c)"),
        ("en-fr", "> See /a/b/c\n\nYes", "> See /a/b/c\n\nOui", "> Voir /a/b/d\n\nOui"),
    ],
    "code_changed": [
        ("en-de", "%s sent %s", "%2$s kam von %1$s", "%s hat gesendet"),
        ("en-fr", "%1$s likes %2$s", "%2$s plaît à %1$s", "%1$s plaît à %1$s"),
        ("en-it", "Hi %(user)s", "Ciao %(user)s", "Ciao %(utente)s"),
        ("en-pl", "Clear %TEMP% now", "Wyczyść teraz %TEMP%", "Wyczyść teraz %TYMCZ%"),
        ("en-ja", "Hello %{name}", "%{name}さん、こんにちは", "%{名前}さん、こんにちは"),
        ("en-ru", "Hi {{ user }}", "Привет, {{user}}", "Привет, {user}"),
        ("en-es", "Hi { $user }", "Hola, { $user }", "Hola, { $usuario }"),
        ("en-fr", "{k, plural, one {reply} other {replies}}", "{k, plural, one {avis} other {notes}}", "{k, pluriel, one {avis} other {notes}}"),
        ("en-fr", "{k, plural, one {reply} other {replies}}", "{k, plural, other {avis}}", "{k, plural, un {avis} autre {notes}}"),
        ("en-de", "{g, select, other {Ask {who}}}", "{g, select, other {Frag {who}}}", "{g, select, other {Frag {wen}}}"),
        ("en-de", "Press <kbd>Ctrl</kbd>+<kbd>K</kbd>", "Drücke <kbd>Strg</kbd>+<kbd>K</kbd>", "Drücke <kbd>Strg</kbd>+<kbd>L</kbd>"),
        ("en-es", "Hold <kbd>Shift</kbd> on <kbd>Save</kbd>", "Pulsa <kbd>Mayús</kbd> en <kbd>Guardar</kbd>", "Pulsa <kbd>Turno</kbd> en <kbd>Guardar</kbd>"),
        ("en-fr", "Press <kbd>End</kbd>", "Appuyez sur <kbd>Fin</kbd>", "Appuyez sur <kbd>Terminer</kbd>"),
        ("en-de", "```js\nrun(2) // twice\n```", "```js\nrun(2) // zweimal\n```", "```js\nstarte(2) // zweimal\n```"),
        ("en-de", '```\nsay("a # b") /* greet */\n```', '```\nsay("a # b") /* grüßen */\n```', '```\nsay("a # c") /* greet */\n```'),
        ("en-fr", "```\n# the port\nport: 80\n```", "```\n# le port\nport: 80\n```", "```\nle port\nport: 80\n```"),
        ("en-fr", "Run `git checkout -- main`", "Lancez `git checkout -- main`", "Lancez `git checkout -- principal`"),
        ("ko-en", "setup.cfg를 여세요", "Open setup.cfg", "Open settings.cfg"),
    ],
    "markup_broken": [
        ("en-fr", "Did you press _Undo_?", "As-tu appuyé sur _Annuler_ ?", "As-tu appuyé sur Annuler ?"),
        ("en-de", "Press _Undo_ now", "Drücke jetzt „_Zurück_“", "Drücke jetzt _ Zurück _"),
        ("en-zh", "**Tip:** restart it", "**提示**：请重启", "**提示：**请重启"),
        ("en-ko", "Use **(beta)** mode", "**(베타)** 모드를 쓰세요", "**(베타)**를 쓰세요"),
        ("zh-en", "**提示：**请重启", "**Tip:** restart it", "~~Tip:~~ restart it"),
        ("en-fr", "It is <b>really</b> slow", "C'est <b>vraiment</b> lent", "C'est vraiment<b> </b>lent"),
        ("en-es", "Read [the guide](/g) first", "Lee primero [la guía](/g)", "Lee primero la guía[.](/g)"),
        ("en-de", "It is [b]not[/b] a bug in the app", "Es ist [b]kein[/b] Fehler der App", "[b]Es ist kein Fehler der App[/b]"),
        ("en-de", "Add x<sup>3</sup> to it", "Gib x<sup>3</sup> dazu", "Gib <sup>x3</sup> dazu"),
        ("en-fr", "The 1st <i>try</i>", "Le 1<sup>er</sup> <i>essai</i>", "Le 1er essai"),
        ("en-it", "It works now", "Ora funziona", '<g id="3">Ora funziona</g>'),
        ("en-it", "It works if a > b", "Funziona se a > b", "Funziona se a > b </ p>"),
        ("en-fr", "> [!TIP]\n> Restart it", "> [!TIP]\n> Redémarrez-le", "> [!ASTUCE]\n> Redémarrez-le"),
        ("en-fr", POLL.format("Tea", "Jam"), POLL.format("Thé", "Miel"), POLL.format("Thé", "Miel").replace("type", "genre")),
        ("en-fr", '[event name="Party" status="public"]\n[/event]', '[event status=public name="Fête"]\n[/event]', '[event name="Fête" status="publique"]\n[/event]'),
        ("en-es", 'On [date=2027-05-04 timezone="Asia/Tokyo"]', 'El [date=2027-05-04 timezone="Asia/Tokyo"]', 'El [date=2027-05-04 timezone="Asia/Tokio"]'),
        ("en-de", "[wrap=note]Read it[/wrap]", "[wrap=note]Lies es[/wrap]", "[wrap=Hinweis]Lies es[/wrap]"),
        ("en-de", "[a.txt|attachment](upload://x.txt)", "[a.txt|attachment](upload://x.txt)", "[a.txt|Anhang](upload://x.txt)"),
        ("en-de", "![Cat|640x480](upload://x.png) Mine", "![Katze|640x480](upload://x.png) Meine", "![Katze](upload://x.png) Meine"),
        ("en-de", "- [x] Back up\n- [ ] Update", "- [x] Sichern\n- [ ] Erneuern", "- [ ] Sichern\n- [ ] Erneuern"),
        ("en-de", "Look:\nhttps://a.org/b\nNice", "Schau:\nhttps://a.org/b\nSchön", "Schau: https://a.org/b\nSchön"),
        ("en-de", "See https://a.org/b now", "Siehe <https://a.org/b> jetzt", "Siehe **https://a.org/b** jetzt"),
        ("en-de", '[quote="al, post:2"]\nHi\n[/quote]\nYes', '[quote="al, post:2"]\nHallo\n[/quote]\nJa', '[quote="al, Beitrag:2"]\nHallo\n[/quote]\nJa'),
    ],
    "number_mismatch": [
        ("en-de", "[quote=al]Use port 81[/quote]Yes", "[quote=al]Use port 81[/quote]Ja", "[quote=al]Nimm Port 18[/quote]Ja"),
    ],
}  # fmt: skip


def get_codes(source, target, pair, policy=None):
    return {finding.code for finding in get_findings(source, target, pair, policy)}


@pytest.mark.parametrize(
    ("code", "pair", "source", "right", "wrong"),
    [(code, *case) for code, cases in CASES.items() for case in cases],
)
def test_only_the_broken_translation_is_flagged(code, pair, source, right, wrong):
    assert get_codes(source, right, pair) & CODES == set()
    assert get_codes(source, wrong, pair) & CODES == {code}


@pytest.mark.parametrize(
    ("pair", "source", "target"),
    [
        ("en-tr", "It is 5% or 12% off", "İndirim %5 veya %12"),
        ("en-de", "It is 100% safe at https://a.org/a%20d", "Es ist 100%ig sicher auf https://a.org/a%20d"),
        ("en-fr", "Join us for #MeToo and #cycling", "Rejoignez-nous pour #MoiAussi et #vélo"),
        ("en-fr", "[Poll] Pick a [date] for it", "[Sondage] Choisissez une [journée]"),
    ],
)
def test_text_that_resembles_syntax_is_not_flagged(pair, source, target):
    assert get_codes(source, target, pair) & CODES == set()


@pytest.mark.parametrize("link", ["https://{}.a.org/b", "https://a.org/{}/b", "https://a.org/b?lang={}&c=1"])
def test_localized_link_is_a_note_that_the_policy_can_turn_off(link):
    row = f"Please read {link.format('en-us')}", f"Bitte lies {link.format('de')}", "en-de"
    assert get_codes(*row) == {"link_localized"}
    assert PairPolicy().severities["link_localized"] == "note"
    assert get_codes(*row, PairPolicy(severities={"link_localized": "off"})) == set()
