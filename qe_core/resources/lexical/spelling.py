"""A Hunspell dictionary. The model carries a copy, so every machine finds the same misspellings."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from qe_core.arrays.hashing import hash_spans
from qe_core.base.errors import require_extra
from qe_core.text import characters, scanner
from qe_core.text.tokens import Tokens

_CACHE_SIZE = 200_000
_MAX_WORD_CHARS = 60  # a longer word counts as misspelled: Hunspell's compound search would be slow


def load(directory: Path) -> SpellChecker:
    return SpellChecker(directory)


class SpellChecker:
    def __init__(self, directory: Path) -> None:
        require_extra("spelling", "hunspell")
        from hunspell import Hunspell

        self._hunspell = Hunspell("dictionary", hunspell_data_dir=str(directory), system_encoding="utf-8")
        self._is_misspelled = lru_cache(_CACHE_SIZE)(self._look_up)

    def count_misspellings(self, tokens: Tokens) -> np.ndarray:
        """Count each group's words that are not in the dictionary. Links and identifiers are skipped."""
        words = np.flatnonzero(tokens.kinds == scanner.WORD)
        starts, ends, groups = tokens.starts[words], tokens.ends[words], tokens.group_indices[words]
        # The tokenizer splits "don't" and "l'eau", which the dictionary stores whole.
        starts_word = np.ones(len(words), bool)
        starts_word[1:] = (starts[1:] > ends[:-1]) | (groups[1:] > groups[:-1])
        starts, ends = starts[starts_word], ends[np.roll(starts_word, -1)]
        _, first_indices, inverse_indices = np.unique(
            hash_spans(tokens.chars, starts, ends), return_index=True, return_inverse=True
        )
        text = characters.to_string(tokens.chars)
        spans = zip(starts[first_indices].tolist(), ends[first_indices].tolist(), strict=True)
        misspelled = [
            end - start > _MAX_WORD_CHARS or self._is_misspelled(text[start:end]) for start, end in spans
        ]
        return np.bincount(groups[starts_word], np.array(misspelled, bool)[inverse_indices], len(tokens))

    def _look_up(self, word: str) -> bool:
        try:
            return not self._hunspell.spell(word.replace(characters.FILLER, "").replace("’", "'"))
        except UnicodeEncodeError:
            return True  # a letter that the dictionary's encoding lacks
