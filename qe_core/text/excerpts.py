"""Excerpts of users' text for finding messages."""

import re

from qe_core.text import characters

_MAX_EXCERPT_CHARS = 60


def format_excerpt(text: str) -> str:
    """Return `text` in quotation marks, on one line and truncated."""
    line = re.sub(
        r"[\s\x00-\x1f\x7f-\x9f]+", " ", text[: 8 * _MAX_EXCERPT_CHARS].replace(characters.FILLER, "")
    ).strip()
    return f"“{line}”" if len(line) <= _MAX_EXCERPT_CHARS else f"“{line[: _MAX_EXCERPT_CHARS - 1]}…”"
