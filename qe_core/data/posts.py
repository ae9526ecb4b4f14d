"""A batch of rows of one language pair, masked and tokenized once for all checks and features."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pyarrow as pa

from qe_core.base.languages import LanguagePair
from qe_core.text.markup import MaskedText, mask_markup
from qe_core.text.tokens import Tokens, tokenize


class Vocabulary(Protocol):
    """The word frequencies of a language."""

    def get_ids(self, tokens: Tokens) -> np.ndarray:
        """Return each token's index in the vocabulary, or -1 if it is unknown."""

    def get_log_probabilities(self, tokens: Tokens) -> np.ndarray:
        """Return each token's log10 unigram probability."""


@dataclass(frozen=True)
class Side:
    """The sources or the targets of a batch."""

    language: str
    text: pa.Array  # the original
    masked_text: MaskedText
    tokens: Tokens  # of `masked_text`, one group for each row
    vocabulary: Vocabulary | None = None  # None if no model knows the language


@dataclass(frozen=True)
class Posts:
    table: pa.Table
    source: Side
    target: Side

    def __len__(self) -> int:
        return self.table.num_rows

    @property
    def pair(self) -> LanguagePair:
        return LanguagePair(self.source.language, self.target.language)


def read_posts(
    table: pa.Table,
    pair: LanguagePair,
    vocabularies: tuple[Vocabulary | None, Vocabulary | None] = (None, None),
) -> Posts:
    """Mask and tokenize `source` and `target`, which must have no nulls. `vocabularies` is in that order."""
    texts = [table[name].cast(pa.large_string()).combine_chunks() for name in ("source", "target")]
    source, target = (
        Side(language, text, masked, tokenize(masked.text), vocabulary)
        for language, text, masked, vocabulary in zip(
            pair, texts, mask_markup(*texts), vocabularies, strict=True
        )
    )
    return Posts(table, source, target)
