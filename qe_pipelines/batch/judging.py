"""The judge's pass of a batch job. It runs after local scoring, in one process, so there is one budget."""

import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from qe_core.scoring.second_opinion import SELECTION_COLUMNS, SecondOpinion, select_rows
from qe_pipelines.batch.job import WorkItem
from qe_pipelines.monitoring import Summary
from qe_pipelines.outputs.staging import StagedOutput
from qe_pipelines.runtime.scoring_options import ScoringOptions
from qe_pipelines.runtime.table_batch import TableBatch


def judge_shards(
    judge: SecondOpinion,
    options: ScoringOptions,
    items: Sequence[WorkItem],
    staging: StagedOutput,
    track_progress: Callable[[int, int], AbstractContextManager[Callable[[int], object]]],
) -> None:
    """Stage each shard that has selected rows again, with the judge's results.

    A shard records its answers, so a resumed run spends only the rest of the budget.
    """

    def read_shard(item: WorkItem, columns: Sequence[str] | None = None) -> pa.Table:
        file = staging.get_shard_file(item.shard_id)
        with pq.ParquetFile(file.path, filesystem=file.filesystem) as reader:
            return reader.read(columns)

    selections = select_rows([read_shard(item, SELECTION_COLUMNS) for item in items], judge.settings)
    with track_progress(sum(map(len, selections)), 0) as on_progress:
        for item, rows in zip(items, selections, strict=True):
            if len(rows):
                summary = Summary.from_dict(staging.completed_shards[item.shard_id].metadata)
                batch = TableBatch(item.shard_id, read_shard(item), summary)
                inputs = batch.table if options.include_text else item.split.read()
                batch = _judge_batch(judge, batch, inputs, rows)
                staging.replace_shard(
                    item.shard_id, options.prepare_output(batch.table), batch.summary.to_dict()
                )
                on_progress(len(rows))


def judge_batches(judge: SecondOpinion, batches: Sequence[TableBatch]) -> list[TableBatch]:
    """The same for `batches` in memory, which still have their text."""
    selections = select_rows([batch.table for batch in batches], judge.settings)
    return [
        _judge_batch(judge, batch, batch.table, rows) for batch, rows in zip(batches, selections, strict=True)
    ]


def _judge_batch(judge: SecondOpinion, batch: TableBatch, inputs: pa.Table, rows: np.ndarray) -> TableBatch:
    start_time = time.perf_counter()
    table, counts = judge.judge_rows(batch.table, inputs, rows)
    judged = Summary(stage_seconds={"judge": time.perf_counter() - start_time}, judge_counts=counts)
    return TableBatch(batch.shard_id, table, Summary.merge([batch.summary, judged]))
