"""The held-out rows on which the risk heads are fitted and calibrated."""

from collections import defaultdict
from pathlib import Path
from random import Random

import pyarrow as pa

from qe_core.resources.neural.cross_encoder.embeddings import QuantizedEmbeddings
from qe_core.resources.neural.cross_encoder.tokenizer import SubwordTokenizer
from qe_core.training.finetuning.examples.example import SYNTHETIC_GROUP, Example, join_words, split_words
from qe_core.training.finetuning.examples.noise import add_noise
from qe_core.training.finetuning.examples.parallel import collect_sentence_pairs
from qe_core.training.finetuning.examples.rated import detokenize
from qe_core.training.finetuning.examples.rated_rows import Row
from qe_core.training.finetuning.examples.synthetic import SyntheticSampler
from qe_core.training.synthetic.sentence_corruption import NegativeSampler, Translation, apply_corruption

DAMAGED_GROUP = "damaged"
_CORRUPTION_KINDS = {
    "unrelated": "unrelated",
    "cut_short": "omission",
    "words_dropped": "omission",
    "sentence_added": "addition",
    "shuffled": "mistranslation",
}
_CORRUPTION_WEIGHTS = (6, 4, 1, 4, 1)
_COLUMNS = ("source", "target", "source_lang", "target_lang", "group", "major", "is_clean", "spans")
_MIN_SENTENCE_PAIRS = 100  # fewer give no fluent substitutes


def sample_calibration_rows(
    rated: list[Row], parallel: list[Row], group_size: int, vocabulary_directory: Path
) -> pa.Table:
    """Return up to `group_size` rated rows a set and pair, damaged copies, and synthetic rows."""
    rng, groups, rows = Random(0), defaultdict(list), []
    for row in rated:
        if row["is_held_out"]:
            target = row["target"] if row["spans"] is not None else detokenize(row["target"])
            groups[row["group"]].append({name: row[name] for name in _COLUMNS} | {"target": target})
    for group in groups.values():
        rows += rng.sample(group, min(len(group), group_size))
    rows += _damage_clean_rows(rows, rng)
    tokenizer, embeddings = (
        SubwordTokenizer(vocabulary_directory),
        QuantizedEmbeddings.load(vocabulary_directory),
    )
    for language, pairs in collect_sentence_pairs(parallel, rated, held_out=True).items():
        if len(pairs) < _MIN_SENTENCE_PAIRS:
            continue
        sampler = SyntheticSampler(language, pairs, tokenizer, embeddings)
        examples = [sampler.sample_example(rng, allow_unlabelled=False) for _ in range(group_size // 2)]
        # Human translations of an informal source are the clean rows that most resemble errors.
        for pair in rng.sample(pairs, min(len(pairs) // 12, 3 * group_size)):
            step = rng.choice((1, 1, -1))
            languages = ("en", language) if step == 1 else (language, "en")
            sides = zip((pair.english, pair.other)[::step], languages, strict=True)
            source, target = (split_words(text, code, tokenizer) for text, code in sides)
            examples.append(add_noise(Example(source, target, languages=languages), *languages, rng))
        for example in examples:
            is_clean = example.kind is None
            texts = join_words(example.source), join_words(example.target)
            values = (*texts, *example.languages, SYNTHETIC_GROUP, float(not is_clean), is_clean, None)
            rows.append(dict(zip(_COLUMNS, values, strict=True)))
    return pa.Table.from_pylist([{"gross_kind": ""} | row for row in rows])


def _damage_clean_rows(rows: list[Row], rng: Random) -> list[Row]:
    """Return a grossly damaged copy of each clean row, with the column `gross_kind`."""
    by_pair, damaged = defaultdict(list), []
    for row in rows:
        if row["is_clean"]:
            by_pair[row["source_lang"], row["target_lang"]].append(row)
    for clean_rows in by_pair.values():
        translations = [Translation(row["source"], row["target"]) for row in clean_rows]
        sampler = NegativeSampler(translations)
        corruptions = rng.choices(list(_CORRUPTION_KINDS), _CORRUPTION_WEIGHTS, k=len(clean_rows))
        for row, translation, corruption in zip(clean_rows, translations, corruptions, strict=True):
            if result := apply_corruption(translation, corruption, sampler, rng):
                labels = {
                    "major": 1.0,
                    "is_clean": False,
                    "spans": None,
                    "gross_kind": _CORRUPTION_KINDS[corruption],
                }
                damaged.append(row | result._asdict() | labels | {"group": DAMAGED_GROUP})
    return damaged
