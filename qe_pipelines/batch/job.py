"""A job's inputs and options, and its division into work items."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import date
from functools import lru_cache, partial
from importlib.metadata import version
from itertools import pairwise

import pyarrow as pa

from qe_core.base.errors import QEError
from qe_core.base.languages import LanguagePair
from qe_core.resources.neural.metricx import is_metricx
from qe_pipelines.outputs.results import PARTITION_COLUMN
from qe_pipelines.readers import InputPlan, InputSplit, ReadOptions, is_file_input, plan_inputs
from qe_pipelines.readers.column_types import cast_to_schema
from qe_pipelines.readers.splits import SPLIT_BYTES, SPLIT_ROWS
from qe_pipelines.runtime.scoring_options import ScoringOptions
from qe_pipelines.storage.locations import Location

# With a costly model a split is sliced, so that workers share it. The limit keeps output files large.
MAX_SLICES_PER_SPLIT = 16
NEURAL_RELATIVE_COST = 100  # a constant, not a measurement, because shard ids depend on it
_NEURAL_FEATURE_GROUPS = ("cross_encoder", "semantic")


@dataclass(frozen=True)
class WorkItem:
    shard_id: str  # a fingerprint of everything that determines the item's output
    split: InputSplit
    row_count: int
    cost: float  # 1 is the CPU time of a full split with the lexical model


@dataclass(frozen=True)
class Job:
    options: ScoringOptions
    inputs: list[str]
    read_options: ReadOptions = field(default_factory=ReadOptions)
    partition_date: date | None = None
    allow_empty: bool = False  # whether an input without rows may follow a result with rows

    def plan_inputs(self) -> InputPlan:
        """Plan the splits. Raise `QEError` if no input is readable or the columns cannot be scored."""
        model = self.options.model
        pair = LanguagePair.parse(model.pair) if model.pair else None
        # A scored partition used as input has a partition column, which would conflict with the output's.
        reserved = [PARTITION_COLUMN] if self.partition_date else []
        read_options = replace(self.read_options, pair=pair, partition_date=self.partition_date)
        inputs = plan_inputs(self.inputs, read_options, reserved)
        if inputs.errors and not inputs.splits:
            raise QEError("\n".join(map(str, inputs.errors)))
        model.get_scorer().validate_schema(inputs.schema)
        if inputs.splits:
            self.options.validate_kept_columns(inputs.schema)
        return inputs

    def make_work_items(self, inputs: InputPlan) -> list[WorkItem]:
        # An input without rows still gives one shard, which holds the schema.
        empty_split = InputSplit(0, 0, "empty", partial(cast_to_schema, pa.table({}), inputs.schema))
        settings = repr([version("forum-qe"), self.options.cache_key]).encode()
        job_digest = hashlib.sha256(settings + inputs.schema.serialize().to_pybytes()).digest()
        relative_cost, items = get_relative_cost(self.options), []
        splits = [part for split in inputs.splits for part in _slice_split(split, relative_cost, job_digest)]
        for split in splits or [empty_split]:
            digest = hashlib.sha256(job_digest + split.fingerprint.encode("utf-8", "surrogateescape"))
            cost = _estimate_cost(split, relative_cost)
            items.append(WorkItem(digest.hexdigest()[:16], split, split.row_count, cost))
        return items

    def validate_no_overlap(self, output: Location, inputs: InputPlan) -> None:
        """Raise `QEError` if the next run would read this run's output as input."""
        output_prefix = str(output.child(""))
        is_nested = output_prefix.startswith(
            tuple(str(Location.from_uri(uri).child("")) for uri in self.inputs if is_file_input(uri))
        )
        if is_nested or any(file.startswith(output_prefix) for file in inputs.row_counts):
            raise QEError(f"The output {output} and the input overlap. Choose a directory outside the input.")


def get_relative_cost(options: ScoringOptions) -> float:
    """Return the approximate CPU time of a row, relative to the lexical model's."""
    groups = (group for model in options.model.get_scorer().models for group in model.feature_groups)
    is_neural = any(group.name.startswith(_NEURAL_FEATURE_GROUPS) for group in groups)
    return NEURAL_RELATIVE_COST if is_neural or any(map(is_metricx, options.model.models)) else 1


def _estimate_cost(split: InputSplit, relative_cost: float) -> float:
    return relative_cost * max(split.row_count / SPLIT_ROWS, split.byte_count / SPLIT_BYTES)


def _slice_split(split: InputSplit, relative_cost: float, job_digest: bytes) -> list[InputSplit]:
    """Divide `split` by its own size only, so that other files and the worker count do not affect reuse."""
    count = min(int(_estimate_cost(split, relative_cost)), MAX_SLICES_PER_SPLIT, split.row_count)
    if count < 2:
        return [split]
    parent = _SharedSplit(job_digest, split.fingerprint, split.read)
    return [
        InputSplit(
            stop - start,
            split.byte_count // count,
            f"{split.fingerprint} {start}:{stop}",
            partial(_read_slice, parent, start, stop),
        )
        for start, stop in pairwise(split.row_count * index // count for index in range(count + 1))
    ]


@dataclass(frozen=True)
class _SharedSplit:
    """A cache key that stays equal when it is pickled for a worker."""

    job_digest: bytes
    fingerprint: str
    read: Callable[[], pa.Table] = field(compare=False)


@lru_cache(1)  # a compressed stream would otherwise be decoded from its start for each slice
def _read_shared(split: _SharedSplit) -> pa.Table:
    return split.read()


def _read_slice(split: _SharedSplit, start: int, stop: int) -> pa.Table:
    return _read_shared(split)[start:stop]
