"""Markdown masking, based on pulldown-cmark's events."""

import re
import textwrap
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import pyromark

from qe_core.text import characters
from qe_core.text.characters import BREAK, FILLER
from qe_core.text.markup.state import (
    ADDRESS,
    CODE,
    CONTENT,
    TAG,
    UNMATCHED_TAG,
    MarkupState,
    Mask,
    Quote,
    normalize_code,
)

# A dash or a number starts a list only beside other lines: alone, it is dialogue or a German date.
_ITEM = r"(?:[-*+]|\d{1,3}[.)]) "
PREFILTER_PATTERN = (
    r"`|\]\(|~~|<https?:|(?:^|[^\w*])\*+[^\s*][^*]*\*|(?:^|\s)__?[^\s_][^_]*_|\|\s*:?-"
    rf"|(?m:^ *(?:#+ |>|\[[^\]\n]+\]: *\S|(?:===+|---+)\s*$))"
    rf"|\n *{_ITEM}|^{_ITEM}.*\n|(?:^|\n\r?\n)(?:    |\t)"
)

_OPTIONS = (
    pyromark.Options.ENABLE_TABLES
    | pyromark.Options.ENABLE_STRIKETHROUGH
    | pyromark.Options.ENABLE_TASKLISTS
    | pyromark.Options.ENABLE_GFM  # alerts, such as "> [!NOTE]"
)
_PARSER = pyromark.Markdown(options=_OPTIONS)
_INLINE = {"Emphasis", "Strong", "Strikethrough", "Link", "Image"}
_BOUNDARIES = {"Rule", "TaskListMarker", "HardBreak"}
_PROTECTED_ELEMENTS = {"Code", "CodeBlock", "Image"}
_FORMATTING = {
    "Emphasis": "*italic*",
    "Strong": "**bold**",
    "Strikethrough": "~~struck~~",
    "Link": "[link](address)",
    "Item": "list item",
    "Heading": "heading",
    "BlockQuote": "quotation",
    "TableCell": "table cell",
    "TaskListMarker": "",
}
_HEADING = re.compile("^#{1,6} ", re.M)
# Discourse reads the end of a link's or an image's label as a setting.
_LABEL_DIRECTIVE = re.compile(r"\|(?:attachment|video|audio|\d{1,5}x\d{1,5}(?:, ?\d{1,3} ?%)?)(?=[]|])")
# Backticks that were typed for apostrophes or quotation marks: it`s, `this' and `that'.
_APOSTROPHES = re.compile(r"[a-zA-Z]`[a-zà-ÿ]|.?`[^`]*\s`\w", re.S)
_INDENTED_TEXT = re.compile(rf"\s*(?:[-*+] |\d+\. |[{FILLER}{BREAK}]|[¿¡\"«]?[^\W\d_a-z][^={{}}_$\\<>]*\Z)")


def mask_markdown(state: MarkupState) -> None:
    """Mask everything except the parser's text events, and record the spans in `state`."""
    ascii_text = _to_ascii(state.text)
    has_heading = "](#" in ascii_text and _HEADING.search(ascii_text) is not None
    masks: list[Mask] = []
    position, gap = 0, FILLER  # everything before `position` is kept or masked
    # An event, like the element that it opens or closes, is a name alone or {name: details}.
    events: Iterator[tuple[Any, Any]] = _PARSER.events_with_range(ascii_text)
    for event, byte_range in events:
        if "End" in event:
            if type(closed := event["End"]) is not str or closed not in _INLINE:
                gap = BREAK
            continue
        start, end = byte_range["start"], byte_range["end"]
        if end <= position:
            continue  # inside code or an image
        protected = None
        if "Text" not in event:
            is_opening = "Start" in event
            element = event["Start"] if is_opening else event
            name, detail = (element, None) if type(element) is str else element.popitem()
            is_boundary = name in _BOUNDARIES
            if is_boundary or (is_opening and name not in _INLINE):
                gap = BREAK
            if name in _PROTECTED_ELEMENTS:
                protected = _get_protected_value(state, ascii_text, name, detail, start, end)
            elif is_opening or is_boundary:
                if name in _FORMATTING:
                    _record_formatting(state, ascii_text, name, detail, start, end, has_heading)
                continue
        if start > position:
            masks.append((position, start, gap))
        if protected:
            # The line's end is left, so that what follows a block is not joined to it.
            start = max(start, position)
            stop = start + max(1, len(ascii_text[start:end].rstrip()))
            masks.append(state.add_protected_span(*protected, start, stop))
        position, gap = end, FILLER
    if position < len(ascii_text):
        masks.append((position, len(ascii_text), gap))
    state.apply_masks(masks)


def _to_ascii(text: str) -> str:
    """The parser counts bytes, so it gets one ASCII character for each character of `text`."""
    if text.isascii() and "\0" not in text:
        return text
    return (
        characters.lookup_code_points(_build_ascii_table(), characters.to_code_points(text))
        .tobytes()
        .decode()
    )


@cache
def _build_ascii_table() -> np.ndarray:
    """Map each code point to an ASCII one of the same class in CommonMark's flanking rules."""
    classes = characters.get_character_tables().classes
    table = np.full(len(classes), ord("x"), np.uint8)
    table[(classes == characters.PUNCTUATION) | (classes == characters.PICTOGRAPH)] = ord(",")
    table[classes == characters.SPACE] = ord(" ")
    table[ord("\u200b")] = ord("x")  # the usual fix for emphasis next to CJK punctuation
    table[1:128] = range(1, 128)
    return table


def _get_protected_value(
    state: MarkupState, ascii_text: str, name: str, detail: Any, start: int, end: int
) -> tuple[str, str] | None:
    """Return the span kind and value of code or an image, or None if it is ordinary text."""
    if name == "Image":
        _record_label_directive(state, ascii_text, start, end)
        return ADDRESS, _get_address(state, ascii_text, detail["dest_url"], start, end)
    if name == "Code":
        is_typo = _APOSTROPHES.match(state.text, max(0, start - 1), end + 1)
        return None if is_typo else (CODE, state.original[start:end].strip("`").strip())
    block = state.original[start:end]
    if detail != "Indented":
        fence, block = block[0] * 3, block.partition("\n")[2].rstrip()
        if not block.endswith(fence):
            state.spans.append((UNMATCHED_TAG, fence, start, start + 3))
        block = block.rstrip(fence)
    elif _INDENTED_TEXT.match(state.text[start:end]):
        return None
    return CODE, normalize_code(textwrap.dedent(block))


def _record_formatting(
    state: MarkupState, ascii_text: str, name: str, detail: Any, start: int, end: int, has_heading: bool
) -> None:
    """Record a formatting element as a span."""
    if name == "Link":
        address = _get_address(state, ascii_text, detail["dest_url"], start, end)
        # A link to a heading of the same post follows the heading's translation.
        if not (address.startswith("#") and has_heading):
            state.spans.append((ADDRESS, address, start, end))
        if ascii_text[start] == "<":
            return  # an autolink looks the same as a bare address
        _record_label_directive(state, ascii_text, start, end)
    elif name == "BlockQuote" and detail:
        state.spans.append((TAG, f"[!{detail.upper()}]", start, end))
    elif name == "BlockQuote":
        state.quotes.append(Quote(start, end, False))
    elif name in _INLINE and start and state.text[start - 1].isalnum() and state.text[start - 1].isascii():
        return  # asterisks inside a word are a product, a censored word or German's Nutzer*innen
    if name in _INLINE:
        state.spans.append((CONTENT, _FORMATTING[name], start, end))
    value = f"[{'x' if detail else ' '}]" if name == "TaskListMarker" else _FORMATTING[name]
    state.spans.append((TAG, value, start, end))


def _record_label_directive(state: MarkupState, ascii_text: str, start: int, end: int) -> None:
    if directive := _LABEL_DIRECTIVE.search(ascii_text, start, end):
        state.spans.append((TAG, directive[0].replace(" ", ""), *directive.span()))


def _get_address(state: MarkupState, ascii_text: str, parsed: str, start: int, end: int) -> str:
    index = ascii_text.rfind(parsed, start, end)
    return parsed if index < 0 else state.original[index : index + len(parsed)]
