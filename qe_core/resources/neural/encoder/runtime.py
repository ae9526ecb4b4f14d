"""Runs a converted encoder."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from qe_core.resources.neural.encoder.conversion import TOKENIZER_FILE

WINDOW_SUBWORDS = 126  # with its two special tokens, the length that these encoders were trained on
_BATCH_SUBWORDS = 1024
_UNKNOWN_TOKENS = ("<unk>", "[UNK]")


class EncodedText(NamedTuple):
    """One text, in the encoder's subwords."""

    embedding: np.ndarray  # the mean of all states, special tokens included, as in sentence-transformers
    states: np.ndarray  # shape (subwords, width)
    ids: np.ndarray


class Encoder:
    """A text's result is the same, bit for bit, whatever else is in its batch."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self.cache: dict[tuple[str, str], Any] = {}  # similarities that training reuses in each fold

    @cached_property
    def _network(self) -> Any:
        import ctranslate2

        # One thread, because a job has one worker for each core.
        return ctranslate2.Encoder(str(self._directory), compute_type="int8", intra_threads=1)

    @cached_property
    def _tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(self._directory / TOKENIZER_FILE)
        tokenizer.padding = tokenizer.truncation = None
        return tokenizer.compile()

    def encode(self, texts: Sequence[str]) -> list[EncodedText]:
        """Encode a long text in windows of equal length, without truncation."""
        # A literal "<s>" is text like any other.
        windows = [
            _split_windows(self._tokenizer.encode(text, encode_special_tokens=True).ids) for text in texts
        ]
        states = self._compute_states({window for parts in windows for window in parts})
        return [
            EncodedText(
                np.concatenate([states[window] for window in parts]).mean(axis=0),
                np.concatenate([states[window][1:-1] for window in parts]),
                np.array([subword for window in parts for subword in window[1:-1]], np.int32),
            )
            for parts in windows
        ]

    def get_char_lengths(self, ids: np.ndarray) -> np.ndarray:
        """Return the number of characters of each subword. An unknown token counts as one."""
        distinct, inverse_indices = np.unique(ids, return_inverse=True)
        subwords = map(self._tokenizer.id_to_token, distinct.tolist())
        texts = (subword.removeprefix("##").lstrip("▁") for subword in subwords)
        return np.array([1 if subword in _UNKNOWN_TOKENS else len(subword) for subword in texts], np.int64)[
            inverse_indices
        ]

    def _compute_states(self, windows: set[tuple[int, ...]]) -> dict[tuple[int, ...], np.ndarray]:
        """Only windows of the very same length share a batch: padding would cost time and change the sums."""
        by_length = defaultdict(list)
        states: dict[tuple[int, ...], np.ndarray] = {}
        for window in windows:
            by_length[len(window)].append(window)
        for length, same_length in by_length.items():
            for start in range(0, len(same_length), _BATCH_SUBWORDS // length):
                batch = same_length[start : start + _BATCH_SUBWORDS // length]
                output = self._network.forward_batch(list(map(list, batch)))
                states.update(zip(batch, np.array(output.last_hidden_state), strict=True))
        return states


def _split_windows(ids: list[int]) -> list[tuple[int, ...]]:
    begin, *subwords, end = ids
    count = max(-(-len(subwords) // WINDOW_SUBWORDS), 1)
    bounds = (len(subwords) * part // count for part in range(count + 1))
    return [(begin, *subwords[start:stop], end) for start, stop in pairwise(bounds)]
