"""Turns the cross-encoder's subword logits into character spans of the original text."""

from typing import NamedTuple

import numpy as np

from qe_core.resources.neural.cross_encoder.runtime import TokenScores
from qe_core.text import characters
from qe_core.text.tokens import Tokens

MAX_SPANS = 3  # on one side of a segment


class ErrorSpan(NamedTuple):
    start: int
    end: int
    text: str


def compute_token_logits(tokens: Tokens, group: int, scores: TokenScores) -> np.ndarray:
    """Return, for each token of `group`, the highest logit of the subwords that overlap it."""
    first, stop = tokens.offsets[group : group + 2]
    if first == stop:
        return np.zeros(0)
    starts, ends = tokens.starts[first:stop], tokens.ends[first:stop]
    # The encoder did not see FILLER, so its offsets index the other characters.
    positions = np.flatnonzero(tokens.chars[starts[0] : ends[-1]] != ord(characters.FILLER))
    character_logits = np.full(ends[-1] - starts[0] + 1, -np.inf)
    for (start, end), logit in zip(scores.offsets, scores.logits.tolist(), strict=True):
        character_logits[positions[start:end]] = logit
    return np.maximum.reduceat(character_logits, np.stack([starts, ends], axis=1).ravel() - starts[0])[::2]


def find_error_spans(tokens: Tokens, group: int, scores: TokenScores, min_logit: float) -> list[ErrorSpan]:
    """Return the runs of tokens with a logit of at least `min_logit`, or else those with the highest.

    A side with no text has one empty span.
    """
    logits, first = compute_token_logits(tokens, group, scores), tokens.offsets[group]
    if not len(logits):
        return [ErrorSpan(0, 0, "")]
    is_suspect = logits >= min(min_logit, logits.max())
    runs = np.flatnonzero(np.diff(is_suspect, prepend=False, append=False)).reshape(-1, 2).tolist()
    runs = sorted(runs, key=lambda run: -logits[run[0] : run[1]].max())[:MAX_SPANS]
    return [
        ErrorSpan(
            *tokens.get_span(group, first + start, first + stop - 1),
            characters.to_string(tokens.chars[tokens.starts[first + start] : tokens.ends[first + stop - 1]]),
        )
        for start, stop in sorted(runs)
    ]
