import pytest

from tests.support.checks import get_findings, get_flagged_text


@pytest.mark.parametrize(
    ("code", "source", "target", "expected"),
    [
        (
            "link_mismatch",
            "See https://a.org/t/12 now",
            "Voir https://a.org/t/123 ici",
            "https://a.org/t/123",
        ),
        ("link_mismatch", "See https://a.org/Ab now", "Voir https://a.org/ab ici", "https://a.org/ab"),
        ("link_mismatch", "See [it](/t/é1) now", "Voir [ça](/t/è1) ici", "[ça](/t/è1)"),
        ("link_mismatch", "Thanks @maria for it", "Merci Maria pour ça", "@maria"),
        ("link_mismatch", "Edit /etc/hosts now", "Modifiez /etc/hôtes ici", "/etc/hôtes"),
        ("code_changed", "Run `ls -l` now", "Lancez `ls -a` ici", "`ls -a`"),
        ("code_changed", "Add --force to it", "Ajoutez-y --forcer", "--forcer"),
        ("code_changed", "Hello {name}, come in", "Bonjour {nom}, entrez", "{nom}"),
        ("code_changed", "Run:\n$ make clean", "Lancez :\n$ faire propre", "$ faire propre"),
        ("markup_broken", "It is <b>very</b> slow", "C'est <b>très lent", "<b>"),
        ("markup_broken", "<b><i>It</i></b> is slow", "<b><i>C'est</b></i> lent", "<i>"),
        ("markup_broken", "It is **very** slow", "C'est ** très ** lent", "** très **"),
        ("markup_broken", "Run `ls -l` now", "Lancez ls -l ici", "`ls -l`"),
        ("markup_broken", "Run:\n```\nls\n```\nNow", "Lancez :\n```\nls\nIci", "```"),
        ("markup_broken", "[color=red]Go[/color]", "[color=rouge]Va[/color]", "[color=red]"),
        ("markup_broken", 'See <a href="/a">it</a>', "Voir <a href=« /a »>ça</a>", '<a href="/a">'),
        ("omission", "[list][*]Open[*]Pick[*]Wait[/list]", "[list][*]Ouvrez[*]Attendez[/list]", "[*]"),
        ("markup_broken", "Well done 🎉", "Bien joué", "🎉"),
    ],
)
def test_changed_span_is_located(code, source, target, expected):
    assert get_flagged_text(code, source, target) == [expected]


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("Did you try https://a.org/faq?", "As-tu essayé https://a.org/faq ?"),
        ("[One](/a) then [two](/b)", "[Deux](/b) après [un](/a)"),
        ("<p>One.</p><p>Two.</p>", "<p>Un et deux.</p>"),
        ("It is <strong>big</strong>", "C'est <b>grand</b>"),
        ("The <div> is left open", "Le <div> reste ouvert"),
        ("Run <code>a &amp;&amp; b</code> now", "Lancez <code>a && b</code> ici"),
        ("Run:\r\n```\r\na\r\nb\r\n```", "Lancez :\n```\na\nb\n```"),
        ("It`s big and it`s red", "Il est grand et rouge"),
        ("Turn it on/off and/or wait", "Allumez/éteignez et/ou attendez"),
        ("All users and admins", "Les utilisateur*ices et admin*es"),
    ],
)
def test_invisible_differences_are_not_flagged(source, target):
    assert get_findings(source, target) == []


def test_message_shows_where_long_code_differs():
    code = "x = 1\n" * 40
    (finding,) = get_findings(f"Run:\n```\n{code}end\n```", f"Lancez :\n```\n{code}fin\n```")
    assert "end”" in finding.message and "fin”" in finding.message
