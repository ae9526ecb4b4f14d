"""The element type of the batch and stream pipelines."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from qe_core.base.schema import READ_ERROR
from qe_pipelines.monitoring import Summary

if TYPE_CHECKING:
    from qe_core.scoring.scorer import Scorer


@dataclass(frozen=True)
class TableBatch:
    """A table with the id of its output shard, if any, and its monitoring summary."""

    shard_id: Any
    table: pa.Table
    summary: Summary = field(default_factory=Summary)

    def with_scores(self, scorer: Scorer) -> TableBatch:
        result = scorer.score_with_statistics(self.table)
        summary = Summary.from_scoring_result(result).add_timings(**self.summary.stage_seconds)
        return TableBatch(self.shard_id, _drop_read_errors(result.table), summary)

    def with_features(self, scorer: Scorer) -> TableBatch:
        return replace(self, table=_drop_read_errors(scorer.extract_features(self.table)))


def _drop_read_errors(table: pa.Table) -> pa.Table:
    return table.drop_columns(READ_ERROR) if READ_ERROR in table.schema.names else table
