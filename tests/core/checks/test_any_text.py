"""Property-based tests of the checks."""

import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from qe_core.base.schema import CODES, FAULTS, VERDICTS
from qe_core.checks import run_checks
from qe_core.config.glossary import Term
from qe_core.config.policy import PairPolicy
from tests.support.checks import make_posts

FRAGMENTS = (
    "<b>|</b>|<p>|</p>|<code>|</code>|<a href='/x'>|</a>|<img src=a>|<aside>|</aside>|<!--|-->|<|>"
    "|&amp;|&#0;|&#10;|[quote=a]|[/quote]|[code]|[/code]|[b:abcde]|[/b]|[*]|[url=/y]|[/url]|[|]"
    "|](|)|![|`|```|~~~|**|*|_|\\|# |> |- |1. |    |\t|\n|\n\n|\r\n|\r| | |.|, |: |'|\"|?"
    "|3|1,500|2.10|3pm|12:30|1.2.24|0x8F|10MB|$|٣|½|two|deux|million|miles"
    "|not|pas|the|le|is|est|dashboard|translation|Note"
    "|é|e\u0301|İ|Ã©|设置|да|🎉|\0|\u2060|\u2029|\ufffc|\ufffe"
    "|https://a.org/b|@anna|/etc/hosts|--force|\n2025-01-01 10:00:00 ERROR x"
)
texts = st.text() | st.lists(st.sampled_from(FRAGMENTS.split("|")) | st.just("|"), max_size=40).map("".join)
rows = st.lists(st.tuples(texts, texts), min_size=1, max_size=6)
pairs = st.sampled_from(["en-fr", "de-en", "en-es", "en-ja", "und-und"])
POLICY = PairPolicy(terms=(Term("dashboard", ("tableau de bord",), False), Term("C++", ("C++",), True)))


@settings(max_examples=150)
@given(rows, pairs)
def test_every_row_has_a_verdict_and_spans_within_bounds(starter, rows, pair):
    source_lang, target_lang = pair.split("-")
    table = pa.Table.from_pylist(
        [{"source": s, "target": t, "source_lang": source_lang, "target_lang": target_lang} for s, t in rows]
    )
    scored = starter.score(table).to_pylist()
    assert [(row["source"], row["target"]) for row in scored] == rows
    for row in scored:
        assert row["qe_verdict"] in VERDICTS
        for finding in row["qe_findings"]:
            assert finding["code"] in CODES and finding["message"]
            assert 0 <= finding["start"] <= finding["end"] <= len(row[finding["side"]])


@given(rows)
def test_masking_preserves_text_length(rows):
    posts = make_posts(rows)
    for index, side in enumerate((posts.source, posts.target)):
        assert [len(text) for text in side.masked_text.text.to_pylist()] == [len(row[index]) for row in rows]


@given(rows, pairs)
def test_findings_are_independent_of_the_batch(rows, pair):
    together = run_checks(make_posts(rows, pair), POLICY)
    for index, row in enumerate(rows):
        alone = run_checks(make_posts([row], pair), POLICY)
        assert [finding._replace(row=0) for finding in together if finding.row == index] == alone


@given(texts)
def test_same_language_copy_has_no_fault(text):
    codes = {finding.code for finding in run_checks(make_posts([(text, text)], "en-en"), PairPolicy())}
    assert not codes.intersection(FAULTS)
