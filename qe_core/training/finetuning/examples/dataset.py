"""Tokenized examples as flat arrays, stored in shards."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from qe_core.base.atomic import write_atomically
from qe_core.resources.neural.cross_encoder.outputs import ERROR_KINDS
from qe_core.resources.neural.cross_encoder.tokenizer import (
    MAX_SEQUENCE_LENGTH,
    SPECIAL_TOKEN_COUNT,
    SubwordTokenizer,
    join_pair,
)
from qe_core.training.finetuning.examples.example import UNKNOWN, Example, Word, join_words

# `token_ids` and `token_labels` have an entry for each token, and the other arrays one for each example.
type Dataset = dict[str, np.ndarray]

NO_KIND = -1
_DTYPES = {
    "token_ids": np.int32,
    "token_labels": np.float16,
    "lengths": np.int64,
    "target_starts": np.int64,
    "labels": np.float32,
    "kinds": np.int64,
    "weights": np.float32,
    "groups": np.bytes_,
}


def encode_examples(examples: Iterable[Example], tokenizer: SubwordTokenizer) -> Dataset:
    """Examples over `MAX_SEQUENCE_LENGTH` are skipped: truncation would falsify their labels."""
    columns: dict[str, list] = {name: [] for name in _DTYPES}
    for example in examples:
        source_ids, source_labels = _encode_words(example.source, tokenizer)
        target_ids, target_labels = _encode_words(example.target, tokenizer)
        length = len(source_ids) + len(target_ids) + SPECIAL_TOKEN_COUNT
        if length > MAX_SEQUENCE_LENGTH:
            continue
        columns["token_ids"] += join_pair(source_ids, target_ids)
        columns["token_labels"] += [UNKNOWN, *source_labels, UNKNOWN, *target_labels, UNKNOWN]
        columns["lengths"].append(length)
        columns["target_starts"].append(len(source_ids) + 2)
        columns["labels"].append((example.major, example.severity, example.meaning))
        columns["kinds"].append(ERROR_KINDS.index(example.kind) if example.kind else NO_KIND)
        columns["weights"].append(example.weight)
        columns["groups"].append(example.group.encode())
    dataset = {name: np.array(values, _DTYPES[name]) for name, values in columns.items()}
    return dataset | {"labels": dataset["labels"].reshape(-1, 3)}


def save_shard(dataset: Dataset, path: Path) -> None:
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        np.savez(file, allow_pickle=False, **dataset)


def load_shards(paths: Iterable[Path]) -> Dataset:
    shards = [dict(np.load(path)) for path in sorted(paths)]
    return {name: np.concatenate([shard[name] for shard in shards]) for name in shards[0]}


def _encode_words(words: list[Word], tokenizer: SubwordTokenizer) -> tuple[list[int], list[float]]:
    """A subword has the label of the word that contains its last character."""
    character_labels = []
    for word in words:
        character_labels += [word.label] * (len(word.text) + len(word.space))
    subwords = tokenizer.encode(join_words(words))
    return subwords.ids, [character_labels[max(0, end - 1)] for _, end in subwords.offsets]
