"""Reports a model on people's ratings of machine-translated user-generated text, through `qe score`."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from sklearn.metrics import roc_auc_score

from qe_core.base.errors import QEError
from qe_core.evaluation.comparison import compare_systems

MIN_BAD_ROWS = 30  # a slice with fewer has no AUC
FALSE_ALARM_RATE = 0.05
DIFFERENCE_THRESHOLDS = (0.0, 0.01, 0.02, 0.03, 0.04, 0.05, 0.075, 0.1, 0.15)
INPUT_COLUMNS = ["source", "target", "source_lang", "target_lang"]

type Slices = dict[tuple[str, str], np.ndarray]  # (set, pair) -> row indices


def score_rows(table: pa.Table, model: str, output_directory: Path, worker_count: int | None) -> pa.Table:
    """Return `table` with the result columns. `qe score` resumes from the results in `output_directory`."""
    output_directory.mkdir(parents=True, exist_ok=True)
    input_path, results_path = output_directory / "input.parquet", output_directory / "results"
    if not input_path.exists():
        pq.write_table(
            table.select(INPUT_COLUMNS).append_column("index", [np.arange(len(table))]), input_path
        )
    command = [sys.executable, "-m", "qe_pipelines", "score", input_path, "--model", model]
    command += ["--workers", str(worker_count)] if worker_count else []
    if not results_path.joinpath("_manifest.json").exists():
        # `qe score` fails if most rows are unscored, but it writes them, and that share is reported here.
        subprocess.run([*command, "--output", results_path], check=False, stdout=sys.stderr)
    results = pq.read_table(sorted(results_path.glob("part-*.parquet"))).sort_by("index")
    for name in results.column_names:
        if name.startswith("qe_"):
            table = table.append_column(name, results[name])
    return table


def get_values(table: pa.Table, name: str) -> np.ndarray:
    return table[name].to_numpy()


def get_risks(table: pa.Table, name: str) -> np.ndarray:
    """Negate a score for which higher is better. A row without a score ranks at the median."""
    scores = get_values(table, name).astype(float)
    return -np.nan_to_num(scores, nan=np.nanmedian(scores))


def find_flagged(table: pa.Table) -> np.ndarray:
    return np.isin(get_values(table, "qe_verdict"), ("review", "fail"))


def split_slices(table: pa.Table) -> Slices:
    pairs = get_values(table, "source_lang") + "-" + get_values(table, "target_lang")
    sets = get_values(table, "set")
    keys = sorted(set(zip(sets, pairs, strict=True)))
    return {(name, pair): np.flatnonzero((sets == name) & (pairs == pair)) for name, pair in keys}


def compute_recall(risks: np.ndarray, is_bad: np.ndarray, is_clean: np.ndarray) -> float:
    """Return the share of bad rows above the threshold that flags `FALSE_ALARM_RATE` of the clean rows."""
    return float((risks[is_bad] > np.quantile(risks[is_clean], 1 - FALSE_ALARM_RATE, method="higher")).mean())


def print_table(title: str, header: list[str], rows: list[list[str]]) -> None:
    print(f"\n{title}\n")
    for cells in (header, ["---", *["--:"] * (len(header) - 1)], *rows):
        print(f"| {' | '.join(cells)} |")


def report_ranking(table: pa.Table, slices: Slices, model: str) -> None:
    is_bad, is_clean = get_values(table, "is_bad"), get_values(table, "is_clean")
    slices = {key: rows for key, rows in slices.items() if is_bad[rows].sum() >= MIN_BAD_ROWS}
    if not slices:
        print(f"No slice has {MIN_BAD_ROWS} bad rows, so there is no AUC.")
        return
    columns = {model: "qe_score", "its qe_error_probability": "qe_error_probability"}
    rankers = {
        name: (get_risks(table, column) * (1 if column == "qe_score" else -1), slices)
        for name, column in columns.items()
        if column in table.column_names
    }
    rankers["source length alone"] = pc.utf8_length(table["source"]).to_numpy(), slices
    for column in (name for name in table.column_names if name.startswith("pred_")):
        has_score = table[column].is_valid().to_numpy()
        covered = {key: rows for key, rows in slices.items() if has_score[rows].mean() > 0.9}
        rankers[f"{column.removeprefix('pred_')} (recorded)"] = get_risks(table, column), covered
    set_names, lines = sorted({name for name, _ in slices}), []
    for name, (risks, covered) in rankers.items():
        areas = {key: roc_auc_score(is_bad[rows], risks[rows]) for key, rows in covered.items()}
        by_set = [[area for key, area in areas.items() if key[0] == set_name] for set_name in set_names]
        recalls = [compute_recall(risks[rows], is_bad[rows], is_clean[rows]) for rows in covered.values()]
        overall = [
            f"{np.mean([*areas.values()]):.3f}",
            f"{np.mean(recalls):.1%}",
            f"{compute_recall(risks, is_bad, is_clean):.1%}",
        ]
        cells = overall if len(covered) == len(slices) else [""] * len(overall)
        lines.append([name, *cells, *(f"{np.mean(values):.3f}" if values else "" for values in by_set)])
    title = (
        f"AUC of is_bad in {len(slices)} slices, and bad rows flagged at {FALSE_ALARM_RATE:.0%} of clean rows"
    )
    print_table(
        title, ["", "Mean AUC", "Flagged, a threshold a slice", "Flagged, one threshold", *set_names], lines
    )


def report_verdicts(table: pa.Table, slices: Slices) -> None:
    is_bad, is_clean = get_values(table, "is_bad"), get_values(table, "is_clean")
    is_flagged, is_unscored = find_flagged(table), table["qe_score"].is_null().to_numpy()
    risks, lengths = get_risks(table, "qe_score"), pc.utf8_length(table["source"]).to_numpy()
    subsets = {" ".join(key): rows for key, rows in slices.items()} | {"all": np.arange(len(table))}
    for low, high in ((0, 50), (50, 150), (150, 400), (400, 10_000)):
        subsets[f"all, {low} to {high} characters"] = np.flatnonzero((low <= lengths) & (lengths < high))
    lines = []
    for name, rows in subsets.items():
        bad, clean = rows[is_bad[rows]], rows[is_clean[rows]]
        area = (
            f"{roc_auc_score(is_bad[rows], risks[rows]):.3f}" if MIN_BAD_ROWS <= len(bad) < len(rows) else ""
        )
        masks = is_flagged[bad], is_flagged[clean], risks[clean] > -0.5, is_unscored[rows]
        lines.append(
            [
                name,
                str(len(rows)),
                str(len(bad)),
                area,
                *(f"{mask.mean():.1%}" if len(mask) else "" for mask in masks),
            ]
        )
    header = ["", "Rows", "Bad", "AUC", "Bad flagged", "Clean flagged", "Clean with a low score", "Unscored"]
    print_table("Verdicts under the default policy", header, lines)


def mark_characters(length: int, spans: Iterator[dict]) -> np.ndarray:
    mask = np.zeros(length, bool)
    for span in spans:
        if span["start"] is not None:
            mask[span["start"] : span["end"]] = True
    return mask


def report_spans(table: pa.Table, slices: Slices) -> None:
    lines = []
    for (name, pair), rows in slices.items():
        if name != "wmt24_mqm":
            continue
        expected, predicted = [], []
        for row in table.take(rows).select(["target", "errors", "qe_findings"]).to_pylist():
            errors = (
                error for error in json.loads(row["errors"]) if error["severity"] in ("major", "critical")
            )
            findings = (
                item for item in row["qe_findings"] if item["side"] == "target" and item["severity"] != "note"
            )
            expected.append(mark_characters(len(row["target"]), errors))
            predicted.append(mark_characters(len(row["target"]), findings))
        is_error, is_marked = np.concatenate(expected), np.concatenate(predicted)
        overlap = (is_error & is_marked).sum()
        values = (
            overlap / max(1, is_marked.sum()),
            overlap / is_error.sum(),
            2 * overlap / (is_error.sum() + is_marked.sum()),
            2 * is_error.sum() / (is_error.sum() + len(is_error)),
        )
        lines.append([f"{name} {pair}", *(f"{value:.3f}" for value in values)])
    header = ["", "Precision", "Recall", "F1", "F1 of marking everything"]
    print_table("Target characters in findings, against those in major errors", header, lines)


def compare_all_systems(table: pa.Table, slices: Slices) -> Iterator[tuple[float, float]]:
    """For each significant difference in mean `qe_score`, yield it and the difference in people's ratings."""
    table = table.append_column("rating", pc.negate(table["penalty"]))
    table = table.select(["source", "target", "system", "doc_id", "rating", "qe_score"])
    for rows in slices.values():
        part = table.take(rows)
        for systems in combinations(sorted(pc.unique(part["system"].drop_null()).to_pylist()), 2):
            try:
                predicted, rated = (
                    next(iter(compare_systems(part, systems, label, None).results.values()))
                    for label in ("qe_score", "rating")
                )
            except QEError:  # the systems share too few sources
                continue
            if predicted.get_winner(lower_is_better=False) is not None:
                yield predicted.difference, rated.difference


def report_system_comparisons(table: pa.Table, slices: Slices) -> None:
    predicted, rated = np.array(list(compare_all_systems(table, slices))).reshape(-1, 2).T
    lines = []
    for threshold in DIFFERENCE_THRESHOLDS:
        agrees = (predicted * rated > 0)[np.abs(predicted) >= threshold]
        lines.append([f"{threshold:g}", str(len(agrees)), f"{agrees.mean():.1%}" if len(agrees) else ""])
    header = [
        "Difference in mean qe_score, at least",
        "Significant verdicts",
        "People prefer the same system",
    ]
    print_table("Pairs of MT systems within a slice", header, lines)


def report_meaning_errors(table: pa.Table) -> None:
    is_error, risks = get_values(table, "expect") != "ok", get_risks(table, "qe_score")
    kinds, is_flagged = get_values(table, "kind"), find_flagged(table)
    lines = [
        [
            name,
            str(rows.sum()),
            f"{is_flagged[rows].mean():.1%}",
            f"{compute_recall(risks, rows, ~is_error):.1%}",
        ]
        for name, rows in (
            {"all errors": is_error} | {kind: kinds == kind for kind in sorted(set(kinds))}
        ).items()
    ]
    header = ["", "Rows", "Flagged by default", f"Flagged at {FALSE_ALARM_RATE:.0%} of good rows"]
    print_table(f"Meaning errors: AUC {roc_auc_score(is_error, risks):.3f}", header, lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the directory that docs/data.md describes")
    parser.add_argument("--model", default="multilingual", metavar="NAME|DIR")
    parser.add_argument("--output", type=Path, help="keep this model's results here, and reuse them")
    parser.add_argument("--meaning-errors", type=Path, metavar="JSONL", help="rows with `expect` and `kind`")
    parser.add_argument("--workers", type=int, help="processes of `qe score` (default: one a core)")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        output = arguments.output or Path(temporary_directory)
        table = pq.read_table(arguments.data / "labelled/ugc_benchmark/dev.parquet")
        table, slices = (
            score_rows(table, arguments.model, output / "benchmark", arguments.workers),
            split_slices(table),
        )
        report_ranking(table, slices, arguments.model)
        report_verdicts(table, slices)
        report_spans(table, slices)
        report_system_comparisons(table, slices)
        if arguments.meaning_errors:
            rows = [json.loads(line) for line in arguments.meaning_errors.read_bytes().splitlines()]
            report_meaning_errors(
                score_rows(pa.Table.from_pylist(rows), arguments.model, output / "meaning", arguments.workers)
            )


if __name__ == "__main__":
    main()
