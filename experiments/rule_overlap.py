"""What each rule that overlaps a model adds to it, and at what cost in false alarms.

A rule is kept if it flags faults that the model passes, and under 0.3% of human translations in each
language. The model scores only the rows that a rule flags.
"""

import argparse
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from random import Random

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import qe_core
from experiments.rule_checks import find_faults, print_table_row, read_translations, truncate_target
from qe_core.base.languages import SUPPORTED_LANGUAGES
from qe_core.config.policy import DEFAULT_SEVERITIES, OFF, PairPolicy, Policy

CODES = ("negation_mismatch", "omission", "addition", "repetition", "untranslated")
NEGATED_VERB = re.compile(r"\b(is|are|was|were|should|must|has|have|would|could)(?: not|n['’]t)\b")
PLAIN_VERB = re.compile(r"\b(is|are|was|were|will|should|must|can)\b(?! not|['’])")


def drop_negation(row):
    """Negate an English source, or remove the negation of an English target, which serves all languages."""
    side = "source" if row["source_lang"] == "en" else "target"
    if side == "source":
        has_negation = re.search(r"\b(?:not|no|never)\b|n['’]t", row[side])
        text = row[side] if has_negation else PLAIN_VERB.sub(r"\1 not", row[side], count=1)
    else:
        text = NEGATED_VERB.sub(r"\1", row[side], count=1)
    return row | {side: text}


def make_corruptions(rows, rng):
    """Return, for each fault, the code that a rule gives it and a function that injects it into a row."""
    return {
        "Negation dropped": ("negation_mismatch", drop_negation),
        "Cut off": ("omission", lambda row: row | {"target": truncate_target(row, rng) or row["target"]}),
        "Sentence added": (
            "addition",
            lambda row: row | {"target": f"{row['target']} {rng.choice(rows)['target']}"},
        ),
        "Repeated": ("repetition", lambda row: row | {"target": f"{row['target']} {row['target']}"}),
        "Copied": ("untranslated", lambda row: row | {"target": row["source"]}),
    }


def select_flagged(rows, code):
    faults = find_faults(rows)
    return [
        row for row, findings in zip(rows, faults, strict=True) if any(item.code == code for item in findings)
    ]


def count_passed(scorer, rows):
    """Count the rows that the model alone does not flag."""
    scores = scorer.score(pa.Table.from_pylist(rows))["qe_score"].to_pylist() if rows else []
    return sum(score is None or score >= PairPolicy.review_below for score in scores)


def print_injected_faults(scorer, translations, row_count):
    counts, rng = defaultdict(lambda: [0, 0, 0]), Random(0)
    for rows in translations.values():
        for name, (code, corrupt) in make_corruptions(rows, rng).items():
            faulty = [new_row for row in rows if (new_row := corrupt(row)) != row]
            faulty = rng.sample(faulty, min(row_count, len(faulty)))
            flagged = select_flagged(faulty, code)
            for index, count in enumerate((len(faulty), len(flagged), count_passed(scorer, flagged))):
                counts[name][index] += count
    for index, (name, (total, flagged, added)) in enumerate(counts.items()):
        cells = {"Injected fault": name, "Rows": str(total), "Rule flags": f"{flagged / total:.1%}"}
        print_table_row(cells | {"Rule flags and model passes": f"{added / total:.1%}"}, index == 0)


def print_false_alarms(translations):
    rates = defaultdict(dict)
    for language, rows in translations.items():
        codes = [{finding.code for finding in findings} for findings in find_faults(rows)]
        for code in CODES:
            rates[code][language] = sum(code in row_codes for row_codes in codes) / len(rows)
    for index, (code, by_language) in enumerate(rates.items()):
        worst = max(by_language, key=by_language.get)
        mean = sum(by_language.values()) / len(by_language)
        cells = {"Rule": code, "Human translations flagged": f"{mean:.2%}"}
        print_table_row(cells | {"Worst language": f"{worst} {by_language[worst]:.2%}"}, index == 0)


def print_benchmark(scorer, data_directory):
    table, cells = pq.read_table(data_directory / "labelled/ugc_benchmark/dev.parquet"), defaultdict(dict)
    for label in ("is_bad", "is_clean"):
        columns = ["source", "target", "source_lang", "target_lang"]
        rows = table.filter(pc.field(label)).select(columns).to_pylist()
        codes = [{finding.code for finding in findings} for findings in find_faults(rows)]
        for code in CODES:
            flagged = [row for row, row_codes in zip(rows, codes, strict=True) if code in row_codes]
            title = f"Of {len(rows):,} `{label}` rows: rule flags (model passes)"
            cells[code][title] = f"{len(flagged)} ({count_passed(scorer, flagged)})"
    for index, code in enumerate(CODES):
        print_table_row({"Rule": code} | cells[code], index == 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--model", default="multilingual")
    parser.add_argument("--rows", type=int, default=50, help="for each fault and language")
    parser.add_argument("--tuning", action="store_true", help="use the tuning half, and skip the benchmark")
    arguments = parser.parse_args()

    scorer = qe_core.load(arguments.model)
    # With every code off, no rule overrides the model's score.
    scorer.policy = Policy(replace(PairPolicy(), severities=dict.fromkeys(DEFAULT_SEVERITIES, OFF)))
    half = int(not arguments.tuning)
    translations = {code: read_translations(arguments.data, code, half, 1000) for code in SUPPORTED_LANGUAGES}
    print_injected_faults(scorer, translations, arguments.rows)
    print_false_alarms(translations)
    if not arguments.tuning:
        print_benchmark(scorer, arguments.data)


if __name__ == "__main__":
    main()
