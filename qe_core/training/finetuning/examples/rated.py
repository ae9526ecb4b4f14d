"""Examples from rated translations, and variants of them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from random import Random

import numpy as np

from qe_core.resources.neural.cross_encoder.tokenizer import SubwordTokenizer
from qe_core.training.finetuning.examples.example import (
    UNKNOWN,
    Example,
    Word,
    concatenate_words,
    set_labels,
    split_words,
)
from qe_core.training.finetuning.examples.noise import add_noise
from qe_core.training.finetuning.examples.rated_rows import Row

_NOISY_SHARE = 0.3
_TOKENIZATION_SPACE = re.compile(r" (?=[.,!?;:%)\]]|'\w|n't)|(?<=[(\[]) ")
_CJK_SPACE = re.compile(r"(?<=[\u3000-\u9fff\uff00-\uffef]) | (?=[\u3000-\u9fff\uff00-\uffef])")


def detokenize(text: str) -> str:
    return _CJK_SPACE.sub("", _TOKENIZATION_SPACE.sub("", text))


def convert_row(row: Row, tokenizer: SubwordTokenizer) -> Example:
    source = split_words(row["source"], row["source_lang"], tokenizer)
    target = split_words(row["target"], row["target_lang"], tokenizer)
    has_clean_spans = row["spans"] is not None and row["is_clean"]
    return Example(
        source if has_clean_spans else set_labels(source, UNKNOWN),
        set_labels(target, UNKNOWN) if row["spans"] is None else _label_spans(target, row),
        row["group"],
        major=row["major"],
        severity=row["severity"],
        kind=row["kind"],
        weight=row["weight"],
    )


def generate_training_examples(
    rows: list[Row], tokenizer: SubwordTokenizer, rng: Random
) -> Iterator[Example]:
    """Yield each row as rated and with source noise. The two share the row's sampling weight."""
    for row in rows:
        # Some sets are tokenized, which the model must not use to tell them from the others.
        natural = row if row["spans"] is not None else row | {"target": detokenize(row["target"])}
        plain = convert_row(rng.choice((row, natural)), tokenizer)
        noisy = add_noise(convert_row(natural, tokenizer), row["source_lang"], row["target_lang"], rng)
        yield replace(plain, weight=plain.weight * (1 - _NOISY_SHARE))
        yield replace(noisy, weight=noisy.weight * _NOISY_SHARE)


def generate_transfer_examples(
    rows: list[Row], tokenizer: SubwordTokenizer, rng: Random
) -> Iterator[Example]:
    """Yield new pairs with real translation errors, for a teacher to label.

    A pair is a row reversed, two translations of one source into different languages, or two rows joined.
    """
    by_source, by_group = defaultdict(list), defaultdict(list)
    for row in rows:
        by_source[row["source"]].append(row)
        by_group[row["group"]].append(row)

    def get_words(row: Row, side: str) -> list[Word]:
        return set_labels(split_words(detokenize(row[side]), row[f"{side}_lang"], tokenizer), UNKNOWN)

    for row in rows:
        if rng.random() > row["weight"] / 2:
            continue
        source, target = get_words(row, "source"), get_words(row, "target")
        sibling = rng.choice(by_source[row["source"]])
        if sibling["target_lang"] != row["target_lang"] and rng.random() < 0.6:
            yield Example(get_words(sibling, "target"), target)
        elif rng.random() < 0.7:
            yield Example(target, source)
        else:
            other = rng.choice(by_group[row["group"]])
            yield Example(
                concatenate_words(source, get_words(other, "source"), row["source_lang"]),
                concatenate_words(target, get_words(other, "target"), row["target_lang"]),
            )


def _label_spans(words: list[Word], row: Row) -> list[Word]:
    character_labels = np.zeros(len(row["target"]))
    for start, end, label in row["spans"]:
        character_labels[int(start) : int(end)] += label
    labels, offset, result = character_labels.clip(max=1).tolist(), 0, []
    for word in words:
        start = row["target"].index(word.text, offset)
        offset = start + len(word.text)
        result.append(Word(word.text, word.space, max(labels[start:offset])))
    return result
