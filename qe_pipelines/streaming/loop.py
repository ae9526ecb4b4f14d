"""The stream's loop: poll, score, write, and only then acknowledge."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import pyarrow as pa

from qe_core.base.errors import QEError
from qe_pipelines.connectors.brokers import BatchLimit, BrokerUnavailableError, Consumer, Message, Producer
from qe_pipelines.monitoring.stream import StreamMonitor
from qe_pipelines.outputs.parquet_sink import ParquetSink
from qe_pipelines.outputs.stream_files import DELETED_DIGEST, DIGEST_COLUMN, EXTRA_COLUMN
from qe_pipelines.runtime.beam.in_process_runner import run_in_process
from qe_pipelines.runtime.beam.transforms import ScoreTranslations
from qe_pipelines.runtime.scoring_options import ScoringOptions
from qe_pipelines.runtime.table_batch import TableBatch
from qe_pipelines.storage.lock import LockedError
from qe_pipelines.streaming.batch_limit import INITIAL_LIMIT, get_next_limit
from qe_pipelines.streaming.malformed import MalformedMessageGuard
from qe_pipelines.streaming.messages import decode_messages, encode_results

FILES_BETWEEN_COMPACTIONS = 50
MAX_CONSECUTIVE_MALFORMED = 20
_LAG_INTERVAL_SECONDS = 1.0
_MIN_BACKOFF_SECONDS, _MAX_BACKOFF_SECONDS = 0.1, 5.0
logger = logging.getLogger(__name__)


class _StopRequestedError(Exception):
    """A stop was requested during an outage. Unacknowledged messages will be redelivered."""


@dataclass(frozen=True)
class PollSettings:
    batch_size: int  # the maximum number of messages in a micro-batch
    linger: float  # minimum seconds between polls, unless there is a backlog
    until_empty: bool
    keep_going: bool = False  # write any number of consecutive malformed messages as bad rows


@dataclass
class Stream:
    options: ScoringOptions
    column_mapping: Mapping[str, str]
    settings: PollSettings
    consumer: Consumer
    sink: ParquetSink | None
    producer: Producer | None
    monitor: StreamMonitor
    stop: threading.Event

    def run(self) -> None:
        """Consume until `stop` is set and the current micro-batch is acknowledged.

        The Beam runner's streaming mode leaks memory and can acknowledge unwritten messages, so this is
        a bounded pipeline whose source is a generator. A batch is written before the generator resumes.
        """
        self._limit = INITIAL_LIMIT._replace(
            message_count=min(INITIAL_LIMIT.message_count, self.settings.batch_size)
        )
        self._guard = MalformedMessageGuard(None if self.settings.keep_going else MAX_CONSECUTIVE_MALFORMED)
        self._held_messages: list[Message] = []
        self._compact_files()
        with suppress(_StopRequestedError):
            run_in_process(self._poll_batches(), ScoreTranslations(self.options.model), self._write_batch)
        self._compact_files()

    def _poll_batches(self) -> Iterator[TableBatch]:
        next_lag_time = 0.0
        while not self.stop.is_set():
            poll_time = time.monotonic()
            messages, lost_count = self._retry_with_backoff(lambda: self.consumer.poll(self._limit))
            self.monitor.record_heartbeat()
            self.monitor.record_loss(lost_count)
            size = BatchLimit(len(messages), sum(len(message.get_bytes()) for message in messages))
            is_full = (
                size.message_count >= self._limit.message_count or size.byte_count >= self._limit.byte_count
            )
            if messages:
                yield from self._process_messages(messages, size)
            self._guard.validate(is_final=self.settings.until_empty and not messages)
            if (
                not messages
                and self.settings.until_empty
                and self._retry_with_backoff(self.consumer.is_drained)
            ):
                return
            if time.monotonic() >= next_lag_time:
                next_lag_time = time.monotonic() + _LAG_INTERVAL_SECONDS
                with suppress(BrokerUnavailableError):
                    self.monitor.lag_by_partition = self.consumer.get_lag()
            if not is_full:
                self.stop.wait(poll_time + self.settings.linger - time.monotonic())

    def _process_messages(self, messages: list[Message], size: BatchLimit) -> Iterator[TableBatch]:
        start_time = time.monotonic()
        polled_ids = {message.id for message in messages}
        messages = [message for message in self._held_messages if message.id not in polled_ids] + messages
        keeps_all = self.options.include_text or EXTRA_COLUMN in self.options.kept_columns
        table, errors = decode_messages(
            messages, self.column_mapping, None if keeps_all else self.options.kept_columns
        )
        writable_count = self._guard.count_writable(errors)
        messages, self._held_messages = messages[:writable_count], messages[writable_count:]
        if not messages:
            return
        table = self.sink.drop_duplicates(table[:writable_count]) if self.sink else table[:writable_count]
        if len(table):
            yield TableBatch(None, table)
            self.monitor.record_loss(table[DIGEST_COLUMN].to_pylist().count(DELETED_DIGEST))
        self._limit = get_next_limit(size, time.monotonic() - start_time, self.settings.batch_size)
        self._retry_with_backoff(lambda: self.consumer.acknowledge(messages))
        if self._new_file_count >= FILES_BETWEEN_COMPACTIONS:
            self._compact_files()

    def _write_batch(self, batch: TableBatch) -> None:
        start_time = time.perf_counter()
        # Without text, EXTRA_COLUMN already holds only the kept fields.
        options = replace(self.options, kept_columns=(*self.options.kept_columns, EXTRA_COLUMN))
        table = options.prepare_output(batch.table)
        # The queue comes first, because a row that is in the directory is never scored or sent again.
        if producer := self.producer:
            unsent = dict(enumerate(encode_results(table)))
            self._retry_with_backoff(lambda: producer.send(unsent))
        if sink := self.sink:
            self._retry_with_backoff(lambda: sink.write_batch(table))
            self._new_file_count += 1
        for alert in self.monitor.record_batch(
            batch.summary.add_timings(write=time.perf_counter() - start_time)
        ):
            logger.warning("%s", alert)

    def _compact_files(self) -> None:
        self._new_file_count = 0
        try:
            if self.sink:
                self.sink.compact_files()
        except (QEError, pa.ArrowException) as error:
            logger.warning("Compaction is postponed. %s", error)

    def _retry_with_backoff[T](self, action: Callable[[], T]) -> T:
        """Call `action` until the broker or the directory's lock is available."""
        backoff_seconds = 0.0
        while True:
            try:
                result = action()
            except (BrokerUnavailableError, LockedError) as error:
                if not backoff_seconds:
                    logger.warning("%s Retrying until it is available.", error)
                backoff_seconds = min(2 * backoff_seconds or _MIN_BACKOFF_SECONDS, _MAX_BACKOFF_SECONDS)
                if self.stop.wait(backoff_seconds):
                    raise _StopRequestedError from None
            else:
                if backoff_seconds:
                    logger.warning("The retry succeeded.")
                return result
