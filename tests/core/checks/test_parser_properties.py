"""Long property-based runs of the markup and number parsers, with the checks that use them."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from qe_core.checks import markup, numbers, protected_spans
from qe_core.config.policy import PairPolicy
from tests.support.checks import make_posts

MARKUP = (
    "<b>~</b>~<p>~</p>~<kbd>~</kbd>~Ctrl~<sup>~</sup>~<code>~</code>~<a href='/x'>~<a class=anchor href=#a>"
    "~</a>~<img src=a>~<aside>~</aside>~<x id='1'/>~/>~<!--~-->~<~>~&amp;~&#0;~[quote=a]~[/quote]~[code]"
    "~[/code]~[b]~[/b]~- ~- [x] ~1. ~    ~\t~\n~\n\n~\r\n~ ~ ~.~'~\"~?~：~。~%s~%1$s~%(a)s~%A_B%~%~{~}"
    "~{n, plural, other {~{a}~// ~/* ~ */~https://a.org/en/b~https://a.org/fr/b~@anna~님~/etc/hosts~-Ordner"
    "~#tag~--force~\n$ make~word~设置~é~e\u0301~🎉~\0~\u2060~\u2029~\ufffc"
)
NUMBERS = (
    "0~1~2~3~12~24~05~000~1980s~1,500~2.10~12:30~1.2.24~99999999999999999~0x8F~Q2~v~x~h~k~٣~３~𝟗~²~½~٫~٬"
    "~，~.~,~:~-~ ~ ~ ~\n~$~€~%~°F~'~pm~a.m.~miles~MB~million~hundred~two~twenty~half~quarter~third~days"
    "~June~Friday~midnight~version~IV~halb~zehn~Uhr~mille~тысяч~вечера~万~億~千~三~十~半~時~分~午後~割~折"
    "~令和~만~시~이~लाख~ألف~thứ 2~<b>~</b>~<td>~https://a.org/1"
)
LANGUAGE_CODES = "en fr de es pt it nl pl ru uk cs tr sv ar hi id vi ja zh ko th fi und"
LANGUAGES = st.sampled_from(LANGUAGE_CODES.split())
CHECKS = markup, numbers, protected_spans


@st.composite
def draw_row(draw, fragments):
    """Draw a source, and a target that is an edit of it, so that the sides have something to compare."""
    fragment = st.sampled_from(fragments.split("~")) | st.characters(exclude_categories=["Cs"])
    source = draw(st.lists(st.sampled_from(fragments.split("~")), max_size=30))
    start = draw(st.integers(0, len(source)))
    end = draw(st.integers(start, len(source)))
    return "".join(source), "".join(source[:start] + draw(st.lists(fragment, max_size=8)) + source[end:])


def find_issues(posts):
    return [finding for check in CHECKS for finding in check.find_issues(posts, PairPolicy())]


def verify_rows(rows, pair):
    posts = make_posts(rows, pair)
    for index, side in enumerate((posts.source, posts.target)):
        assert [len(text) for text in side.masked_text.text.to_pylist()] == [len(row[index]) for row in rows]
        for row, spans in side.masked_text.spans_by_row.items():
            assert all(0 <= start <= end <= len(rows[row][index]) for _, _, start, end in spans)
    findings = find_issues(posts)
    for finding in findings:
        assert 0 <= finding.start < finding.end <= len(rows[finding.row][finding.side == "target"])
    last_row = [finding._replace(row=0) for finding in findings if finding.row == len(rows) - 1]
    assert find_issues(make_posts(rows[-1:], pair)) == last_row
    language = pair.partition("-")[0]
    assert find_issues(make_posts([(target, target) for _, target in rows], f"{language}-{language}")) == []


@pytest.mark.parametrize("fragments", [MARKUP, NUMBERS], ids=["markup", "numbers"])
@pytest.mark.parametrize("example_count", [25, pytest.param(5000, marks=pytest.mark.soak)])
def test_spans_lie_inside_their_text_and_rows_are_independent(fragments, example_count):
    @settings(max_examples=example_count, suppress_health_check=[HealthCheck.too_slow])
    @given(st.lists(draw_row(fragments), min_size=1, max_size=8), LANGUAGES, LANGUAGES)
    def verify(rows, source_language, target_language):
        verify_rows(rows, f"{source_language}-{target_language}")

    verify()
