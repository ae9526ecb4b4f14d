"""The text and the lexicon terms of one row, as the number parsers read them."""

import re
from typing import NamedTuple

from qe_core.checks.numbers.lexicon import Lexicon, Term, load_lexicon
from qe_core.checks.shared.batch_utils import get_masked_text
from qe_core.data.posts import Side
from qe_core.text import characters, scanner
from qe_core.text.addresses import find_address
from qe_core.text.phrases import PhraseMatches

_GAP = re.compile(r"[^\S\n\u2029]{0,20}-? ?")
_PREPOSITION = re.compile(r"d[eio] |d['’]|of |(?:e|ème|st|nd|rd|th|\.|-?[^\W\d]) ")  # or an ordinal's suffix
_FRACTION_ROLES = {"half", "quarter"}
_PLACEHOLDER_INDEX = re.compile(r"(?<=%)\d\$")


class TermMatch(NamedTuple):
    start: int
    end: int
    term: Term
    suffix_length: int


class RowContext:
    """One side of one row: its masked text without addresses, and the terms in it."""

    def __init__(self, side: Side, matches: PhraseMatches, row: int) -> None:
        self.lexicon: Lexicon = load_lexicon(side.language)
        self.text = _get_text(side, row)
        selected, row_start = (
            slice(*matches.offsets[row : row + 2].tolist()),
            int(side.tokens.row_starts[row]),
        )
        self.matches = [
            TermMatch(start - row_start, end - row_start, self.lexicon.terms[index], suffix_length)
            for start, end, index, suffix_length in zip(
                *(each[selected].tolist() for each in matches[:4]), strict=True
            )
        ]
        self.matches_by_start = {match.start: match for match in self.matches}
        self.fractions = {match.start: match for match in self.matches if match.term.roles & _FRACTION_ROLES}
        self._matches_by_end = {match.end + match.suffix_length: match for match in self.matches}

    def skip_gap(self, position: int) -> int:
        """Return the position after the spaces or the hyphen at `position`."""
        return _GAP.match(self.text, position).end()  # type: ignore[union-attr]

    def get_next(self, position: int, skip_preposition: bool = False) -> TermMatch | None:
        """Return the term that follows `position`, with only spaces or a hyphen between them."""
        if not self.matches or position > self.matches[-1].start:
            return None
        start = self.skip_gap(position)
        match = self.matches_by_start.get(start)
        if not match and skip_preposition and (preposition := _PREPOSITION.match(self.text, start)):
            return self.matches_by_start.get(preposition.end())
        return match

    def get_previous(self, position: int) -> TermMatch | None:
        """Return the term that ends at `position`, or one space before it."""
        is_spaced = self.text[position - 1 : position].isspace()
        return self._matches_by_end.get(position - is_spaced)


def _get_text(side: Side, row: int) -> str:
    """Mask addresses and the indices of printf placeholders, whose digits another check compares."""
    text, tokens = get_masked_text(side, row).replace(characters.FILLER, " "), side.tokens
    first, stop = tokens.offsets[row : row + 2].tolist()
    parts: list[str] = []
    position = 0
    for index in (tokens.kinds[first:stop] >= scanner.LINK).nonzero()[0].tolist():
        start, end = find_address(text, *tokens.get_span(row, first + index, first + index))
        parts += text[position:start], characters.OBJECT * (end - start)
        position = end
    text = "".join(parts) + text[position:]
    return _PLACEHOLDER_INDEX.sub(characters.OBJECT * 2, text) if "$" in text else text
