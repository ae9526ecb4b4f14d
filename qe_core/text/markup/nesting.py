"""Stack-based tag pairing. Unlike a tree builder, it keeps the offsets of unmatched tags."""

from collections import defaultdict

from qe_core.text.markup.state import TAG, UNMATCHED_TAG, MarkupSpanTuple, MarkupState, Quote, Tag


def pair_tags(state: MarkupState) -> None:
    """Add the paired tags, unmatched tags and quotes to `state`."""
    spans: list[MarkupSpanTuple] = []
    stack: list[tuple[Tag, int, int]] = []
    depths: dict[str, int] = defaultdict(int)
    for tag, start in zip(state.tags, state.tag_starts, strict=True):
        end = start + len(tag.masked)
        if tag.is_void:
            if tag.value and not tag.is_closing:
                spans.append((TAG, tag.value, start, end))
        elif not tag.is_closing:
            stack.append((tag, start, end))
            depths[tag.name] += 1
        elif not depths[tag.name]:
            spans.append((UNMATCHED_TAG, tag.value, start, end))
        else:
            is_match = False
            while not is_match:
                inner, inner_start, inner_end = stack.pop()
                depths[inner.name] -= 1
                is_match = inner.name == tag.name
                spans.append((TAG if is_match else UNMATCHED_TAG, inner.value, inner_start, inner_end))
            if inner.is_quote:
                state.quotes.append(Quote(inner_start, end, inner.is_attributed))
    spans += ((UNMATCHED_TAG, tag.value, start, end) for tag, start, end in stack)
    state.spans[:0] = spans
