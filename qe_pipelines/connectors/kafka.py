"""Kafka through librdkafka, whose threads reconnect, send heartbeats and assign partitions."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import confluent_kafka as kafka
from confluent_kafka import KafkaError, KafkaException, TopicPartition

from qe_core.base.errors import QEError
from qe_pipelines.connectors.brokers import (
    MAX_CLAIM_AFTER_SECONDS,
    POLL_TIMEOUT_SECONDS,
    BatchLimit,
    BrokerAddress,
    BrokerUnavailableError,
    ConsumerSettings,
    Message,
    PollResult,
    Result,
)

TLS_HINT = "TLS and credentials are set in --kafka-config."
_TIMEOUT_SECONDS = 10
_TOPIC_CREATION_SECONDS = 2  # a broker that creates topics on demand first reports them as unknown
_FATAL_ERRORS = (
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.TOPIC_EXCEPTION,
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.INVALID_SESSION_TIMEOUT,
    KafkaError._AUTO_OFFSET_RESET,
)
# The partitions were reassigned, and their new consumer will receive the messages again.
_REBALANCE_ERRORS = (
    KafkaError.REBALANCE_IN_PROGRESS,
    KafkaError.ILLEGAL_GENERATION,
    KafkaError.UNKNOWN_MEMBER_ID,
    KafkaError._ASSIGNMENT_LOST,
)


class _Connection:
    def __init__(
        self,
        client_type: type,
        address: BrokerAddress,
        defaults: Mapping[str, Any],
        required: Mapping[str, Any],
    ) -> None:
        self._address, self._topic = address, address.name
        settings = {"log_level": 0, **defaults, **address.settings, **required}
        try:
            self._client = client_type(settings | {"bootstrap.servers": address.servers})
        except KafkaException as error:
            # The client's own message may quote a value, which may be a password.
            names = [name for name in address.settings if name in error.args[0].str()] or address.settings
            raise QEError(
                f"Kafka's client refuses its settings. Check {', '.join(names)} in --kafka-config."
            ) from None
        deadline = time.monotonic() + _TOPIC_CREATION_SECONDS
        with self._translate_errors():
            while (topic_error := self._get_topic().error) and time.monotonic() < deadline:
                time.sleep(POLL_TIMEOUT_SECONDS)
            if topic_error and topic_error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise QEError(f"The topic of {address} does not exist. Correct its name, or create it.")
            if topic_error and topic_error.code() in _FATAL_ERRORS:
                raise KafkaException(topic_error)

    def _get_topic(self, timeout: float = _TIMEOUT_SECONDS) -> Any:
        return self._client.list_topics(self._topic, timeout).topics[self._topic]

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except KafkaException as error:
            cause = error.args[0]
            error_type = QEError if cause.fatal() or cause.code() in _FATAL_ERRORS else BrokerUnavailableError
            raise error_type(f"{self._address} is not available: {cause.str()}.") from None


class KafkaConsumer(_Connection):
    def __init__(self, address: BrokerAddress, settings: ConsumerSettings) -> None:
        self._is_down = False
        self._deferred_error: KafkaError | None = None
        self._unacknowledged: set[str] = set()
        self._next_offsets: dict[int, int] = {}  # by assigned partition: where the next message is expected
        self._idle_commit: dict[int, int] = {}
        defaults = {
            "auto.offset.reset": "earliest",
            "client.id": settings.name,
            "max.poll.interval.ms": MAX_CLAIM_AFTER_SECONDS * 1000,  # a slow batch keeps its partitions
        }
        if address.settings.get("group.protocol") != "consumer":  # there, the broker sets both values
            timeout_ms = round(max(settings.claim_after, 1) * 1000)
            defaults |= {
                "session.timeout.ms": timeout_ms,
                "heartbeat.interval.ms": min(timeout_ms // 3, 3000),
            }
        required = {"group.id": settings.group, "enable.auto.commit": False, "error_cb": self._on_error}
        super().__init__(kafka.Consumer, address, defaults, required)
        self._client.subscribe([self._topic], on_assign=self._on_assign, on_revoke=self._on_revoke)

    def _on_assign(self, _: object, partitions: list[TopicPartition]) -> None:
        with suppress(KafkaException):
            committed = self._client.committed(partitions, _TIMEOUT_SECONDS) if partitions else []
            self._next_offsets |= _get_valid_offsets(committed)

    def _on_revoke(self, _: object, partitions: list[TopicPartition]) -> None:
        self._idle_commit = {}
        for partition in partitions:
            self._next_offsets.pop(partition.partition, None)

    def _on_error(self, error: KafkaError) -> None:
        self._is_down |= error.code() == KafkaError._ALL_BROKERS_DOWN

    def poll(self, limit: BatchLimit) -> PollResult:
        with self._translate_errors():
            if error := self._deferred_error:
                self._deferred_error, self._is_down = None, True
                raise KafkaException(error)
            if self._is_down:
                self._list_partitions(timeout=1)
                self._is_down = False
        messages: list[Message] = []
        byte_count = lost_count = 0
        deadline = time.monotonic() + POLL_TIMEOUT_SECONDS
        while len(messages) < limit.message_count and byte_count < limit.byte_count:
            with self._translate_errors():
                record = self._client.poll(0 if messages else max(deadline - time.monotonic(), 0))
            if record is None:
                break
            if record.error():
                self._deferred_error = record.error()  # raising it now would discard `messages`
                break
            partition, offset, value = record.partition(), record.offset(), record.value()
            if offset > self._next_offsets.get(partition, offset):
                lost_count += max(
                    min(self._get_watermarks(partition)[0], offset) - self._next_offsets[partition], 0
                )
            self._next_offsets[partition] = offset + 1
            if value is not None:  # a tombstone deletes a key, and is not a post
                messages.append(Message(f"{self._topic}/{partition}/{offset}", value, record.timestamp()[1]))
                byte_count += len(value)
        self._unacknowledged.update(message.id for message in messages)
        if not self._unacknowledged and not self._deferred_error:
            lost_count += self._commit_positions()
        return PollResult(messages, lost_count)

    def _commit_positions(self) -> int:
        """Commit past tombstones, transaction markers and expired messages. Return the count of the last."""
        lost_count = 0
        with suppress(KafkaException):  # the next poll tries again
            self._next_offsets |= {
                partition: max(position, self._next_offsets.get(partition, 0))
                for partition, position in _get_valid_offsets(
                    self._client.position(self._client.assignment())
                ).items()
            }
            for partition, offset in self._next_offsets.items():
                self._next_offsets[partition] = max(offset, self._get_watermarks(partition)[0])
                lost_count += self._next_offsets[partition] - offset
            if self._next_offsets != self._idle_commit:
                self._commit_offsets(self._next_offsets)
                self._idle_commit = dict(self._next_offsets)
        return lost_count

    def _commit_offsets(self, offsets: Mapping[int, int]) -> None:
        if partitions := [TopicPartition(self._topic, *item) for item in offsets.items()]:
            self._client.commit(offsets=partitions, asynchronous=False)

    def _get_watermarks(self, partition: int) -> tuple[int, int]:
        """Return the first and the end offset as of the last fetch. They are negative before it."""
        return self._client.get_watermark_offsets(TopicPartition(self._topic, partition), cached=True)

    def _list_partitions(self, timeout: float = _TIMEOUT_SECONDS) -> list[TopicPartition]:
        if (topic := self._get_topic(timeout)).error:
            raise KafkaException(topic.error)
        return [TopicPartition(self._topic, partition) for partition in topic.partitions]

    def acknowledge(self, messages: Sequence[Message]) -> None:
        offsets = {}
        for message in messages:
            partition, offset = map(int, message.id.split("/")[1:])
            if partition in self._next_offsets:  # otherwise it was revoked
                offsets[partition] = offset + 1
        with self._translate_errors():
            try:
                self._commit_offsets(offsets)
            except KafkaException as error:
                if error.args[0].code() not in _REBALANCE_ERRORS:
                    raise
        self._unacknowledged.difference_update(message.id for message in messages)

    def get_lag(self) -> dict[str | None, int]:
        with self._translate_errors():
            assigned = [partition.partition for partition in self._client.assignment()]
            watermarks = {partition: self._get_watermarks(partition) for partition in assigned}
        return {
            str(partition): max(end - max(first, self._next_offsets.get(partition, 0)), 0)
            for partition, (first, end) in watermarks.items()
        }

    def is_drained(self) -> bool:
        with self._translate_errors():
            for partition in self._client.committed(self._list_partitions(), _TIMEOUT_SECONDS):
                first, end = self._client.get_watermark_offsets(partition, _TIMEOUT_SECONDS)
                if (partition.offset if partition.offset >= 0 else first) < end:
                    return False
        return True

    def close(self) -> None:
        with suppress(KafkaException):
            self._client.close()


def _get_valid_offsets(partitions: Sequence[TopicPartition]) -> dict[int, int]:
    return {partition.partition: partition.offset for partition in partitions if partition.offset >= 0}


class KafkaProducer(_Connection):
    def __init__(self, address: BrokerAddress) -> None:
        required = {"acks": "all", "enable.idempotence": True}
        super().__init__(kafka.Producer, address, {"message.timeout.ms": _TIMEOUT_SECONDS * 1000}, required)

    def send(self, unsent: dict[int, Result]) -> None:
        errors: list[KafkaError] = []

        def on_delivery(index: int, error: KafkaError | None, _: object) -> None:
            if error:
                errors.append(error)
            else:
                del unsent[index]

        with self._translate_errors():
            try:
                for index, (key, value) in list(unsent.items()):
                    self._client.produce(self._topic, value, key, on_delivery=partial(on_delivery, index))
            finally:
                self._client.flush()
            if errors:
                raise KafkaException(errors[0])


open_consumer, open_producer = KafkaConsumer, KafkaProducer
