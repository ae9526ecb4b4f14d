"""The rules alone, with no model: false alarms on human translations, and recall on injected faults.

Each corpus is split in two by a hash of the English sentence. Rules are tuned on one half, and the other is
reported. A row counts as flagged if it has any fault.
"""

import argparse
import gzip
import re
import zlib
from collections import Counter, defaultdict
from pathlib import Path
from random import Random

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
import pyarrow.parquet as pq

import qe_core
from qe_core.base.languages import SUPPORTED_LANGUAGES
from qe_core.base.schema import FAULTS
from qe_core.checks import run_checks
from qe_core.config.policy import PairPolicy
from qe_core.data.posts import read_posts
from qe_core.model.routing import find_vocabulary, group_rows_by_pair

CORPORA = ("tatoeba", "ntrex", "tico19", "debian-gnome-docs", "mozilla")
PARTS = ("false-alarms", "digits", "faults", "benchmark")


def read_translations(data_directory, language, half, max_rows):
    """Return up to `max_rows` rows of each corpus. English is the target of an even mix of the others."""
    if language == "en":
        others = SUPPORTED_LANGUAGES[1:]
        tables = (read_translations(data_directory, other, half, max_rows // len(others)) for other in others)
        return [swap_sides(row) for rows in tables for row in rows]
    rows, languages = [], {"source_lang": "en", "target_lang": language}
    for corpus in CORPORA:
        for directory in (f"multilingual/en-{language}", f"corpora/en-{language}/open"):
            if (path := data_directory / directory / f"{corpus}.tsv.gz").exists():
                lines = gzip.decompress(path.read_bytes()).rstrip(b"\n").split(b"\n")
                lines = [line for line in lines if zlib.crc32(line.partition(b"\t")[0]) % 2 == half]
                for line in Random(0).sample(lines, min(max_rows, len(lines))):
                    source, _, target = line.decode().partition("\t")
                    rows.append({"source": source, "target": target} | languages)
    return rows


def swap_sides(row):
    texts = {"source": row["target"], "target": row["source"]}
    return texts | {"source_lang": row["target_lang"], "target_lang": row["source_lang"]}


def find_faults(rows, models=()):
    """Return the findings of each row that are faults. `models` supply vocabularies only."""
    table, faults = pa.Table.from_pylist(rows), [[] for _ in rows]
    for pair, indices in group_rows_by_pair(table, None, models).items() if rows else ():
        source, target = (find_vocabulary(models, language) for language in pair)
        for finding in run_checks(read_posts(table.take(indices), pair, (source, target)), PairPolicy()):
            if finding.code in FAULTS:
                faults[indices[finding.row]].append(finding)
    return faults


def change_digit(row, rng):
    if not (digits := list(re.finditer(r"\d", text := row["target"]))):
        return None
    index = rng.choice(digits).start()
    zero = ord(text[index]) - int(text[index])
    return text[:index] + chr(zero + (int(text[index]) + rng.randint(1, 9)) % 10) + text[index + 1 :]


def truncate_target(row, rng):
    """Cut a sentence of 8 words or more at 50% to 80% of its length, at a space if it has any."""
    if len(row["source"].split()) >= 8 and row["source"].endswith((".", "!", "?")):
        return row["target"][: int(len(row["target"]) * rng.uniform(0.5, 0.8))].rsplit(" ", 1)[0]
    return None


def make_corruptions(foreign_rows, rng):
    """Return, for each kind of fault, a function from a row to its faulty target or None."""
    short_texts = [row["target"] for row in foreign_rows if 3 <= len(row["source"].split()) <= 6]
    long_texts = [row["target"] for row in foreign_rows if len(row["source"].split()) > 6]
    return {
        "Copied": lambda row: row["source"],
        "Other language, 3-6 words": lambda row: rng.choice(short_texts),
        "Other language, longer": lambda row: rng.choice(long_texts),
        "Cut off": lambda row: truncate_target(row, rng),
        "Repeated": lambda row: f"{row['target']} {row['target']}",
        "Wrong encoding": lambda row: row["target"].encode().decode("cp1252", "replace"),
    }


def corrupt_rows(rows, corrupt):
    return [row | {"target": text} for row in rows if (text := corrupt(row)) and text != row["target"]]


class Report:
    def __init__(self, models, error_pattern):
        self.models, self.error_pattern = models, error_pattern

    def measure_false_alarms(self, rows):
        """Return the unflagged rows, and two table cells: the percentage flagged and the commonest codes."""
        faults = find_faults(rows, self.models)
        for row, findings in zip(rows, faults, strict=True):
            if self.error_pattern and any(re.search(self.error_pattern, str(item)) for item in findings):
                self.print_row(row, findings)
        counts = Counter(code for findings in faults for code in {finding.code for finding in findings})
        codes = ", ".join(f"{code} {count / len(rows):.2%}" for code, count in counts.most_common(5))
        clean_rows = [row for row, findings in zip(rows, faults, strict=True) if not findings]
        return clean_rows, [f"{1 - len(clean_rows) / len(rows):.2%}", codes]

    def measure_recall(self, name, rows, code=None):
        faults = find_faults(rows, self.models)
        detected = [any(code in (None, finding.code) for finding in findings) for findings in faults]
        for row, is_detected in zip(rows, detected, strict=True):
            if not is_detected and self.error_pattern and re.search(self.error_pattern, name):
                self.print_row(row, [])
        return f"{sum(detected) / len(rows):.1%} of {len(rows)}" if rows else ""

    def print_languages(self, translations, parts):
        all_rows = [row for rows in translations.values() for row in rows]
        for index, (language, rows) in enumerate(translations.items()):
            rng, cells = Random(0), {"Target language": language, "Rows": str(len(rows))}
            if "false-alarms" not in parts and "faults" not in parts:
                rows = [row for row in rows if change_digit(row, Random(0))]
            rows, false_alarms = self.measure_false_alarms(rows)
            if "false-alarms" in parts:
                cells["Flagged"], cells["Commonest codes"] = false_alarms
            if "digits" in parts:
                corrupted = corrupt_rows(rows, lambda row, rng=rng: change_digit(row, rng))
                cells["Digit changed"] = self.measure_recall("Digit changed", corrupted)
            if "faults" in parts:
                foreign_rows = [row for row in all_rows if row["target_lang"] not in (language, "en")]
                for name, corrupt in make_corruptions(foreign_rows, rng).items():
                    code = "wrong_language" if name.startswith("Other language") else None
                    cells[name] = self.measure_recall(name, corrupt_rows(rows[::4], corrupt), code)
            print_table_row(cells, is_first=index == 0)

    def print_benchmark(self, data_directory):
        table = pq.read_table(data_directory / "labelled/ugc_benchmark/dev.parquet")
        # Raters did not penalize a translated or dropped @user placeholder, which breaks a real mention.
        has_mention = pc.match_substring_regex(pc.field("source"), r"@user\d")
        subsets = {
            "is_clean": pc.field("is_clean"),
            "is_clean, no @user mention": pc.field("is_clean") & ~has_mention,
            "is_bad": pc.field("is_bad"),
        }
        for index, (label, condition) in enumerate(subsets.items()):
            rows = table.filter(condition).select(["source", "target", "source_lang", "target_lang"])
            report = self if label == "is_clean" else Report(self.models, None)
            _, (flagged, codes) = report.measure_false_alarms(rows.to_pylist())
            cells = {"ugc_benchmark": label, "Rows": str(len(rows)), "Flagged": flagged, "Codes": codes}
            print_table_row(cells, is_first=index == 0)

    def print_cases(self, path, skip_pattern):
        """A case is right if it is flagged exactly when its `expect` is not "ok"."""
        cases = pyarrow.json.read_json(path).to_pylist()
        cases = [
            case for case in cases if not re.search(skip_pattern, f"{case.get('kind')} {case.get('note')}")
        ]
        results = defaultdict(list)
        for case, findings in zip(cases, find_faults(cases, self.models), strict=True):
            is_right = bool(findings) == (case["expect"] != "ok")
            for group in ("all", case.get("kind") or case["expect"]):
                results[group].append(is_right)
            if self.error_pattern and not is_right:
                self.print_row(case, findings)
        for index, (group, values) in enumerate(results.items()):
            if index == 0 or not all(values):
                print_table_row({path.name: group, "Right": f"{sum(values)} of {len(values)}"}, index == 0)

    @staticmethod
    def print_row(row, findings):
        messages = "; ".join(f"{finding.code}: {finding.message}" for finding in findings) or "not flagged"
        print(f"  {row['source_lang']}-{row['target_lang']} {row['source']!r} {row['target']!r} {messages}")


def print_table_row(cells, is_first):
    for values in (cells, ["---"] * len(cells), cells.values()) if is_first else (cells.values(),):
        print("\n|" if values is cells else "|", " | ".join(values), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the directory that docs/data.md describes")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--languages", nargs="+", default=SUPPORTED_LANGUAGES, help="target languages")
    parser.add_argument("--rows", type=int, default=1000, help="maximum for each corpus and language")
    parser.add_argument("--tuning", action="store_true", help="use the half that the rules are tuned on")
    parser.add_argument("--model", help="a model whose vocabularies the rules may use, such as starter")
    parser.add_argument(
        "--cases", type=Path, nargs="+", default=[], help="JSON Lines files of labelled cases"
    )
    parser.add_argument("--skip", default="^$", help="omit cases whose kind or note matches this pattern")
    parser.add_argument("--errors", help="print errors whose finding or column title matches this pattern")
    arguments = parser.parse_args()

    report = Report(qe_core.load(arguments.model).models if arguments.model else (), arguments.errors)
    if arguments.data and set(arguments.parts) != {"benchmark"}:
        settings = int(not arguments.tuning), arguments.rows
        translations = {
            code: read_translations(arguments.data, code, *settings) for code in arguments.languages
        }
        report.print_languages(translations, arguments.parts)
    if arguments.data and "benchmark" in arguments.parts:
        report.print_benchmark(arguments.data)
    for path in arguments.cases:
        report.print_cases(path, arguments.skip)


if __name__ == "__main__":
    main()
