"""The boundaries of an address within its token.

The tokenizer ends a link, path or mention at the next space. Many languages attach punctuation, particles or
the rest of the sentence to it.
"""

import re
import unicodedata

# Scripts from Greek upward, except Latin Extended Additional, which Vietnamese uses.
_NON_LATIN = "\u0370-\u1dff\u1f00-\u1fff\u2e80-\ud7ff\uf900-\uffdc"
_LEADING_WORD = re.compile(rf"[{_NON_LATIN}]+(?=[a-zA-Z])")
_BOUNDARY = re.compile(
    rf"(?<=[a-zA-Z0-9])[{_NON_LATIN}]|(?P<symbol>[^\w\x00-\x7f])|['’](?=[^\W\d_]{{1,7}}\Z)"
)


def find_address(text: str, start: int, end: int) -> tuple[int, int]:
    """Return the span of the address in the token `text[start:end]`.

    >>> find_address("@devon님", 0, 7), find_address("a.org/faq؟", 0, 10), find_address("a.org/東京", 0, 8)
    ((0, 6), (0, 9), (0, 8))
    """
    if leading_word := _LEADING_WORD.match(text, start, end):
        start = leading_word.end()
    for boundary in _BOUNDARY.finditer(text, start + 1, end):
        if not boundary["symbol"] or unicodedata.category(boundary[0])[0] == "P":
            return start, start + len(text[start : boundary.start()].rstrip(".,:;!?") or text[start])
    return start, end
