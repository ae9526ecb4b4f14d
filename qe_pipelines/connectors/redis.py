"""Redis and Valkey Streams, with consumer groups."""

import logging
import os
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import batched
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from qe_core.base.errors import QEError
from qe_pipelines.connectors import redis_scripts
from qe_pipelines.connectors.brokers import (
    POLL_TIMEOUT_SECONDS,
    BatchLimit,
    BrokerAddress,
    BrokerUnavailableError,
    ConsumerSettings,
    Message,
    PollResult,
    Result,
)

TLS_HINT = "TLS needs rediss://, and a private certificate also ?ssl_ca_certs=FILE."
RELEASED_CONSUMER = "(released)"  # holds the messages of stopped consumers, which others claim at once
_MAX_CHECK_INTERVAL_SECONDS = 5
_SEND_BATCH_SIZE = 500
_MAX_ENTRY_ID = f"{2**64 - 1}-0"
_TRANSIENT_TYPES = (
    redis.ConnectionError,
    redis.TimeoutError,
    redis.ReadOnlyError,
    redis.OutOfMemoryError,
    redis.exceptions.MasterDownError,
)
_TRANSIENT_MESSAGES = ("NOGROUP", "NOREPLICAS", "UNBLOCKED", "MISCONF", "BUSY", "no such key")
logger = logging.getLogger(__name__)


class _Connection:
    def __init__(self, address: BrokerAddress) -> None:
        self._address = address
        try:
            self._client: Any = redis.Redis.from_url(
                address.url._replace(scheme=address.url.scheme.replace("valkey", "redis"), path="").geturl(),
                password=os.environ.get("REDISCLI_AUTH"),
                protocol=2,
                socket_timeout=10,
                # An automatic retry of a read would leave the first attempt's messages unprocessed.
                retry=Retry(NoBackoff(), 0),
            )
            with self._translate_errors():
                self._client.ping()
        except ValueError, TypeError:
            raise QEError(
                f"The port or an option of {address} is invalid. Use the form ...:6379/posts?db=1."
            ) from None

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except redis.AuthenticationError:
            raise QEError(
                f"{self._address} refused the password. Give it in REDISCLI_AUTH, or in the URL."
            ) from None
        except redis.RedisError as error:
            # The message of an error in a pipeline starts with the command, which contains a post.
            cause = str(error).rpartition("of pipeline caused error: ")[2].rstrip(".")
            if isinstance(error, _TRANSIENT_TYPES) or any(text in cause for text in _TRANSIENT_MESSAGES):
                # After a failover, only a new connection reaches the new primary.
                self._client.connection_pool.disconnect(inuse_connections=False)
                raise BrokerUnavailableError(f"{self._address} is not available: {cause}.") from None
            raise QEError(f"{self._address} returned an error: {cause}.") from None


class RedisConsumer(_Connection):
    """A thread shows that the consumer is alive, and only a silent consumer's messages are claimed."""

    def __init__(self, address: BrokerAddress, settings: ConsumerSettings) -> None:
        super().__init__(address)
        self._stream, self._settings = address.name, settings
        self._is_synchronized = self._has_polled = False
        self._recovery_start: str | None = None  # set while this consumer's pending entries are reread
        self._next_claim_time = 0.0
        self._check_interval = min(max(settings.claim_after / 4, 0.01), _MAX_CHECK_INTERVAL_SECONDS)
        self._closed = threading.Event()
        self._heartbeat_thread = threading.Thread(target=self._send_heartbeats, daemon=True)
        self._heartbeat_thread.start()

    def _send_heartbeats(self) -> None:
        while not self._closed.wait(self._check_interval):
            with suppress(redis.RedisError):  # this read returns nothing, and resets the consumer's idle time
                self._client.xreadgroup(
                    self._settings.group, self._settings.name, {self._stream: _MAX_ENTRY_ID}
                )

    def poll(self, limit: BatchLimit) -> PollResult:
        # If this call fails, Redis may still have delivered entries, so the next one rereads them.
        was_synchronized, self._is_synchronized = self._is_synchronized, False
        lost_count = 0
        with self._translate_errors():
            if not was_synchronized:
                self._create_group()
                self._recovery_start = "-"
            if not (entries := self._recover_entries(limit) or self._claim_entries(limit)):
                entries, lost_count, last_id = self._run_script(redis_scripts.READ_NEW, limit)
                if not entries and not lost_count:
                    self._client.xread({self._stream: last_id}, 1, round(POLL_TIMEOUT_SECONDS * 1000))
                    entries, lost_count, _ = self._run_script(redis_scripts.READ_NEW, limit)
        self._is_synchronized = self._has_polled = True
        messages = [
            Message(f"{self._stream}/{entry_id.decode()}", dict(zip(fields[::2], fields[1::2], strict=True)))
            for entry_id, fields in entries
        ]
        return PollResult(messages, lost_count)

    def _run_script(self, script: str, limit: BatchLimit, *arguments: object, consumer: str = "") -> Any:
        names = self._settings.group, consumer or self._settings.name
        return self._client.eval(script, 1, self._stream, *names, *limit, *arguments)

    def _create_group(self) -> None:
        removed_count = 0
        if self._client.exists(self._stream):
            if self._get_group_info():  # a full Redis refuses XGROUP CREATE, even for an existing group
                return
            info = self._client.xinfo_stream(self._stream)
            removed_count = info["entries-added"] - info["length"]
        if self._has_polled:
            logger.warning("%s or its group was deleted, with any unscored messages.", self._address)
        if removed_count:
            logger.warning(
                "%s messages were removed from %s before group %s was created, and are not scored.",
                *(f"{removed_count:,}", self._address, self._settings.group),
            )
        try:
            self._client.xgroup_create(self._stream, self._settings.group, "0", True, removed_count)
        except redis.ResponseError as error:
            if "BUSYGROUP" not in str(error):
                raise

    def _recover_entries(self, limit: BatchLimit) -> list:
        if not self._recovery_start:
            return []
        entries = self._run_script(redis_scripts.CLAIM_FROM, limit, self._settings.name, self._recovery_start)
        self._recovery_start = f"({entries[-1][0].decode()}" if entries else None
        return entries

    def _claim_entries(self, limit: BatchLimit) -> list:
        if time.monotonic() < self._next_claim_time:
            return []
        timeout_ms = round(self._settings.claim_after * 1000)
        entries = self._run_script(redis_scripts.CLAIM_ABANDONED, limit, timeout_ms, RELEASED_CONSUMER)
        if not entries:
            self._next_claim_time = time.monotonic() + self._check_interval
        return entries

    def acknowledge(self, messages: Sequence[Message]) -> None:
        entry_ids = [message.id.rpartition("/")[2] for message in messages]
        with self._translate_errors():
            self._client.xack(self._stream, self._settings.group, *entry_ids)

    def _get_group_info(self) -> dict:
        groups = self._client.xinfo_groups(self._stream)
        return next((group for group in groups if group["name"].decode() == self._settings.group), {})

    def get_lag(self) -> dict[str | None, int]:
        with self._translate_errors():
            group, stream = self._get_group_info(), self._client.xinfo_stream(self._stream)
        # Redis' own `lag` is null after an XDEL. No more messages can be waiting than the stream holds.
        undelivered_count = min(stream["entries-added"] - (group.get("entries-read") or 0), stream["length"])
        return {None: max(undelivered_count, 0) + group.get("pending", 0)}

    def is_drained(self) -> bool:
        with self._translate_errors():
            return self._get_group_info().get("pending", 0) == 0

    def close(self) -> None:
        """Release unacknowledged messages to the other consumers, and leave the group."""
        self._closed.set()
        self._heartbeat_thread.join()
        group, name = self._settings.group, self._settings.name
        with suppress(redis.RedisError), self._client:
            unlimited = BatchLimit(2**31, sys.maxsize)
            self._run_script(redis_scripts.CLAIM_FROM, unlimited, name, "-", consumer=RELEASED_CONSUMER)
            if not self._client.xpending_range(self._stream, group, "-", "+", 1, name):
                self._client.xgroup_delconsumer(self._stream, group, name)


class RedisProducer(_Connection):
    def send(self, unsent: dict[int, Result]) -> None:
        for indices in batched(list(unsent), _SEND_BATCH_SIZE, strict=False):
            with self._translate_errors(), self._client.pipeline(transaction=False) as pipeline:
                for index in indices:
                    pipeline.xadd(self._address.name, {"json": unsent[index].value})
                errors = []
                for index, reply in zip(indices, pipeline.execute(raise_on_error=False), strict=True):
                    if isinstance(reply, Exception):
                        errors.append(reply)
                    else:
                        del unsent[index]
                if errors:
                    raise errors[0]


open_consumer, open_producer = RedisConsumer, RedisProducer
