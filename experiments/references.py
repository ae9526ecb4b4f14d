"""False alarms on human translations, and recall on corrupted copies of them.

The three main corruptions and the typing noise are independent of those used in training, so that a
model cannot pass by overfitting to its own generator.
"""

import argparse
import re
from collections import Counter
from pathlib import Path
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq

import qe_core
from qe_core.base.languages import LanguagePair
from qe_core.training.synthetic.sentence_corruption import (
    NegativeSampler,
    apply_corruption,
    table_to_translations,
)
from qe_pipelines.readers import read_parallel

# The starter's settings are chosen on the first group, and the second is only ever reported.
TUNING_SETS = {
    "newstest en-fr": ("en-fr", "corpora/en-fr/research/newstest.tsv.gz"),
    "newstest en-de": ("en-de", "corpora/en-de/research/newstest.tsv.gz"),
    "wmt-general en-de": ("en-de", "corpora/en-de/research/wmt-general.tsv.gz"),
    "wmt-general en-de, long": ("en-de", "corpora/en-de/research/wmt-general.tsv.gz", 35),
    "wmt-general en-es": ("en-es", "corpora/en-es/research/wmt-general.tsv.gz"),
}
REPORTED_SETS = {
    "DiaBLa en-fr dev": ("en-fr", "labelled/diabla_en-fr/dev.parquet"),
    "DiaBLa fr-en dev": ("fr-en", "labelled/diabla_fr-en/dev.parquet"),
    "wmt24chat en-fr": ("en-fr", "labelled/wmt24chat_en-fr"),
    "wmt24chat en-de": ("en-de", "labelled/wmt24chat_en-de"),
    "newsdiscuss2015": ("en-fr", "corpora/en-fr/research/newsdiscuss2015.tsv.gz"),
    "wmt23 en-de": ("en-de", "labelled/wmt23_en-de"),
}
OTHER_CORRUPTIONS = ("words_dropped", "sentence_dropped", "words_added", "shuffled", "copied", "looped")
SLANG = {
    "you": "u", "are": "r", "your": "ur", "please": "pls", "thanks": "thx", "because": "cuz",
    "really": "rly", "with": "w/", "to": "2", "for": "4", "what": "wat", "about": "abt", "though": "tho",
    "people": "ppl",
    "c'est": "c", "beaucoup": "bcp", "pourquoi": "pk", "quelque": "qq", "vous": "vs", "pour": "pr",
    "tout": "tt",
}  # fmt: skip
KEYBOARD = "qwertyuiopasdfghjklzxcvbnm"


def read_references(path, pair, max_rows, min_words=0):
    if path.name.endswith(".gz"):
        table = read_parallel([str(path)], LanguagePair.parse(pair))
    else:
        table = pq.read_table(path, columns=["source", "reference"]).drop_null()
        table = table.rename_columns(["source", "target"])
    rows = dict.fromkeys(table_to_translations(table))
    rows = [row for row in rows if len(row.source.split()) >= min_words]
    return rows if len(rows) <= max_rows else Random(0).sample(rows, max_rows)


def add_typing_noise(text, rng):
    """Lowercase `text`, add slang and typos, and drop the final period half the time."""

    def corrupt_word(match):
        word = match[0]
        if word in SLANG and rng.random() < 0.7:
            return SLANG[word]
        if len(word) > 3 and word.isalpha() and rng.random() < 0.1:
            index = rng.randrange(1, len(word) - 1)
            return word[:index] + rng.choice(("", rng.choice(KEYBOARD), word[index] * 2)) + word[index + 1 :]
        return word

    text = re.sub(r"[\w']+", corrupt_word, text.lower())
    return text.rstrip(".") if rng.random() < 0.5 else text


def find_unrelated_row(row, candidates):
    """Return the first candidate whose target has a Jaccard similarity below 0.5 with that of `row`."""
    words = set(re.findall(r"\w+", row.target.lower()))
    for other in candidates:
        other_words = set(re.findall(r"\w+", other.target.lower()))
        if 2 * len(words & other_words) < len(words | other_words):
            return other
    return row


def make_corrupted_copies(rows, rng):
    by_length = sorted(rows, key=lambda row: len(row.target))
    unrelated = {
        row: find_unrelated_row(row, by_length[index + 1 :] + by_length[index::-1])
        for index, row in enumerate(by_length)
    }
    sentences = [re.split(r"(?<=[a-zé]{3}[.!?]) ", row.target)[0] for row in rows]
    sentences = [sentence for sentence in sentences if len(sentence.split()) >= 6]
    halves = [row.target.split()[: len(row.target.split()) // 2] for row in rows]
    copies = {
        "unrelated": [row._replace(target=unrelated[row].target) for row in rows],
        "cut in half": [row._replace(target=" ".join(half)) for row, half in zip(rows, halves, strict=True)],
        "sentence added": [row._replace(target=f"{row.target} {rng.choice(sentences)}") for row in rows],
    }
    sampler = NegativeSampler(rows)
    return copies | {
        corruption.replace("_", " "): [
            corrupted for row in rows[:500] if (corrupted := apply_corruption(row, corruption, sampler, rng))
        ]
        for corruption in OTHER_CORRUPTIONS
    }


def get_flags(scorer, rows):
    """Return the flags of each row whose verdict is review or fail, and None for the others."""
    scored = scorer.score(pa.table(list(map(list, zip(*rows, strict=True))), ["source", "target"]))
    verdicts, codes = scored["qe_verdict"].to_pylist(), scored["qe_flags"].to_pylist()
    return [
        flags if verdict in ("review", "fail") else None
        for verdict, flags in zip(verdicts, codes, strict=True)
    ]


def format_flagged_share(scorer, rows):
    return f"{100 * sum(flags is not None for flags in get_flags(scorer, rows)) / len(rows):.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--model", default="starter")
    parser.add_argument("--max-rows", type=int, default=2000, help="a larger set is sampled")
    parser.add_argument("--tuning", action="store_true", help="use the sets that settings are chosen on")
    arguments = parser.parse_args()

    tables = {"all": [], "clean": [], "noisy": [], "other": []}
    for name, (pair, path, *min_words) in (TUNING_SETS if arguments.tuning else REPORTED_SETS).items():
        scorer, rng = qe_core.load(arguments.model, pair=pair), Random(0)
        references = read_references(arguments.data / path, pair, arguments.max_rows, *min_words)
        codes = Counter(code for flags in get_flags(scorer, references) for code in flags or ())
        common = ", ".join(f"{code} {count}" for code, count in codes.most_common(4))
        tables["all"].append([name, len(references), format_flagged_share(scorer, references), common])
        rows = [row for row in references if len(row.source.split()) >= 6]
        for style in ("clean", "noisy"):
            good = (
                rows
                if style == "clean"
                else [row._replace(source=add_typing_noise(row.source, rng)) for row in rows]
            )
            copies = list(make_corrupted_copies(good, rng).values())
            tables[style].append(
                [name, len(good), *(format_flagged_share(scorer, part) for part in (good, *copies[:3]))]
            )
            if style == "clean":
                tables["other"].append([name, *(format_flagged_share(scorer, part) for part in copies[3:])])

    main_columns = ["Rows", "Good", "Unrelated", "Cut in half", "Sentence added"]
    for key, title, columns in (
        ("all", "All distinct references", ["Rows", "Good", "Commonest flags"]),
        ("clean", "Sources of six words or more", main_columns),
        ("noisy", "The same, with typos, slang and no capitals in the source", main_columns),
        (
            "other",
            "Other damage",
            [corruption.replace("_", " ").capitalize() for corruption in OTHER_CORRUPTIONS],
        ),
    ):
        print(f"\n{title}, % flagged:\n")
        for row in (["Set", *columns], ["---"] * (len(columns) + 1), *tables[key]):
            print("|", " | ".join(map(str, row)), "|")


if __name__ == "__main__":
    main()
