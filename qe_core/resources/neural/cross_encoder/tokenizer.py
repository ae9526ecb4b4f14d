"""Subword tokenization with XLM-R's vocabulary, shared by training and inference."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

TOKENIZER_FILE = "sentencepiece.bpe.model"
# The longest sequence in training, special tokens included.
MAX_SEQUENCE_LENGTH = 384
SPECIAL_TOKEN_COUNT = 3
_START_ID, _SEPARATOR_ID, _UNKNOWN_ID = 0, 2, 3


class Subwords(NamedTuple):
    ids: list[int]
    offsets: list[tuple[int, int]]  # character range of each subword, with its leading whitespace


class SubwordTokenizer:
    def __init__(self, directory: Path) -> None:
        from sentencepiece import SentencePieceProcessor

        self._processor = SentencePieceProcessor(model_proto=(directory / TOKENIZER_FILE).read_bytes())

    def encode(self, text: str) -> Subwords:
        encoded = self._processor.encode(text, out_type="offset_mapping")
        # XLM-R's embedding rows are SentencePiece's ids plus one, except for the unknown piece.
        return Subwords([piece + 1 if piece else _UNKNOWN_ID for piece in encoded["ids"]], encoded["offsets"])


def join_pair(source_ids: Sequence[int], target_ids: Sequence[int]) -> list[int]:
    """Return `<s> source </s> target </s>`. The target starts at index `len(source_ids) + 2`."""
    return [_START_ID, *source_ids, _SEPARATOR_ID, *target_ids, _SEPARATOR_ID]
