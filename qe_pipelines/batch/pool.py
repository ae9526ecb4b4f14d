"""A pool of worker processes, each of which runs the pipeline on the work items dispatched to it.

Workers share nothing but one pipe each with the driver, so any process may be killed at any time.
"""

import multiprocessing
import signal
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import cast

from qe_core.base.errors import QEError
from qe_pipelines.batch.job import WorkItem
from qe_pipelines.runtime.process import configure_gc, configure_logging, limit_threads
from qe_pipelines.runtime.scoring_options import ScoringOptions
from qe_pipelines.storage.locations import Location

MAX_ATTEMPTS = 3


def run_on_pool(
    options: ScoringOptions,
    items: Sequence[WorkItem],
    staging_directory: Location,
    worker_count: int,
    on_progress: Callable[[int], object],
) -> None:
    limit_threads()
    # A forked child would inherit Arrow's threads and connections in an undefined state.
    context = multiprocessing.get_context("spawn")
    pending, crash_counts = deque(items), Counter[str]()
    processes: dict[Connection, BaseProcess] = {}
    assignments: dict[Connection, WorkItem] = {}

    def start_worker() -> None:
        pipe, worker_pipe = context.Pipe()
        processes[pipe] = context.Process(target=_run_worker, args=(options, staging_directory, worker_pipe))
        processes[pipe].start()
        worker_pipe.close()
        dispatch_item(pipe)

    def dispatch_item(pipe: Connection) -> None:
        assignments[pipe] = pending.popleft()
        with suppress(ConnectionError):  # the next `wait` detects the dead worker
            pipe.send(assignments[pipe])

    try:
        for _ in range(worker_count):
            start_worker()
        while assignments:
            pipe = cast(Connection, wait(assignments)[0])
            item = assignments.pop(pipe)
            try:
                error = pipe.recv()
            except EOFError, ConnectionError:
                processes[pipe].join()
                exit_code = processes[pipe].exitcode or 0
                crash_counts[item.shard_id] += 1
                if crash_counts[item.shard_id] == MAX_ATTEMPTS or exit_code > 0:
                    raise _make_worker_error(exit_code) from None
                pending.appendleft(item)
                start_worker()
                continue
            if error:
                raise error
            on_progress(item.row_count)
            if pending:
                dispatch_item(pipe)
    except BaseException:
        for process in processes.values():
            process.kill()
        raise
    finally:
        for pipe in processes:
            pipe.close()
        for process in processes.values():
            process.join()


def _make_worker_error(exit_code: int) -> QEError:
    if exit_code > 0:
        return QEError("A worker failed with the error above. A rerun reuses completed shards.")
    return QEError(
        f"Workers were killed {MAX_ATTEMPTS} times on the same rows (signal {-exit_code}). "
        "If memory ran out, run again with fewer --workers: completed shards are reused."
    )


def _run_worker(options: ScoringOptions, staging_directory: Location, pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the driver handles it
    configure_gc()
    configure_logging()
    limit_threads()
    from qe_pipelines.batch.pipeline import make_shard_transform
    from qe_pipelines.runtime.beam.in_process_runner import run_in_process

    def receive_items() -> Iterator[WorkItem]:
        with suppress(EOFError, ConnectionError):  # the driver finished or died
            while True:
                yield pipe.recv()
                pipe.send(None)

    try:
        run_in_process(receive_items(), make_shard_transform(options, staging_directory))
    except QEError as error:
        with suppress(ConnectionError):
            pipe.send(error)
