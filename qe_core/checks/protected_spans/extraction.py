"""Finds the protected spans of one row, in its markup and in its running text."""

import re
from typing import NamedTuple

import numpy as np

from qe_core.checks.shared.batch_utils import get_masked_text, get_token_indices
from qe_core.data.posts import Side
from qe_core.text import scanner
from qe_core.text.addresses import find_address
from qe_core.text.characters import FILLER
from qe_core.text.markup import state

_MARKUP_KINDS = {
    state.ADDRESS: "link",
    state.CODE: "code",
    state.LOG: "log",
    state.EMOJI: "emoji",
    state.KEY: "key",
}
_DOMAIN = re.compile(r"[\w.-]{2,}\.(?:com|org|net|io|dev|edu|gov|info|app)", re.ASCII)
_FILE_OR_IDENTIFIER = re.compile(
    r"[\w.-]{2,}\.(?:txt|log|ini|cfg|conf|json|ya?ml|toml|xml|html?|css|js|ts|py|php|sh|bat|ps1|exe|dll|msi|apk|dmg"
    r"|iso|zip|gz|pdf|docx?|xlsx?|csv|png|jpe?g|db|sql|sys|dat|bak|tmp|md|env|lock|plist)|[a-zA-Z]\w+_\w{2,}",
    re.ASCII,
)
_ADDRESS = re.compile(r"://|^www\.|@|^[\w.-]+\.[a-z]{2,4}/", re.I)
_PATH = re.compile(r"^[a-zA-Z]:\\|^[~.]|[/\\][^/\\]*\w[^/\\]*[/\\.]\w")
_SCHEME = re.compile(r"https?://\Z")
_MAX_NAME_CHARS = 100
# Options, calls and variables.
_INLINE_CODE = r"\B--[a-z][a-z-]+|\b[a-zA-Z_]\w{2,40}\(\)|\$[A-Z_]{3,}\b"
# The slug of a category or tag. A single word may be a social hashtag, which may be translated.
_HASHTAG = r"\B#[a-z][a-z0-9]+(?:(?:::?|[-_])[a-z0-9]+)+\b"
_INLINE = re.compile(f"(?P<name>{_INLINE_CODE})|(?<![/&])(?P<hashtag>{_HASHTAG})", re.ASCII)
INLINE_PREFILTER_PATTERN = r"--[a-z]|\w\(\)|\$[A-Z_]{3}|\B#[a-z]\w*[-:_]"


class ProtectedSpan(NamedTuple):
    kind: str  # as messages name it: "link", "mention", "code", ...
    value: str
    start: int
    end: int


def mark_protected_tokens(kinds: np.ndarray) -> np.ndarray:
    return (kinds >= scanner.LITERAL) & (kinds <= scanner.EMOJI)


def get_markup_values(side: Side, row: int) -> list[str]:
    return [value for kind, value, _, _ in side.masked_text.spans_by_row[row] if kind in _MARKUP_KINDS]


def is_domain(text: str) -> bool:
    return len(text) <= _MAX_NAME_CHARS and _DOMAIN.fullmatch(text) is not None


def find_spans(side: Side, row: int) -> list[ProtectedSpan]:
    markup_spans = side.masked_text.get_spans(row)
    spans = [
        ProtectedSpan(_MARKUP_KINDS[span.kind], *span[1:])
        for span in markup_spans
        if span.kind in _MARKUP_KINDS
    ]
    text, tokens, indices = get_masked_text(side, row), side.tokens, get_token_indices(side.tokens, row)
    if any(marker in text for marker in ("--", "()", "$", "#")):
        spans += (
            ProtectedSpan(match.lastgroup or "", match[0], *match.span()) for match in _INLINE.finditer(text)
        )
    for token in indices[mark_protected_tokens(tokens.kinds[indices])].tolist():
        token_kind, (start, end) = int(tokens.kinds[token]), tokens.get_span(row, token, token)
        if token_kind != scanner.EMOJI:
            start, end = find_address(text, start, end)
        # After unspaced text, the tokenizer reads ":https:" as an emoji and the rest as a link.
        if token_kind == scanner.LINK and (scheme := _SCHEME.search(text, max(0, start - 8), start)):
            start = scheme.start()
        elif text.startswith("//", end):
            continue
        value = text[start:end].replace(FILLER, "")
        if kind := _classify_token(token_kind, value):
            spans.append(ProtectedSpan(kind, value, start, end))
    return spans


def _classify_token(token_kind: int, text: str) -> str | None:
    """The tokenizer keeps together anything that might be an address. A finding needs more certainty."""
    match token_kind:
        case scanner.LITERAL if is_domain(text):
            return "link"
        case scanner.LITERAL if len(text) <= _MAX_NAME_CHARS and _FILE_OR_IDENTIFIER.fullmatch(text):
            return "name"
        case scanner.EMOJI if not text.isascii() or (len(text) > 3 and text[0] == ":" == text[-1]):
            return "emoji"
        case scanner.LINK if _ADDRESS.search(text):
            return "link"
        case scanner.PATH if _PATH.search(text[:_MAX_NAME_CHARS]):
            return "path"
        case scanner.MENTION if len(text) > 2 or text.isascii():  # not "@" with a Korean particle
            return "mention"
    return None
