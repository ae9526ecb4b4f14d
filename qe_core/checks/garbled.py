"""Detection of encoding errors, escapes and leaked tokenizer output in a translation."""

import re
import unicodedata
from collections.abc import Iterator

import numpy as np

from qe_core.base.schema import Finding
from qe_core.checks.shared import scripts
from qe_core.checks.shared.batch_utils import (
    find_marked_rows,
    find_matching_rows,
    get_masked_text,
    get_original_text,
    get_token_indices,
    mark_shared_tokens,
    mark_words,
)
from qe_core.checks.shared.foreign_text import find_foreign_passages
from qe_core.config.policy import PairPolicy
from qe_core.data.posts import Posts
from qe_core.text.excerpts import format_excerpt
from qe_core.text.markup.state import ENTITY, TAG, UNMATCHED_TAG

CODES = ("garbled_text",)

# The second and later bytes of UTF-8, as Windows-1252 shows them.
_CONTINUATION_BYTES = "\x80-\xbf€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ"
_WRONG_ENCODING = "was read in the wrong encoding"
# Each pattern is valid for both Python and RE2.
_DESCRIPTIONS = {
    f"[ÃÂ][{_CONTINUATION_BYTES}]|â€|ðŸ|Å[“’]|ï»¿|(?:[ÐÑØÙ][{_CONTINUATION_BYTES}]){{2}}": _WRONG_ENCODING,
    f"[a-z][ÄÅ][{_CONTINUATION_BYTES}]|[ÄÅ][{_CONTINUATION_BYTES}][a-z]": _WRONG_ENCODING,
    f"(?:[à-í][{_CONTINUATION_BYTES}]{{2}}){{2}}": _WRONG_ENCODING,
    "√[©®†º§∂≥±°]": _WRONG_ENCODING,
    "\ufffd+|[a-zA-Z]\\?[a-z]+\\?|[a-z]\\?\\??[a-z]{2}": "has lost a character",
    "[\x01-\x08\x0e-\x1a\x1c-\x1f\x7f]+": "has a control character",
    r"<unk>|\[UNK\]|\bUNK\b|⁇|\w@@ |▁|@-@| ##[a-z]|<0x[0-9A-F]{2}>": "has the engine's own tokens",
    r"\\u[0-9a-fA-F]{4}|\\x[c-e][0-9a-f]|[.!?:]\\n": "has an escape code",
    r"&(?:amp|quot|apos|#39|lt|gt|nbsp);|& (?:amp|quot|apos|#\d+) ?;": "has an HTML escape",
    "(?: [a-zA-Zà-ü']){9} ": "is spelt out letter by letter",
    r"(?i:__+(?:ph|tag|url|code|placeholder|link)_?\d+_*)|⟦\d+⟧": "has a placeholder that was never filled",
}
_PATTERNS = {re.compile(pattern): description for pattern, description in _DESCRIPTIONS.items()}
_CYRILLIC_START = 0x400


def find_issues(posts: Posts, policy: PairPolicy) -> Iterator[Finding]:
    for row in find_matching_rows(posts.target, "|".join(_DESCRIPTIONS)):
        source = get_original_text(posts.source, row) + get_masked_text(posts.source, row)
        text = get_masked_text(posts.target, row)
        for pattern, description in _PATTERNS.items():
            if (match := pattern.search(text)) and not pattern.search(source):
                start, end = _expand_to_word(text, *match.span())
                message = f"{format_excerpt(text[start:end])} {description}."
                yield Finding(row, "garbled_text", "target", start, end, message)
                break
    yield from _find_entities_in_plain_text(posts)
    yield from _find_foreign_scripts(posts)


def _expand_to_word(text: str, start: int, end: int) -> tuple[int, int]:
    before, after = text[max(0, start - 20) : start], text[end : end + 20]
    return start - len(re.split(r"\s", before)[-1]), end + len(re.split(r"\s", after)[0])


def _find_entities_in_plain_text(posts: Posts) -> Iterator[Finding]:
    for row in posts.source.masked_text.changed_rows:
        entity = next((span for span in posts.target.masked_text.get_spans(row) if span.kind == ENTITY), None)
        if entity and not any(
            kind == ENTITY or (kind in (TAG, UNMATCHED_TAG) and value[0] == "<")
            for kind, value, _, _ in posts.source.masked_text.get_spans(row)
        ):
            message = f"{format_excerpt(entity.value)} is an HTML escape, and the source is not HTML."
            yield Finding(row, "garbled_text", "target", entity.start, entity.end, message)


def _find_foreign_scripts(posts: Posts) -> Iterator[Finding]:
    """Report a few words in a script that neither the source nor the target language uses."""
    tokens, expected = posts.target.tokens, scripts.get_scripts(posts.target.language)
    if not expected or tokens.chars.max(initial=0) < _CYRILLIC_START:
        return
    # Greek letters are also symbols. In a word such as "привet", either end may be the foreign one.
    is_foreign = scripts.mark_foreign_script(tokens, (*expected, "Latn", "Grek"), both_ends=False)
    is_foreign = is_foreign & mark_words(tokens) & ~mark_shared_tokens(tokens, posts.source.tokens)
    for row in find_marked_rows(tokens, is_foreign):
        span = get_token_indices(tokens, row)
        span = span[is_foreign[span]]
        new_scripts = set(map(_get_script_name, tokens.get_token_text(span[0])))
        new_scripts -= {"LATIN", *map(_get_script_name, set(get_original_text(posts.source, row)))}
        if new_scripts and row not in find_foreign_passages(posts, "target"):
            last = span[np.argmax(np.diff(span, append=-1) != 1)]
            start, end = tokens.get_span(row, span[0], last)
            excerpt = format_excerpt(get_masked_text(posts.target, row)[start:end])
            message = f"{excerpt} is in a script that the source does not use."
            yield Finding(row, "garbled_text", "target", start, end, message)


def _get_script_name(character: str) -> str:
    name = unicodedata.name(character, "").partition(" ")[0]
    return "CJK" if name.startswith(("HIRAGANA", "KATAKANA")) else name
