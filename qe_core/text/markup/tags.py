"""HTML and BBCode masking. A standard parser would repair the malformed tags that the checks must see."""

import re
from functools import lru_cache

from qe_core.text.characters import FILLER, OBJECT
from qe_core.text.markup.state import (
    CONTENT,
    ENTITY,
    ENTITY_PATTERN,
    KEY,
    MarkupState,
    Tag,
    normalize_code,
    unescape,
)
from qe_core.text.markup.tag_syntax import BB_NAMES, DATE_DIRECTIVES, HTML_BLOCKS, HTML_NAMES, parse_tag

HTML_PREFILTER_PATTERN = rf"(?i:</?(?:{HTML_NAMES})[\s/>])|<!--|{ENTITY_PATTERN}"
BBCODE_PREFILTER_PATTERN = rf"\[(?:/(?i:{BB_NAMES})|\*)[:\]]|\[(?:{DATE_DIRECTIVES})(?:=| \w+=)"

# No alternative can pass the next opening bracket, so the scan is linear even if nothing is closed.
_ANY_HTML = r"</?[a-zA-Z][^<>]*+>|<!--[^<>]*+>"
_MARKDOWN_CODE = r"```(?s:.*?)(?:```|\Z)|`(?<![^\W_]`)[^`\n]++`"
_LEXEME = re.compile(rf"{_ANY_HTML}|\[[^\[\]\n]++\]|{ENTITY_PATTERN}|{_MARKDOWN_CODE}")
_RENDERED_LEXEME = re.compile(rf"{_ANY_HTML}|{ENTITY_PATTERN}")
_MARKDOWN_ADDRESS = ("(http", "(/")  # [code](https://...) is a link, not BBCode
_RENDERED = re.compile(rf"\s*<(?:{HTML_BLOCKS})[\s>]")


def is_rendered(text: str) -> bool:
    """Whether `text` is entirely HTML, in which asterisks and backticks are literal."""
    return _RENDERED.match(text) is not None and text.rstrip().endswith(">") and "```" not in text


def mask_tags(state: MarkupState, rendered: bool, bbcode: bool) -> None:
    text, spans = state.original, state.spans
    search = (_RENDERED_LEXEME if rendered and not bbcode else _LEXEME).search
    never_closed: set[str] = set()
    parts: list[str] = []
    position = end = 0
    while match := search(text, end):
        start, end = match.span()
        opening = text[start]
        if opening == "`":
            continue  # tags inside Markdown's code are code
        if opening == "&":
            if len(decoded := unescape(match[0])) != 1:
                continue
            spans.append((ENTITY, match[0], start, end))
            # The tokenizer looks at what follows an apostrophe or a dot, so there the filler goes first.
            masked = (decoded.ljust if decoded.isalpha() else decoded.rjust)(end - start, FILLER)
        elif (tag := parse_tag(match[0])) is None or (
            opening == "[" and (not bbcode or text.startswith(_MARKDOWN_ADDRESS, end))
        ):
            end = start + 1
            continue
        elif (
            tag.content_kind
            and not tag.is_closing
            and (closing := _find_closing(tag, text, end, never_closed))
        ):
            content, end = text[end : closing.start()], closing.end()
            if opening == "<" and "<" in content:
                content = re.sub(_ANY_HTML, "", content)
            spans.append((tag.content_kind, normalize_code(unescape(content)), start, end))
            masked = OBJECT.ljust(end - start, FILLER)
        elif tag.protected_value and tag.is_void:
            spans.append((*tag.protected_value, start, end))
            masked = OBJECT.ljust(end - start, FILLER)
        else:
            if tag.protected_value:
                spans.append((*tag.protected_value, start, end))
            if tag.is_closing and tag.is_inline and state.tags:
                _record_content(state, tag, start, end)
            state.tags.append(tag)
            state.tag_starts.append(start)
            masked = tag.masked
        parts.append(text[position:start])
        parts.append(masked)
        position = end
    parts.append(text[position:])
    state.text = "".join(parts)


def _record_content(state: MarkupState, closing: Tag, start: int, end: int) -> None:
    """Record the element that `closing`, at `start:end`, ends, if it contains no other tag."""
    opening, opening_start = state.tags[-1], state.tag_starts[-1]
    if opening.name == closing.name and not opening.is_closing:
        state.spans.append((CONTENT, opening.value, opening_start, end))
        if opening.name == "<kbd":
            key = state.original[opening_start + len(opening.masked) : start]
            state.spans.append((KEY, unescape(key).strip(), opening_start, end))


def _find_closing(tag: Tag, text: str, start: int, never_closed: set[str]) -> re.Match[str] | None:
    """Find the closing tag of a protected element. Failures are cached in `never_closed`."""
    name = tag.name.partition(":")[0]
    if name in never_closed:
        return None
    if not (closing := _compile_closing_pattern(name).search(text, start)):
        never_closed.add(name)
    return closing


@lru_cache
def _compile_closing_pattern(name: str) -> re.Pattern[str]:
    return re.compile(
        rf"</{name[1:]}\s*>" if name[0] == "<" else rf"\[/{name[1:]}(?::\w{{1,10}}){{0,2}}\]", re.I
    )
