"""Reads the parallel text from which synthetic examples are made."""

import gzip
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from random import Random

import pyarrow as pa

from qe_core.base.errors import QEError
from qe_core.training.finetuning.examples.rated import detokenize
from qe_core.training.finetuning.examples.rated_rows import Row, find_files, find_language_pair, is_held_out
from qe_core.training.finetuning.examples.synthetic import SentencePair
from qe_core.training.finetuning.settings import ParallelFiles

_MAX_CHARACTERS = 450
_HELD_OUT_SHARE = 0.03
_MAX_TRANSLATIONS_PER_SOURCE = 2
_RATED_WEIGHT = 1.5


def read_parallel_text(files: Sequence[ParallelFiles], data_directory: Path) -> pa.Table:
    """Return the columns `language`, `english`, `other` and `weight`. Every pair must include English."""
    rows, rng = [], Random(0)
    for entry in files:
        for path in find_files(data_directory, entry.path):
            languages = find_language_pair(path)
            if "en" not in languages:
                raise QEError(f"{path} is {'-'.join(languages)}, but parallel text must include English")
            step = 1 if languages[0] == "en" else -1
            with gzip.open(path, "rt", encoding="utf-8", newline="\n") as lines:
                pairs = [[text.strip() for text in line.split("\t")][::step] for line in lines]
            pairs = [pair for pair in pairs if len(pair) == 2 and _is_usable(*pair)]
            rng.shuffle(pairs)
            rows += [
                {"language": languages[::step][1], "english": english, "other": other, "weight": entry.weight}
                for english, other in sorted(pairs[: entry.max_pairs])
            ]
    return pa.Table.from_pylist(rows)


def collect_sentence_pairs(
    parallel: list[Row], rated: list[Row], *, held_out: bool
) -> dict[str, list[SentencePair]]:
    """Group one split by language. It includes the references and clean translations of `rated`."""
    held_out_texts = {row[side] for row in rated if row["is_held_out"] for side in ("source", "reference")}
    rows = [
        row
        for row in parallel
        if held_out == (is_held_out(row["english"], _HELD_OUT_SHARE) or row["english"] in held_out_texts)
    ]
    rows += _select_correct_translations([row for row in rated if row["is_held_out"] == held_out])
    by_english, pairs, rng = defaultdict(list), defaultdict(list), Random(0)
    for row in rows:
        by_english[row["english"]].append(row)
    for row in rows:
        pivot = rng.choice(by_english[row["english"]])
        pivot_text = pivot["other"] if pivot["language"] != row["language"] else None
        pair = SentencePair(row["english"], row["other"], row["weight"], pivot_text, pivot["language"])
        pairs[row["language"]].append(pair)
    return dict(pairs)


def _select_correct_translations(rated: list[Row]) -> list[Row]:
    rows: dict[tuple[str, str], Row] = {}
    counts: Counter[tuple[str, str]] = Counter()
    for row in rated:
        languages, key = (row["source_lang"], row["target_lang"]), (row["source"], row["target_lang"])
        # The absence of a critical error does not make a translation correct.
        is_correct = row["is_clean"] and row["scale"] != "critical_error"
        target = row["reference"] or (row["target"] if is_correct else None)
        if target is None or "en" not in languages or counts[key] >= _MAX_TRANSLATIONS_PER_SOURCE:
            continue
        step = 1 if languages[0] == "en" else -1
        english, other = (row["source"].strip(), detokenize(target).strip())[::step]
        if _is_usable(english, other) and (english, other) not in rows:
            counts[key] += 1
            language = languages[::step][1]
            rows[english, other] = {
                "language": language,
                "english": english,
                "other": other,
                "weight": _RATED_WEIGHT,
            }
    return list(rows.values())


def _is_usable(english: str, other: str) -> bool:
    has_text = all(len(text) < _MAX_CHARACTERS and any(map(str.isalpha, text)) for text in (english, other))
    return has_text and (english != other or len(english.split()) < 3)
