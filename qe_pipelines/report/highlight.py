"""Splits a post at its findings' offsets. JavaScript cannot: it indexes strings in UTF-16 units."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

MAX_FULL_TEXT_CHARS, CONTEXT_CHARS = 2000, 200
WIDE_SHARE = 0.8

type FragmentKind = Literal["plain", "wide", "mark", "gap"]


def split_highlights(text: str, spans: Sequence[tuple[int, int]]) -> list[tuple[FragmentKind, str]]:
    """Split `text` into fragments. A span over most of it is "wide", so narrower ones inside stay visible.

    >>> split_highlights("It costs 22.6 euros", [(9, 13)])
    [('plain', 'It costs '), ('mark', '22.6'), ('plain', ' euros')]
    """
    boundaries = sorted(
        {0, len(text), *(min(max(offset, 0), len(text)) for span in spans for offset in span)}
    )
    fragments: list[tuple[FragmentKind, str]] = []
    for start, end in pairwise(boundaries):
        widths = [last - first for first, last in spans if first <= start and end <= last]
        kind: FragmentKind = (
            "plain" if not widths else "wide" if min(widths) >= WIDE_SHARE * len(text) else "mark"
        )
        hidden_count = end - start - 2 * CONTEXT_CHARS
        if len(text) <= MAX_FULL_TEXT_CHARS or hidden_count < CONTEXT_CHARS:
            fragments.append((kind, text[start:end]))
        else:
            fragments += [
                (kind, text[start : start + CONTEXT_CHARS]),
                ("gap", f"{hidden_count:,} more characters"),
                (kind, text[end - CONTEXT_CHARS : end]),
            ]
    return fragments
