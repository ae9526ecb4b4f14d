"""Recall, code accuracy and false alarms on labelled forum posts.

Each line of a set has `source`, `target`, `source_lang`, `target_lang`, and `expect`: a fault code or "ok".
A glossary.csv beside a set is used with it.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import pyarrow.json

import qe_core

BUNDLED_CASE_FILES = sorted((Path(__file__).parents[1] / "tests" / "cases").glob("*.jsonl"))


def score_cases(path, model="starter"):
    glossary = path.with_name("glossary.csv")
    scorer = qe_core.load(model, glossary=glossary if glossary.exists() else None)
    return scorer.score(pyarrow.json.read_json(path)).to_pylist()


def is_flagged(case):
    return case["qe_verdict"] in ("review", "fail")


def has_expected_code(case):
    return is_flagged(case) and case["expect"] in case["qe_flags"]


def format_share(cases, predicate):
    count = sum(map(predicate, cases))
    return f"{count}/{len(cases)} ({count / len(cases):.1%})"


def print_report(cases, show_errors):
    by_code = defaultdict(list)
    for case in cases:
        by_code[case["expect"]].append(case)
    good = by_code.pop("ok")
    faulty = [case for group in by_code.values() for case in group]
    print("| Posts | Flagged | With the right code |\n| --- | --: | --: |")
    print(f"| good | {format_share(good, is_flagged)} | |")
    for name, group in {"faulty": faulty, **dict(sorted(by_code.items()))}.items():
        print(f"| {name} | {format_share(group, is_flagged)} | {format_share(group, has_expected_code)} |")
    if show_errors:
        for case in (*filter(is_flagged, good), *(case for case in faulty if not has_expected_code(case))):
            messages = [f"{finding['code']}: {finding['message']}" for finding in case["qe_findings"]]
            print(f"{case['id']} ({case['expect']}, {case['note']}), score {case['qe_score']}: {messages}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path, nargs="*", help="more sets, beside the project's own")
    parser.add_argument("--model", default="starter")
    parser.add_argument("--errors", action="store_true", help="list the posts that were judged wrongly")
    arguments = parser.parse_args()
    for path in (*BUNDLED_CASE_FILES, *arguments.sets):
        print(f"\n{path}\n")
        print_report(score_cases(path, arguments.model), arguments.errors)


if __name__ == "__main__":
    main()
