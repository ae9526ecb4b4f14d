"""Writes the shards of a split in parallel processes. A shard that exists is not written again."""

import gc
import math
import multiprocessing
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from random import Random
from typing import Literal

from threadpoolctl import threadpool_limits

from qe_core.resources.neural.cross_encoder.embeddings import QuantizedEmbeddings
from qe_core.resources.neural.cross_encoder.tokenizer import SubwordTokenizer
from qe_core.training.finetuning.examples.dataset import encode_examples, save_shard
from qe_core.training.finetuning.examples.example import Example
from qe_core.training.finetuning.examples.parallel import collect_sentence_pairs
from qe_core.training.finetuning.examples.rated import (
    convert_row,
    generate_training_examples,
    generate_transfer_examples,
)
from qe_core.training.finetuning.examples.rated_rows import Row
from qe_core.training.finetuning.examples.synthetic import SentencePair, SyntheticSampler

type Split = Literal["training", "transfer", "validation"]
type ExampleSource = Callable[[SubwordTokenizer, Random], Iterator[Example]]

_ROWS_PER_SHARD = 15_000
_MIN_PARALLEL_EXAMPLES = 10_000  # fewer take less time than starting processes
_SYNTHETIC_EXAMPLES_PER_ROUND = 1_000_000  # a round has one shard of each language
# A language's share of the synthetic examples grows with this power of its number of sentence pairs.
_SIZE_EXPONENT = 0.5


def write_split(
    split: Split,
    rated: list[Row],
    parallel: list[Row],
    synthetic_count: int,
    vocabulary_directory: Path,
    output_directory: Path,
) -> None:
    """`vocabulary_directory` has the tokenizer, and the embeddings by which substitutes are chosen."""
    held_out = split == "validation"
    pairs = collect_sentence_pairs(parallel, rated, held_out=held_out)
    shares = {language: len(entries) ** _SIZE_EXPONENT for language, entries in pairs.items()}
    output_directory.mkdir(parents=True, exist_ok=True)
    tasks: list[tuple[ExampleSource, list[Path]]] = []
    shard_count = -(-synthetic_count // _SYNTHETIC_EXAMPLES_PER_ROUND)
    for language in sorted(shares, key=shares.__getitem__, reverse=True):
        count = math.ceil(synthetic_count * shares[language] / sum(shares.values()) / shard_count)
        source = _SyntheticSource(language, pairs[language], count, split == "transfer", vocabulary_directory)
        names = [f"synthetic-{index:03d}-{language}.npz" for index in range(shard_count)]
        tasks.append((source, [output_directory / name for name in names]))
    rows = [row for row in rated if row["is_held_out"] == held_out]
    generate = {
        "training": generate_training_examples,
        "transfer": generate_transfer_examples,
        "validation": _convert_rows,
    }[split]
    for start in range(0, len(rows), _ROWS_PER_SHARD):
        path = output_directory / f"rated-{start:08d}.npz"
        tasks.append((partial(generate, rows[start : start + _ROWS_PER_SHARD]), [path]))

    if synthetic_count + len(rows) < _MIN_PARALLEL_EXAMPLES:
        for task in tasks:
            _write_shards(*task, vocabulary_directory)
        return
    # The corpus is millions of acyclic tuples, which each garbage collection would traverse.
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn"), initializer=gc.disable) as pool:
        for future in [pool.submit(_write_shards, *task, vocabulary_directory) for task in tasks]:
            future.result()


@dataclass
class _SyntheticSource:
    """Builds its sampler on the first call, which is in the worker process."""

    language: str
    pairs: list[SentencePair]
    count: int
    allow_unlabelled: bool
    vocabulary_directory: Path
    sampler: SyntheticSampler | None = None

    def __call__(self, tokenizer: SubwordTokenizer, rng: Random) -> Iterator[Example]:
        if self.sampler is None:
            embeddings = QuantizedEmbeddings.load(self.vocabulary_directory)
            self.sampler = SyntheticSampler(self.language, self.pairs, tokenizer, embeddings)
        for _ in range(self.count):
            yield self.sampler.sample_example(rng, allow_unlabelled=self.allow_unlabelled)


_load_tokenizer = cache(SubwordTokenizer)


def _write_shards(source: ExampleSource, paths: list[Path], vocabulary_directory: Path) -> None:
    tokenizer = _load_tokenizer(vocabulary_directory)
    with threadpool_limits(1):
        for path in paths:
            if not path.exists():
                examples = source(tokenizer, Random(f"{path.parent.name}/{path.name}"))
                save_shard(encode_examples(examples, tokenizer), path)


def _convert_rows(rows: list[Row], tokenizer: SubwordTokenizer, rng: Random) -> Iterator[Example]:
    return (convert_row(row, tokenizer) for row in rows)
