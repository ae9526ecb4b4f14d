"""Masking of quoted posts that were deliberately left untranslated."""

from qe_core.text.characters import BREAK, FILLER
from qe_core.text.markup.state import MarkupState, Quote, has_words


def mask_quotes(source: MarkupState, target: MarkupState) -> None:
    """Mask the quotes that the translation left unchanged. A translated quote is checked like other text."""
    source_quotes, target_quotes = _get_outermost(source.quotes), _get_outermost(target.quotes)
    if len(source_quotes) != len(target_quotes):
        return  # a quote was lost or broken, which the checks must report
    quote_pairs = [
        (first, second)
        for first, second in zip(source_quotes, target_quotes, strict=True)
        if _get_content(source, first) == _get_content(target, second)
    ]
    edges = [0, *(edge for quote, _ in quote_pairs for edge in (quote.start, quote.end)), len(source.text)]
    has_reply = any(
        has_words(source.text[start:end]) for start, end in zip(edges[::2], edges[1::2], strict=True)
    )
    # A post that consists only of quotes stays unmasked, unless they name their authors.
    if has_reply or all(quote.is_attributed for quote, _ in quote_pairs):
        source.apply_masks((quote.start, quote.end, BREAK) for quote, _ in quote_pairs)
        target.apply_masks((quote.start, quote.end, BREAK) for _, quote in quote_pairs)


def _get_outermost(quotes: list[Quote]) -> list[Quote]:
    outermost: list[Quote] = []
    for quote in sorted(quotes):
        if not outermost or quote.start >= outermost[-1].end:
            outermost.append(quote)
    return outermost


def _get_content(state: MarkupState, quote: Quote) -> list[str]:
    return state.text[quote.start : quote.end].replace(FILLER, "").split()
