"""Selects where work items run: in this process, in a local process pool, or on a cluster."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from qe_core.base.errors import QEError, require_extra
from qe_core.resources.neural.metricx import is_metricx
from qe_pipelines.batch.job import WorkItem
from qe_pipelines.batch.pool import run_on_pool
from qe_pipelines.runtime.process import limit_threads
from qe_pipelines.runtime.scoring_options import ScoringOptions
from qe_pipelines.storage.locations import Location

_LOCAL_RUNNERS = ("local", "direct", "fnapi", "switchingdirect", "bundlebaseddirect")


@dataclass(frozen=True)
class Executor:
    runner: str = "local"
    worker_count: int | None = None
    beam_options: tuple[str, ...] = ()  # as on Beam's command line

    @classmethod
    def from_options(
        cls, runner: str, worker_count: int | None, scheduler: str | None, beam_options: Sequence[str]
    ) -> Executor:
        name = runner.rpartition(".")[2].lower().removesuffix("runner")
        flags = [f"--{option.removeprefix('--')}" for option in beam_options]
        if scheduler and name != "dask":
            raise QEError("--scheduler is the address of a Dask scheduler. Add --runner dask.")
        if name in _LOCAL_RUNNERS:
            if flags:
                raise QEError("The local runner takes no Beam options. Use --workers, or name a --runner.")
            return cls("local", worker_count)
        if worker_count:
            raise QEError(f"--workers applies to the local runner only. Remove it to use {runner}.")
        if name != "dask":
            return cls(runner, None, tuple(flags))
        require_extra("dask", "distributed")
        if scheduler:
            flags.append(f"--dask_client_address={scheduler}")
        # Without a scheduler, Dask would start a cluster whose dashboard listens on every interface.
        if not any(flag.startswith(("--dask_client_address=", "--dask_scheduler_file=")) for flag in flags):
            raise QEError("Dask needs a scheduler. Give its address, like --scheduler tcp://10.0.0.5:8786.")
        return cls("dask", None, tuple(flags))

    def run(
        self,
        options: ScoringOptions,
        items: Sequence[WorkItem],
        staging_directory: Location,
        on_progress: Callable[[int], object],
    ) -> None:
        """Write each item's shard to `staging_directory`, and pass its row count to `on_progress`."""
        if not items:
            return
        if self.runner != "local":
            from qe_pipelines.batch.cluster import run_on_cluster

            run_on_cluster(options, items, staging_directory, self.runner, self.beam_options, on_progress)
        elif (worker_count := self.choose_worker_count(options, items)) > 1:
            run_on_pool(options, items, staging_directory, worker_count, on_progress)
        else:
            from qe_pipelines.batch.pipeline import make_shard_transform
            from qe_pipelines.runtime.beam.in_process_runner import run_in_process

            if self.worker_count == 1:
                limit_threads()
            transform = make_shard_transform(options, staging_directory)
            run_in_process(_iter_with_progress(items, on_progress), transform)

    def choose_worker_count(self, options: ScoringOptions, items: Sequence[WorkItem]) -> int:
        """Start a worker only for a cost of 1 or more, which is about that of starting it."""
        if not self.worker_count and any(map(is_metricx, options.model.models)):
            return 1  # each worker would load the weights onto the GPU; on a CPU, PyTorch uses every core
        default = min(os.process_cpu_count() or 1, int(sum(item.cost for item in items)))
        return min(self.worker_count or default, len(items))


def _iter_with_progress(items: Sequence[WorkItem], callback: Callable[[int], object]) -> Iterator[WorkItem]:
    for item in items:
        yield item
        callback(item.row_count)
