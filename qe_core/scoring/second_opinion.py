"""Selects the rows that the judge sees, and replaces the model's findings in them by the judge's."""

import logging
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qe_core import checks
from qe_core.base.languages import LanguagePair
from qe_core.base.schema import FLAGGED, SIDES, Finding, ScoringResult
from qe_core.config.judge import JUDGE_STATUS, METRICX, TOKEN_COUNTERS, JudgeSettings
from qe_core.config.policy import PairPolicy, Policy
from qe_core.data.posts import Posts, read_posts
from qe_core.data.segments import make_sentence_segments
from qe_core.data.validation import cast_text_columns
from qe_core.estimators import Estimator, Prediction, run_estimators
from qe_core.estimators.llm_judge import LlmJudge
from qe_core.estimators.metricx import MetricXEstimator
from qe_core.model.model import Model
from qe_core.model.routing import find_vocabulary, group_rows_by_pair
from qe_core.resources.neural.metricx import MetricX
from qe_core.scoring.verdicts import assign_verdicts

MAX_ROW_CHARS = 20_000  # both sides together; it bounds the cost of a request
NOT_SELECTED, UNAVAILABLE = "not_selected", "unavailable"
OUTPUT_FIELDS = {
    "qe_local_verdict": pa.string(),
    "qe_local_flags": pa.list_(pa.string()),
    "qe_judge": pa.string(),
    JUDGE_STATUS: pa.string(),
    "qe_judge_score": pa.float64(),
}
SELECTION_COLUMNS = ("qe_score", JUDGE_STATUS)
_BATCH_SIZE = 512
_logger = logging.getLogger(__name__)


def mark_eligible_rows(
    posts: Posts, policy: PairPolicy, check_findings: Sequence[Finding], scores: np.ndarray
) -> dict[str, pa.Array]:
    """Mark the rows whose verdict the judge can change: scored, not too long, and not decided by a rule."""
    lengths = sum(pc.utf8_length(side.text).to_numpy() for side in (posts.source, posts.target))
    is_eligible = ~np.isnan(scores) & (lengths <= MAX_ROW_CHARS)
    for finding in check_findings:
        if policy.severities.get(finding.code) in FLAGGED or finding.code == "nothing_to_translate":
            is_eligible[finding.row] = False
    return {JUDGE_STATUS: pc.if_else(pa.array(is_eligible), NOT_SELECTED, pa.scalar(None, pa.string()))}


def select_rows(tables: Sequence[pa.Table], settings: JudgeSettings) -> list[np.ndarray]:
    """Return each table's rows to judge: the lowest scores of all `tables`, within one budget.

    Args:
        tables: Have `SELECTION_COLUMNS`. Rows that already have an answer count against the budget.
        settings: The budget and the threshold.
    """
    table = pa.concat_tables(table.select(SELECTION_COLUMNS) for table in tables)
    scores, statuses = table["qe_score"].to_numpy(), table[JUDGE_STATUS]
    is_pending = pc.is_in(statuses, pa.array([NOT_SELECTED, UNAVAILABLE])).to_numpy()
    answered_count = len(table) - statuses.null_count - int(is_pending.sum())
    candidates = np.flatnonzero(is_pending & (scores < settings.score_threshold))
    limit = max(settings.get_row_limit(len(table)) - answered_count, 0)
    selected = np.sort(candidates[np.argsort(scores[candidates], kind="stable")[:limit]])
    starts = np.cumsum([0, *map(len, tables[:-1])])
    parts = np.split(selected, np.searchsorted(selected, starts[1:]))
    return [part - start for part, start in zip(parts, starts, strict=True)]


@dataclass
class SecondOpinion:
    """The judge of a `Scorer`, with that scorer's models, policy and default pair."""

    settings: JudgeSettings
    models: Sequence[Model]
    policy: Policy
    pair: LanguagePair | None
    estimator: Estimator | None = None  # set by `load_estimator`

    def load_estimator(self) -> Estimator:
        """Load the judge once. Raises `QEError` if an extra, the weights or the cache is unusable."""
        if self.estimator is None and self.settings.endpoint == METRICX:
            self.estimator = MetricXEstimator(MetricX(self.settings.model or METRICX), "Judge: ")
        self.estimator = self.estimator or LlmJudge(self.settings)
        return self.estimator

    def apply(self, result: ScoringResult) -> ScoringResult:
        """Judge the selected rows of a local `result`, unless the settings defer that to the caller."""
        table, start_time = result.table, time.perf_counter()
        for name in ("verdict", "flags"):
            table = table.set_column(
                table.column_names.index(f"qe_local_{name}"), f"qe_local_{name}", table[f"qe_{name}"]
            )
        if self.settings.deferred:
            return replace(result, table=table)
        table, counts = self.judge_rows(table, table, *select_rows([table], self.settings))
        stage_seconds = result.stage_seconds | {"judge": time.perf_counter() - start_time}
        return replace(result, table=table, stage_seconds=stage_seconds, judge_counts=counts)

    def judge_rows(
        self, scored: pa.Table, inputs: pa.Table, rows: np.ndarray
    ) -> tuple[pa.Table, dict[str, int]]:
        """Return `scored` with the judge's results in `rows`, and counters for monitoring.

        The counters are the tokens used, the rows `flagged` and `cleared`, and the change in the number
        of rows with each status, verdict and flag.

        Args:
            scored: Local results. They need no text.
            inputs: The same rows, with their text.
            rows: Indices from `select_rows`.
        """
        if not len(rows):
            return scored, {}
        counts: Counter[str] = Counter()
        updates: dict[int, dict[str, object]] = {}
        names = [name for name in (*SIDES, "source_lang", "target_lang") if name in inputs.column_names]
        self.load_estimator()
        # An LLM gets one task for each row, so that its requests overlap whatever their pairs are.
        is_local = self.settings.endpoint == METRICX
        batch_size, thread_count = (_BATCH_SIZE, 1) if is_local else (1, self.settings.concurrency)
        texts = cast_text_columns(inputs.select(names)).take(rows)
        groups = group_rows_by_pair(texts, self.pair, self.models)
        tasks = [
            (indices[start : start + batch_size], pair)
            for pair, indices in groups.items()
            for start in range(0, len(indices), batch_size)
        ]
        with ThreadPoolExecutor(thread_count) as pool:
            results = pool.map(lambda task: self._judge_batch(texts.take(task[0]), task[1]), tasks)
            for (indices, _), (values, token_counts) in zip(tasks, results, strict=True):
                updates.update(zip(rows[indices].tolist(), values, strict=True))
                counts.update(token_counts)
        judged = _update_rows(scored, updates)
        counts.update(_count_outcomes(judged, rows))
        counts.subtract(_count_outcomes(scored, rows))
        return judged, {name: count for name, count in counts.items() if count}

    def _judge_batch(self, table: pa.Table, pair: LanguagePair) -> tuple[list[dict], dict[str, int]]:
        """Return the new values of each row of `table`, and the tokens used."""
        source, target = (find_vocabulary(self.models, language) for language in pair)
        posts, policy = read_posts(table, pair, (source, target)), self.policy.resolve(pair)
        # The rules run again, since a result does not record which of its findings are theirs.
        findings, estimator = checks.run_checks(posts, policy), self.load_estimator()
        statuses = ["ok"] * len(table)
        try:
            prediction = run_estimators([estimator], make_sentence_segments(posts), posts, policy, findings)
        except Exception as error:  # such as a GPU out of memory; the message might quote a post
            _logger.warning("The judge failed with %s on %d rows.", type(error).__name__, len(table))
            prediction, statuses = Prediction(np.ones(len(table))), [UNAVAILABLE] * len(table)
        if JUDGE_STATUS in prediction.columns:
            statuses = prediction.columns[JUDGE_STATUS].to_pylist()

        token_counts = {
            name: pc.sum(values).as_py()
            for name, values in prediction.columns.items()
            if name in TOKEN_COUNTERS
        }
        verdicts = pa.table(assign_verdicts(findings + prediction.findings, prediction.scores, policy))
        return [
            {"qe_judge": self.settings.name, JUDGE_STATUS: status}
            | (verdict | {"qe_judge_score": score} if status == "ok" else {})
            for status, verdict, score in zip(statuses, verdicts.to_pylist(), prediction.scores, strict=True)
        ], token_counts


def _update_rows(table: pa.Table, updates: Mapping[int, Mapping[str, object]]) -> pa.Table:
    for name in {name for values in updates.values() for name in values}:
        rows, column = [row for row, values in updates.items() if name in values], table[name]
        new_values = pa.array([updates[row][name] for row in rows], column.type)
        indices = np.arange(len(table))
        indices[rows] = len(table) + np.arange(len(rows))
        updated = pa.chunked_array([*column.chunks, new_values]).take(indices)
        table = table.set_column(table.column_names.index(name), table.field(name), updated)
    return table


def _count_outcomes(table: pa.Table, rows: np.ndarray) -> Counter[str]:
    """Count the statuses, verdicts and flags of `rows`, and those that the judge flagged or cleared."""
    counts: Counter[str] = Counter()
    for row in (
        table.select(["qe_verdict", "qe_flags", "qe_local_verdict", JUDGE_STATUS]).take(rows).to_pylist()
    ):
        counts.update([row["qe_verdict"], *row["qe_flags"], row[JUDGE_STATUS]])
        if (row["qe_verdict"] in FLAGGED) != (row["qe_local_verdict"] in FLAGGED):
            counts["flagged" if row["qe_verdict"] in FLAGGED else "cleared"] += 1
    del counts[NOT_SELECTED]
    return counts
