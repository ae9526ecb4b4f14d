"""Scores an Arrow table."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial

import numpy as np
import pyarrow as pa

from qe_core import checks
from qe_core.base.errors import QEError
from qe_core.base.languages import LanguagePair
from qe_core.base.schema import (
    ERROR_PROBABILITY,
    FINDING,
    SEGMENT,
    Finding,
    ScoringResult,
    find_result_columns,
)
from qe_core.config.judge import JudgeSettings
from qe_core.config.policy import PairPolicy, Policy
from qe_core.data.posts import Posts, read_posts
from qe_core.estimators import Prediction, run_estimators
from qe_core.model.model import Model
from qe_core.model.routing import Route, find_vocabulary
from qe_core.scoring import second_opinion
from qe_core.scoring.batching import Batch, Batcher, Columns, merge_batch_results
from qe_core.scoring.blas_threads import limit_blas_threads
from qe_core.scoring.error_isolation import run_with_bisection
from qe_core.scoring.segment_column import make_segment_column
from qe_core.scoring.verdicts import assign_verdicts
from qe_core.text import scanner

_INPUT_STATISTICS = ("tokens", "noise", "unknown", "swapped")


class Scorer:
    """Applies checks, models and a policy. `qe_core.load` constructs it, and documents its parameters.

    A row's result depends on that row alone, except that a judge's budget goes to the lowest scores.
    """

    def __init__(
        self,
        models: Sequence[Model],
        policy: Policy,
        pair: LanguagePair | None,
        segments: bool,
        back_translate: str | None,
        judge: JudgeSettings | None = None,
    ) -> None:
        self.models, self.policy = models, policy
        self.signature = "+".join(model.signature for model in models)
        self._batcher, self._include_segments = Batcher(models, pair, back_translate), segments
        self.second_opinion = judge and second_opinion.SecondOpinion(judge, models, policy, pair)

    @cached_property
    def result_types(self) -> dict[str, pa.DataType]:
        """The names and types of the columns that `score` adds."""
        types = {"qe_score": pa.float64()}
        for name, data_type in (field for model in self.models for field in model.output_fields.items()):
            if types.setdefault(name, data_type) != data_type:
                raise QEError(f"Two models give the column {name} different classes. Use one at a time.")
        types["qe_verdict"], types["qe_flags"] = pa.string(), pa.list_(pa.string())
        types["qe_findings"] = pa.list_(FINDING)
        if self._include_segments:
            types["qe_segments"] = pa.list_(SEGMENT)
        if self.second_opinion:
            types |= second_opinion.OUTPUT_FIELDS
        return types | dict.fromkeys(("qe_pair", "qe_model", "qe_policy"), pa.string())

    @property
    def feature_columns(self) -> set[str]:
        """The input columns that the models' features read, besides the texts."""
        return self._batcher.feature_columns

    def validate_schema(self, schema: pa.Schema) -> None:
        """Raise `QEError` if rows of `schema` cannot be scored."""
        self._batcher.validate_schema(schema)

    def score(self, table: pa.Table | pa.RecordBatch) -> pa.Table:
        """Return `table` with the columns of `result_types`, which replace the results of an earlier run.

        Args:
            table: Has the columns `source` and `target`, and optionally `source_lang` and `target_lang`.
        """
        return self.score_with_statistics(table).table

    def score_with_statistics(self, table: pa.Table | pa.RecordBatch) -> ScoringResult:
        """Like `score`, and also return the input statistics and timings that monitoring reads."""
        table = pa.table(table)
        seconds: dict[str, float] = defaultdict(float)
        types = self.result_types | dict.fromkeys(_INPUT_STATISTICS, pa.float64())
        results = self._map_batches(partial(self._score_batch, stage_seconds=seconds), table, types)
        statistics = {name: results[name].to_numpy() for name in _INPUT_STATISTICS}
        scored = _append_columns(
            table, results.select(list(self.result_types)), find_result_columns(table.schema)
        )
        is_swapped = statistics.pop("swapped") > 0
        result = ScoringResult(
            scored, results["qe_pair"].combine_chunks(), statistics, is_swapped, dict(seconds)
        )
        return self.second_opinion.apply(result) if self.second_opinion else result

    def extract_features(self, table: pa.Table | pa.RecordBatch) -> pa.Table:
        """Return `table` with each feature's mean over a row's sentences, or null for an unscored row."""
        table = pa.table(table)
        types = {name: pa.float64() for model in self.models for name in model.get_feature_names(model.pairs)}
        return _append_columns(table, self._map_batches(_extract_batch_features, table, types))

    def _map_batches(
        self, function: Callable[[Batch], Columns], table: pa.Table, types: dict[str, pa.DataType]
    ) -> pa.Table:
        with limit_blas_threads():
            batches = self._batcher.split_batches(table)
            results = [result for batch in batches for result in run_with_bisection(function, batch)]
        return merge_batch_results(results, types)

    def _score_batch(self, batch: Batch, stage_seconds: dict[str, float]) -> Columns:
        row_count, route, policy = len(batch.row_indices), batch.route, self.policy.resolve(batch.pair)
        pair = str(route.pair if route else batch.pair)
        constants = {"qe_pair": pair, "qe_model": self.signature, "qe_policy": self.policy.signature}
        columns: Columns = {
            name: pa.repeat(pa.scalar(value, pa.string()), row_count) for name, value in constants.items()
        }
        if batch.rejections:
            return columns | assign_verdicts(batch.rejections, np.full(row_count, np.nan), policy)

        with _measure_stage(stage_seconds, "text"):
            source, target = (find_vocabulary(self.models, language) for language in batch.pair)
            posts = read_posts(batch.table, batch.pair, (source, target))
        with _measure_stage(stage_seconds, "checks"):
            findings = checks.run_checks(posts, policy)
            columns |= _compute_input_statistics(posts)
        with _measure_stage(stage_seconds, "model"):
            prediction = self._predict(route, posts, findings, policy) if route else _mark_unsupported(posts)
        columns |= prediction.columns | {"qe_score": pa.array(prediction.scores, from_pandas=True)}
        if self.second_opinion:
            columns |= second_opinion.mark_eligible_rows(posts, policy, findings, prediction.scores)
        return columns | assign_verdicts(findings + prediction.findings, prediction.scores, policy)

    def _predict(self, route: Route, posts: Posts, findings: list[Finding], policy: PairPolicy) -> Prediction:
        """Run the route's estimators. The checks' `findings` override their scores and their duplicates."""
        segments = route.model.segment_posts(posts, route.pair)
        estimators = route.model.make_estimators(route.head_pair, route.pair)
        prediction = run_estimators(estimators, segments, posts, policy, findings)
        segment_scores = (
            np.ones(len(segments)) if prediction.segment_scores is None else prediction.segment_scores
        )
        overrides = checks.get_score_overrides(posts, findings)
        if route.head_pair:  # its heads cannot score a source in another language
            rows = (finding.row for finding in findings if finding.code == "wrong_source_language")
            overrides = dict.fromkeys(rows, np.nan) | overrides
        for row, score in overrides.items():
            prediction.scores[row] = segment_scores[segments.offsets[row] : segments.offsets[row + 1]] = score
        if overrides and ERROR_PROBABILITY in prediction.columns:
            probabilities = prediction.columns[ERROR_PROBABILITY].to_numpy().copy()
            probabilities[list(overrides)] = 1 - np.array(list(overrides.values()))
            prediction.columns[ERROR_PROBABILITY] = pa.array(probabilities, from_pandas=True)
        if self._include_segments:
            prediction.columns["qe_segments"] = make_segment_column(segments, segment_scores)
        reported = {(finding.row, finding.code) for finding in findings}
        prediction.findings[:] = [
            finding
            for finding in prediction.findings
            if finding.row not in overrides and (finding.row, finding.code) not in reported
        ]
        return prediction


def _mark_unsupported(posts: Posts) -> Prediction:
    message = f"No model covers {posts.pair}. Train one, or add --model multilingual."
    findings = [Finding(row, "unsupported_pair", "source", 0, 0, message) for row in range(len(posts))]
    return Prediction(np.full(len(posts), np.nan), findings=findings)


def _extract_batch_features(batch: Batch) -> Columns:
    if not batch.route or batch.rejections:
        return {}
    model, head_pair, pair = batch.route
    names = model.get_feature_names([head_pair])
    segments = model.segment_posts(read_posts(batch.table, pair), pair)
    return dict(zip(names, segments.pool(model.extract_features(segments, pair, names)).T, strict=True))


def _compute_input_statistics(posts: Posts) -> Columns:
    tokens, vocabulary = posts.source.tokens, posts.source.vocabulary
    unknown = np.zeros(len(posts))
    if vocabulary:
        unknown = tokens.mean((vocabulary.get_ids(tokens) < 0) & (tokens.kinds == scanner.WORD))
    values = (tokens.lengths, checks.compute_source_noise(posts), unknown, checks.detect_swapped_rows(posts))
    return dict(zip(_INPUT_STATISTICS, values, strict=True))


def _append_columns(table: pa.Table, results: pa.Table, stale_names: Sequence[str] = ()) -> pa.Table:
    """Append `results` to `table`, without its columns of the same names or of `stale_names`."""
    dropped = {*results.column_names, *stale_names}
    kept = table.select([index for index, name in enumerate(table.column_names) if name not in dropped])
    schema = pa.schema([*kept.schema, *results.schema], table.schema.metadata)
    return pa.table([*kept.columns, *results.columns], schema=schema)


@contextmanager
def _measure_stage(stage_seconds: dict[str, float], stage: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    stage_seconds[stage] += time.perf_counter() - start
