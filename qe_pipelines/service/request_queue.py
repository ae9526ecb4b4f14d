"""A bounded queue that combines concurrent requests into batches for the worker processes."""

import asyncio
import logging
import multiprocessing
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass
from itertools import islice

from qe_pipelines.monitoring.summary import Summary
from qe_pipelines.service.settings import MAX_QUEUE_BYTES, ServiceSettings
from qe_pipelines.service.worker import Row, initialize_worker, score_rows

logger = logging.getLogger(__name__)

_BATCH_BYTES = 100_000  # a batch takes no further request beyond this size
_WARM_UP_ROW = {
    "source": "My printer stopped working. Can you **help** me?",
    "target": "Mon imprimante ne fonctionne plus. Le chat dort dans 2 jardins.",
    "source_lang": "en",
    "target_lang": "fr",
}


class QueueFullError(Exception):
    """The request would exceed the queue's limits."""


class ScoringError(Exception):
    """Scoring failed. The message is the type of the cause, as the cause's text may quote a post."""


@dataclass(frozen=True)
class _Request:
    rows: Sequence[Row]
    byte_count: int
    result: asyncio.Future[list[Row]]


class _Worker:
    """One process, which is replaced if it dies."""

    def __init__(self, settings: ServiceSettings) -> None:
        self._model, self.executor = settings.model, self._make_executor()

    @staticmethod
    def _make_executor() -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), initialize_worker)

    async def score(self, rows: Sequence[Row], *, retry: bool = True) -> tuple[list[Row], Summary]:
        try:
            return await asyncio.wrap_future(self.executor.submit(score_rows, self._model, rows))
        except BrokenExecutor:
            logger.warning("A worker process died. Starting another.")
            self.executor = self._make_executor()
            if not retry:
                raise
            return await self.score(rows, retry=False)


class RequestQueue:
    """A free worker takes the waiting requests at once, so batching adds no delay.

    Attributes:
        summary: Of all rows scored so far.
        request_count: The accepted requests that have no result yet.
        batch_count: The batches scored so far.
    """

    def __init__(self, settings: ServiceSettings) -> None:
        self.summary, self.request_count, self.batch_count = Summary(), 0, 0
        self._settings, self._byte_count = settings, 0
        self._waiting: asyncio.Queue[_Request] = asyncio.Queue()

    def has_capacity(self, byte_count: int) -> bool:
        has_slot = self.request_count < self._settings.max_queue_requests
        return has_slot and self._byte_count + byte_count <= MAX_QUEUE_BYTES

    async def score(self, rows: Sequence[Row], byte_count: int) -> list[Row]:
        """Return the result columns of `rows`, from a request body of `byte_count` bytes."""
        if not self.has_capacity(byte_count):
            raise QueueFullError
        request = _Request(rows, byte_count, asyncio.get_running_loop().create_future())
        self.request_count += 1
        self._byte_count += byte_count
        self._waiting.put_nowait(request)
        try:
            return await asyncio.shield(request.result)
        finally:
            self.request_count -= 1
            self._byte_count -= byte_count

    @asynccontextmanager
    async def run_workers(self) -> AsyncIterator[None]:
        """Start the workers and load their models. They stop when the block ends."""
        workers = [_Worker(self._settings) for _ in range(self._settings.worker_count)]
        tasks = [asyncio.create_task(self._consume(worker)) for worker in workers]
        try:
            await asyncio.gather(*(worker.score([_WARM_UP_ROW]) for worker in workers))
            yield
        finally:
            for task, worker in zip(tasks, workers, strict=True):
                task.cancel()
                worker.executor.kill_workers()

    async def _consume(self, worker: _Worker) -> None:
        while True:
            batch = [await self._waiting.get()]
            # Taking more than an equal share would leave the other workers idle.
            max_size = -(-self.request_count // self._settings.worker_count)
            byte_count = batch[0].byte_count
            while not self._waiting.empty() and len(batch) < max_size and byte_count < _BATCH_BYTES:
                batch.append(self._waiting.get_nowait())
                byte_count += batch[-1].byte_count
            await self._score_batch(worker, batch)

    async def _score_batch(self, worker: _Worker, batch: Sequence[_Request]) -> None:
        try:
            results, summary = await worker.score([row for request in batch for row in request.rows])
        except Exception as error:
            if len(batch) == 1:
                logger.error("A request failed with %s.", type(error).__name__)
                batch[0].result.set_exception(ScoringError(type(error).__name__))
            else:  # one request must not fail the others
                for request in batch:
                    await self._score_batch(worker, [request])
            return
        self.summary = Summary.merge([self.summary, summary], protected_groups=self.summary.groups)
        self.batch_count += 1
        remaining = iter(results)
        for request in batch:
            request.result.set_result(list(islice(remaining, len(request.rows))))
