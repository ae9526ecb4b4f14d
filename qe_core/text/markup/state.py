"""The parser state of one post, and the spans that the parsers record."""

import html
import re
from collections.abc import Iterable
from dataclasses import dataclass
from operator import attrgetter, itemgetter
from typing import NamedTuple

from qe_core.text.characters import BREAK, FILLER, OBJECT

# Span kinds.
CODE, LOG, ADDRESS, EMOJI, KEY = "code", "log", "address", "emoji", "key"
TAG, UNMATCHED_TAG, ENTITY = "tag", "unmatched_tag", "entity"
CONTENT = "content"  # an inline element with its text; the value names the element
ENTITY_PATTERN = r"&(?:[a-zA-Z][a-zA-Z0-9]{1,9}|#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6});"
_ENTITY = re.compile(ENTITY_PATTERN)
_get_kind_and_value, _is_quote = itemgetter(0, 1), attrgetter("is_quote")

# The start, the end, and the first character of the replacement, which is padded with FILLER.
type Mask = tuple[int, int, str]


class MarkupSpan(NamedTuple):
    """Markup or protected content that a translation must preserve."""

    kind: str
    value: str  # unescaped
    start: int
    end: int


# A MarkupSpan as a plain tuple, which is several times faster to create.
type MarkupSpanTuple = tuple[str, str, int, int]


@dataclass(slots=True)
class Tag:
    name: str  # shared with the matching tag, such as "<b" or "[b:2k9xq1ab"
    is_closing: bool
    value: str  # the normalized form that a translation must preserve
    masked: str  # the replacement in the masked text
    is_void: bool = False  # takes no closing tag
    content_kind: str = ""  # the span kind of its content, if that is protected
    protected_value: tuple[str, str] | None = None
    is_inline: bool = False
    is_quote: bool = False
    is_attributed: bool = False


class Quote(NamedTuple):
    start: int
    end: int
    is_attributed: bool  # names the author of the quoted post


class MarkupState:
    __slots__ = ("original", "quotes", "spans", "tag_starts", "tags", "text")

    def __init__(self, original: str) -> None:
        self.original = self.text = original
        self.spans: list[MarkupSpanTuple] = []
        self.quotes: list[Quote] = []
        self.tags: list[Tag] = []  # formatting tags, not yet paired
        self.tag_starts: list[int] = []

    def apply_masks(self, masks: Iterable[Mask]) -> None:
        """Apply `masks`, which must be sorted and must not overlap."""
        parts: list[str] = []
        text, position = self.text, 0
        for start, end, first in masks:
            parts.append(text[position:start])
            parts.append(first.ljust(end - start, FILLER))
            position = end
        parts.append(text[position:])
        self.text = "".join(parts)

    def add_protected_span(self, kind: str, value: str, start: int, end: int) -> Mask:
        self.spans.append((kind, value, start, end))
        return start, end, OBJECT

    def has_same_spans(self, other: MarkupState) -> bool:
        """Whether `other` has the same span kinds and values in the same order, at any offsets."""
        return list(map(_get_kind_and_value, self.spans)) == list(map(_get_kind_and_value, other.spans))

    def has_quotes(self) -> bool:
        return bool(self.quotes) or any(map(_is_quote, self.tags))


def has_words(text: str) -> bool:
    return any(map(str.isalpha, text.replace(FILLER, "").replace(BREAK, "")))


def unescape(text: str) -> str:
    """Decode only terminated entities, so that `?a=1&copy=2` is unchanged."""
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text) if "&" in text else text


def normalize_code(code: str) -> str:
    """Normalize line endings and strip trailing and surrounding whitespace."""
    return "\n".join(map(str.rstrip, code.strip().splitlines())) if "\n" in code else code.strip()
