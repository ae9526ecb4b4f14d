import re

import pyarrow as pa
import pytest

from qe_core.text.characters import BREAK, FILLER, OBJECT
from qe_core.text.markup import mask_markup


def get_masked_text(source, target=None):
    """Return the masked source, with a pilcrow between blocks and # for each protected span."""
    masked, _ = mask_markup(pa.array([source]), pa.array([source if target is None else target]))
    text = masked.text[0].as_py()
    assert len(text) == len(source)
    return re.sub(rf"\s*{BREAK}\s*", "¶", text.replace(FILLER, "").replace(OBJECT, "#")).strip("¶\n")


@pytest.mark.parametrize(
    "text",
    [
        "a < b && c > d",
        "if x<a and y>b then stop",
        "Replace <username> and press <Enter>",
        "[Solved] use a[i] and b[s]",
        "- Yes, he said.",
        "3. Oktober ist frei.",
        "It is 3 * 4 * 5, or *.tmp",
        "AT&T; R&D",
        "WARNING: this is prose.",
    ],
)
def test_plain_text_is_unchanged(text):
    assert get_masked_text(text, "autre") == text


@pytest.mark.parametrize(
    ("post", "expected"),
    [
        ("# Été\n\nSo **très** [bien](/a) `x`", "Été¶So très bien #"),
        ("- one\n- two\n\n| a | b |\n|---|---|\n| c | d |", "one¶two¶a¶b¶c¶d"),
        ("Run:\n\n```html\n<b>x</b>\n```\nNow", "Run:¶#¶Now"),
        ("Run:\n\n    ls -l\n\nNow", "Run:¶#¶Now"),
        ("Hello,\n\n    My printer is off.", "Hello,¶My printer is off."),
        ("<p>l'<b>eau</b> &amp; d&eacute;j&agrave;<br>*a*</p>", "l'eau & déjà¶*a*"),
        ("<p>Run</p><pre><code>a &lt; b</code></pre>", "Run¶#"),
        ("[b:2k9xq1ab]Go[/b:2k9xq1ab] [code][b]`x[/code]", "Go #"),
        ("[list][*]one[*]two[/list:u:2k9xq1ab]", "one¶two"),
        ("See [code](https://a.org) [b]now[/b]", "See code now"),
        ("It dies:\n[10:00:01] no disk\n[10:00:02] bye\nWhy?", "It dies:\n#\nWhy?"),
    ],
)
def test_markup_is_masked_in_place(post, expected):
    assert get_masked_text(post) == expected


def test_ambiguous_line_is_code_only_if_target_has_it_verbatim():
    assert get_masked_text("Try:\ngit pull again", "Essayez :\ngit pull again") == "Try:\n#"
    assert get_masked_text("Try:\ngit pull fails", "Essayez :\ngit pull échoue") == "Try:\ngit pull fails"


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ("[quote=a]Old [quote=b]x[/quote][/quote]New", "[quote=a]Old [quote=b]x[/quote][/quote]Neuf", "New"),
        ("[quote=a]Old[/quote]New", "[quote=a]Vieux[/quote]Neuf", "Old¶New"),
        (
            '<aside class="quote"><p>Old</p></aside><p>New</p>',
            "<aside><p>Old</p></aside><p>Neuf</p>",
            "New",
        ),
        ("> Old\n\nNew", "> Old\n\nNeuf", "New"),
        ("> Old\n\nNew", "> Vieux\n\nNeuf", "Old¶New"),
        ("[quote=a]Old[/quote]", "[quote=a]Vieux[/quote]", "Old"),
        ("[quote=a]Old[/quote] +1", "[quote=a]Old[/quote] +1", "+1"),
        ("[quote=a]Old[/quote]New", "Neuf", "Old¶New"),
    ],
)
def test_quote_masking(source, target, expected):
    assert get_masked_text(source, target) == expected


def test_deep_nesting_needs_no_recursion():
    assert get_masked_text("<div>" * 20_000 + "deep" + "</div>" * 20_000) == "deep"
    assert get_masked_text("> " * 20_000 + "deep") == "deep"


def test_oversized_entity_is_not_decoded():
    assert get_masked_text(f"Run <code>&#{'9' * 5000};</code>") == "Run #"
