"""The scoring transform of the batch job, the stream and users' own Beam pipelines."""

import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import apache_beam as beam
import pyarrow as pa
from apache_beam.metrics import Metrics
from apache_beam.utils.windowed_value import WindowedValue

from qe_core.base.errors import QEError
from qe_core.base.schema import find_result_columns
from qe_pipelines.readers.columns import KNOWN_COLUMNS
from qe_pipelines.readers.records import build_known_columns
from qe_pipelines.runtime.scorer_cache import DEFAULT_MODEL, ModelSettings
from qe_pipelines.runtime.table_batch import TableBatch

DICT_BATCH_SIZE = 4_000
METRICS_NAMESPACE = "forum-qe"


@beam.typehints.with_input_types(Mapping[Any, Any] | pa.Table | pa.RecordBatch | TableBatch)
class ScoreTranslations(beam.PTransform):
    """Adds the `qe_` columns to a PCollection of dicts, Arrow tables or record batches.

    Each element keeps its type and its window::

        rows | ScoreTranslations("starter", pair="en-fr") | beam.Filter(lambda row: row["qe_flags"])

    Args:
        model: Model names, directories or object storage URIs. They are validated at construction,
            and loaded once per worker process.
        **options: The keyword arguments of `qe_core.load`.
    """

    def __init__(
        self, model: str | Path | Sequence[str | Path] | ModelSettings = DEFAULT_MODEL, **options: Any
    ) -> None:
        super().__init__()
        if not isinstance(model, ModelSettings):
            model = ModelSettings.from_options(model, **options).pin_signatures()
        self._settings = model

    def expand(self, rows: beam.PCollection) -> beam.PCollection:
        # A dict gains values of other types, so the hint of a `dict[str, str]` input does not carry over.
        output_type = rows.element_type if rows.element_type in (pa.Table, pa.RecordBatch) else Any
        return rows | beam.ParDo(_ScoreFn(self._settings)).with_output_types(output_type)


class _ScoreFn(beam.DoFn):
    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings

    def setup(self) -> None:
        self._scorer = self._settings.get_scorer()

    def start_bundle(self) -> None:
        self._buffer: list[WindowedValue] = []

    def process(
        self,
        element: Any,
        timestamp: Any = beam.DoFn.TimestampParam,
        window: Any = beam.DoFn.WindowParam,
        pane: Any = beam.DoFn.PaneInfoParam,
    ) -> Iterator[Any]:
        if isinstance(element, TableBatch):
            start_time, batch = time.perf_counter(), element.with_scores(self._scorer)
            _record_metrics(batch.table, start_time)
            yield batch
        elif isinstance(element, pa.Table):
            yield self._score_table(element)
        elif isinstance(element, pa.RecordBatch):
            table = self._score_table(pa.table(element))
            yield pa.record_batch([column.combine_chunks() for column in table.columns], schema=table.schema)
        elif isinstance(element, Mapping):
            self._buffer.append(WindowedValue(element, timestamp, (window,), pane))
            if len(self._buffer) == DICT_BATCH_SIZE:
                yield from self.finish_bundle()
        else:
            raise QEError(f"ScoreTranslations takes dicts or Arrow tables, got {type(element).__name__}.")

    def finish_bundle(self) -> Iterator[Any]:
        rows, self._buffer = self._buffer, []
        if not rows:
            return
        builder = build_known_columns([row.value for row in rows], lambda _: "The row")
        for name in self._scorer.feature_columns.difference(KNOWN_COLUMNS):
            if any(name in row.value for row in rows):
                builder.add_records([{name: row.value.get(name)} for row in rows], ())
        results = self._score_table(builder.build_table()).select(list(self._scorer.result_types))
        for row, result in zip(rows, results.to_pylist(), strict=True):
            stale = _find_stale_keys(row.value)
            yield row.with_value({key: row.value[key] for key in row.value if key not in stale} | result)

    def _score_table(self, table: pa.Table) -> pa.Table:
        start_time, scored = time.perf_counter(), self._scorer.score(table)
        _record_metrics(scored, start_time)
        return scored


def _find_stale_keys(row: Mapping) -> list[str]:
    """Return the keys that an earlier scoring run added to `row`."""
    if "qe_model" not in row:
        return []
    return find_result_columns(pa.schema([(key, pa.null()) for key in row if isinstance(key, str)]))


def _record_metrics(scored: pa.Table, start_time: float) -> None:
    milliseconds = round(1000 * (time.perf_counter() - start_time))
    Metrics.distribution(METRICS_NAMESPACE, "batch_milliseconds").update(milliseconds)
    Metrics.distribution(METRICS_NAMESPACE, "batch_rows").update(len(scored))
    for verdict in scored["qe_verdict"].value_counts().to_pylist():
        Metrics.counter(METRICS_NAMESPACE, f"rows_{verdict['values']}").inc(verdict["counts"])
