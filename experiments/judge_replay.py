"""Accuracy of the final verdicts at each judge budget, by replay: no judge is called.

The `wmt23_mqm` rows of the benchmark carry GPT-4's and MetricX-23's recorded scores. They stand in for the
judge's answers, and go through the product's own selection and verdict code, as one night.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import qe_core
from qe_core import checks
from qe_core.base.schema import FLAGGED, Finding
from qe_core.data.posts import read_posts
from qe_core.estimators import Prediction
from qe_core.estimators.metricx import MAJOR_ERROR_SCORE
from qe_core.model.routing import find_vocabulary, group_rows_by_pair
from qe_core.scoring.second_opinion import OUTPUT_FIELDS, mark_eligible_rows, select_rows

RECORDED_JUDGES = {"GPT-4 (GEMBA-MQM)": "pred_gemba_mqm", "MetricX-23-QE": "pred_metricx23_qe"}
BUDGETS = (0, 5, 10, 25, 100)
RANDOM_TRIALS = 20


class ReplayEstimator:
    """Reports a major error where the recorded penalty is at least that of one."""

    output_fields = {}  # noqa: RUF012

    def __init__(self, table, column):
        texts = zip(table["source"].to_pylist(), table["target"].to_pylist(), strict=True)
        self._penalties = dict(zip(texts, -table[column].to_numpy(), strict=True))

    def predict(self, segments, context):
        texts = zip(context.posts.source.text.to_pylist(), context.posts.target.text.to_pylist(), strict=True)
        is_major = np.array([self._penalties[pair] >= MAJOR_ERROR_SCORE for pair in texts])
        findings = [
            Finding(row, "low_quality", "target", 0, 0, "") for row in np.flatnonzero(is_major).tolist()
        ]
        return Prediction(np.where(is_major, 0.25, 1.0), findings=findings)


def add_judge_columns(scored, scorer):
    """Give the results of a run without a judge the columns that `scorer` would have added."""
    statuses = np.full(len(scored), None)
    for pair, rows in group_rows_by_pair(scored, None, scorer.models).items():
        vocabularies = tuple(find_vocabulary(scorer.models, language) for language in pair)
        posts, policy = read_posts(scored.take(rows), pair, vocabularies), scorer.policy.resolve(pair)
        scores = posts.table["qe_score"].to_numpy()
        (column,) = mark_eligible_rows(posts, policy, checks.run_checks(posts, policy), scores).values()
        statuses[rows] = column.to_pylist()
    columns = {"qe_judge_status": statuses.tolist(), "qe_local_verdict": scored["qe_verdict"].to_pylist()}
    for name, data_type in OUTPUT_FIELDS.items():
        scored = scored.append_column(name, pa.array(columns.get(name, [None] * len(scored)), data_type))
    return scored


def get_flagged_mask(table):
    return np.isin(table["qe_verdict"].to_pylist(), FLAGGED)


def compute_metrics(is_bad, local_flags, judged_flags, rows):
    """Return the share of bad rows among `rows`, and the precision and recall when they are judged."""
    flags = local_flags.copy()
    flags[rows] = judged_flags[rows]
    return is_bad[rows].mean() if len(rows) else np.nan, is_bad[flags].mean(), flags[is_bad].mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--model", default="multilingual")
    parser.add_argument(
        "--scored", type=Path, help="the benchmark with that model's results, to skip scoring"
    )
    arguments = parser.parse_args()
    is_recorded = (pc.field("set") == "wmt23_mqm") & pc.field("pred_gemba_mqm").is_valid()
    path = arguments.scored or arguments.data / "labelled/ugc_benchmark/dev.parquet"
    table = pq.read_table(path, filters=is_recorded)
    settings = qe_core.JudgeSettings("metricx-24", budget="100%", deferred=True)
    scorer = qe_core.load(arguments.model, judge=settings)
    local = add_judge_columns(table, scorer) if arguments.scored else scorer.score(table)
    is_bad, local_flags = table["is_bad"].to_numpy().astype(bool), get_flagged_mask(local)
    (eligible,), rng = select_rows([local], settings), np.random.default_rng(0)
    print(f"{local['qe_model'][0]}: {len(table):,} rows, {is_bad.mean():.1%} bad;", end=" ")
    print(f"{len(eligible):,} eligible, {is_bad[eligible].mean():.1%} bad\n")
    print("| Judge | Budget | Bad rows | Lift | Precision | Recall | Random: precision | Recall |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for name, column in RECORDED_JUDGES.items():
        judge = replace(scorer.second_opinion, estimator=ReplayEstimator(table, column))
        # A row's answer does not depend on the budget, so every eligible row is judged once.
        judged_flags = get_flagged_mask(judge.judge_rows(local, local, eligible)[0])
        for budget in BUDGETS:
            (rows,) = select_rows([local], replace(settings, budget=f"{budget}%"))
            bad_share, *chosen = compute_metrics(is_bad, local_flags, judged_flags, rows)
            samples = (
                rng.choice(len(table), len(table) * budget // 100, replace=False)
                for _ in range(RANDOM_TRIALS)
            )
            _, *random = np.mean(
                [compute_metrics(is_bad, local_flags, judged_flags, rows) for rows in samples], axis=0
            )
            shares = f"{bad_share:.0%} | {bad_share / is_bad.mean():.2f}" if budget else " | "
            print(
                f"| {name} | {budget}% | {shares} | "
                + " | ".join(f"{value:.0%}" for value in (*chosen, *random))
                + " |"
            )


if __name__ == "__main__":
    main()
