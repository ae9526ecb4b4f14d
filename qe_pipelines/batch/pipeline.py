"""The Beam steps. They have no branch and no shuffle, because runners differ in how they handle those."""

import time
from collections.abc import Iterator

import apache_beam as beam

from qe_pipelines.batch.job import WorkItem
from qe_pipelines.monitoring import Summary
from qe_pipelines.outputs.staging import ERROR_SUFFIX, SHARD_SUFFIX
from qe_pipelines.readers import CorruptInputError
from qe_pipelines.runtime.beam.transforms import ScoreTranslations
from qe_pipelines.runtime.scorer_cache import ModelSettings
from qe_pipelines.runtime.scoring_options import ScoringOptions
from qe_pipelines.runtime.table_batch import TableBatch
from qe_pipelines.storage.locations import Location, wrap_write_errors
from qe_pipelines.storage.parts import write_part


def make_scoring_transform(options: ScoringOptions, error_directory: Location | None) -> beam.PTransform:
    """Map work items to scored batches. A read error is stored in `error_directory`, or else raised."""
    read_step = "Read" >> beam.FlatMap(_read_item, error_directory)
    if options.features_only:
        return read_step | "Features" >> beam.Map(_add_features, options.model)
    return read_step | "Score" >> ScoreTranslations(options.model)


def make_shard_transform(options: ScoringOptions, directory: Location) -> beam.PTransform:
    """Map work items to shard files in `directory`. A retried item overwrites its own file."""
    return make_scoring_transform(options, directory) | "Write" >> beam.Map(_write_shard, options, directory)


def _read_item(item: WorkItem, error_directory: Location | None) -> Iterator[TableBatch]:
    start_time = time.perf_counter()
    try:
        table = item.split.read()
    except CorruptInputError as error:
        if error_directory is None:
            raise
        with wrap_write_errors(error_directory):
            error_directory.child(item.shard_id + ERROR_SUFFIX).write_bytes(
                str(error).encode(errors="replace")
            )
    else:
        yield TableBatch(item.shard_id, table, Summary().add_timings(read=time.perf_counter() - start_time))


def _add_features(batch: TableBatch, model: ModelSettings) -> TableBatch:
    return batch.with_features(model.get_scorer())


def _write_shard(batch: TableBatch, options: ScoringOptions, directory: Location) -> None:
    start_time = time.perf_counter()
    write_part(
        directory.child(batch.shard_id + SHARD_SUFFIX),
        options.prepare_output(batch.table),
        lambda: batch.summary.add_timings(write=time.perf_counter() - start_time).to_dict(),
    )
