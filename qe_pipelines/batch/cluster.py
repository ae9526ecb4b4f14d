"""Runs the pipeline on Dask or another Beam runner."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.runner import PipelineState

from qe_core.base.errors import QEError
from qe_pipelines.batch.job import WorkItem
from qe_pipelines.batch.pipeline import make_shard_transform
from qe_pipelines.outputs.staging import SHARD_SUFFIX
from qe_pipelines.runtime.scoring_options import ScoringOptions
from qe_pipelines.storage.locations import Location

_POLL_INTERVAL_SECONDS = 5


def run_on_cluster(
    options: ScoringOptions,
    items: Sequence[WorkItem],
    staging_directory: Location,
    runner: str,
    beam_options: Sequence[str],
    on_progress: Callable[[int], object],
) -> None:
    if is_dask := runner == "dask":
        runner = "apache_beam.runners.dask.dask_runner.DaskRunner"
        # By default Dask makes one task of 128 elements, and holds all their tables in memory.
        beam_options = [*beam_options, "--dask_partition_size=1"]
    else:
        logging.getLogger("apache_beam").setLevel(logging.INFO)  # it logs the job's monitoring URL
    try:
        pipeline = beam.Pipeline(runner, PipelineOptions(list(beam_options)))
    except (ImportError, ValueError) as error:
        raise QEError(f"Beam cannot use the runner {runner}. {error}") from None
    pipeline | "WorkItems" >> beam.Create(items) | make_shard_transform(options, staging_directory)

    result: Any = pipeline.run()
    try:
        with _poll_progress(items, staging_directory, on_progress):
            state = result.wait_until_finish()
    except QEError as error:
        raise QEError(str(error).partition(" [while running ")[0]) from None
    except KeyboardInterrupt:
        result.cancel()
        raise
    finally:
        if is_dask:
            result.client.close()
    if state != PipelineState.DONE:
        raise QEError(f"The job ended as {state}. See the runner's logs. A rerun reuses completed shards.")


@contextmanager
def _poll_progress(
    items: Sequence[WorkItem], staging_directory: Location, on_progress: Callable[[int], object]
) -> Iterator[None]:
    """Report the shards that appear in `staging_directory`: runners have no common progress API."""
    pending, stopped = {item.shard_id + SHARD_SUFFIX: item.row_count for item in items}, threading.Event()

    def poll_directory() -> None:
        while not stopped.wait(_POLL_INTERVAL_SECONDS):
            with suppress(OSError):
                on_progress(sum(pending.pop(name, 0) for name in staging_directory.list_entries()))

    threading.Thread(target=poll_directory, daemon=True).start()
    try:
        yield
    finally:
        stopped.set()
