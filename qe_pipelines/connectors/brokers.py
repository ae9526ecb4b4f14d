"""The Protocols that a message broker implements, the registry of brokers, and their addresses."""

import os
import socket
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, Protocol
from urllib.parse import SplitResult, unquote, urlsplit

from qe_core.base.errors import QEError, require_extra
from qe_core.base.registry import Registry

_SCHEMES = {"redis": "redis", "rediss": "redis", "valkey": "redis", "valkeys": "redis", "kafka": "kafka"}
_CLIENTS = {"redis": "redis", "kafka": "confluent_kafka"}  # the client package of each broker's extra
POLL_TIMEOUT_SECONDS = 0.25
MAX_CLAIM_AFTER_SECONDS = 3_600


class BrokerUnavailableError(QEError):
    """A transient broker error: the operation can be retried."""


class Message(NamedTuple):
    id: str  # LOG/OFFSET, where OFFSET is integers joined by dashes
    content: bytes | Mapping[bytes, bytes]  # a JSON object, or its fields; no fields if it was deleted
    timestamp: int = 0  # distinguishes messages when a log is recreated and its offsets are reused

    def get_bytes(self) -> bytes:
        return self.content if isinstance(self.content, bytes) else b"\0".join(self.content.values())


class BatchLimit(NamedTuple):
    """A poll ends as soon as it reaches either count, so it can always return one message."""

    message_count: int
    byte_count: int


class PollResult(NamedTuple):
    messages: list[Message]
    lost_count: int = 0  # newly detected messages that the broker removed before it delivered them


class Result(NamedTuple):
    key: str
    value: bytes


class Consumer(Protocol):
    """A member of a consumer group. It keeps its claim on polled messages for as long as it is open."""

    def poll(self, limit: BatchLimit) -> PollResult:
        """Return the available messages up to `limit`, waiting at most POLL_TIMEOUT_SECONDS for the first."""

    def acknowledge(self, messages: Sequence[Message]) -> None:
        """Mark `messages` as done. They are the oldest unacknowledged ones, in the order of polling."""

    def get_lag(self) -> dict[str | None, int]:
        """Return the number of waiting messages per assigned partition, or under None for the whole group."""

    def is_drained(self) -> bool:
        """After an empty poll, return whether the whole group has acknowledged every message."""

    def close(self) -> None: ...


class Producer(Protocol):
    def send(self, unsent: dict[int, Result]) -> None:
        """Send all of `unsent`, removing each result that the broker accepts, so a retry repeats none."""


class Broker(Protocol):
    """A connector module. Its functions raise `BrokerUnavailableError` for a transient error."""

    TLS_HINT: str

    def open_consumer(self, address: BrokerAddress, settings: ConsumerSettings) -> Consumer: ...

    def open_producer(self, address: BrokerAddress) -> Producer: ...


BROKERS = Registry[Broker]("broker", {name: f"qe_pipelines.connectors.{name}" for name in _CLIENTS})
if TYPE_CHECKING:
    from qe_pipelines.connectors import kafka, redis

    _IMPLEMENTATIONS: list[Broker] = [kafka, redis]


@dataclass(frozen=True)
class ConsumerSettings:
    group: str = "forum-qe"
    name: str = field(default_factory=lambda: f"{socket.gethostname()}-{os.getpid()}")
    claim_after: float = 60  # seconds of silence after which a consumer counts as dead


@dataclass(frozen=True)
class BrokerAddress:
    url: SplitResult = field(repr=False)
    settings: Mapping[str, str] = field(repr=False)  # for Kafka's client

    @classmethod
    def from_uri(cls, uri: str, settings: Mapping[str, str]) -> BrokerAddress:
        # `uri` may contain a password, so no error message includes it.
        try:
            address = cls(urlsplit(uri), settings)
        except ValueError:
            address = None
        if not (address and address.url.scheme in _SCHEMES and address.servers and address.name):
            raise QEError("A queue has the form redis://HOST:6379/STREAM or kafka://HOST:9092/TOPIC.")
        if "@" in "".join(address.url[2:]):
            raise QEError("A queue's password has a /, ? or # in it. Write them as %2F, %3F and %23.")
        return address

    @property
    def servers(self) -> str:
        return self.url.netloc.rpartition("@")[2]

    @property
    def name(self) -> str:
        return unquote(self.url.path[1:])

    def __str__(self) -> str:
        return f"{self.url.scheme}://{self.servers}/{self.name}"

    def is_same_as(self, other: BrokerAddress) -> bool:
        """Compare the addresses, ignoring credentials and scheme aliases."""
        return (self.servers, self.name, self.url.query) == (other.servers, other.name, other.url.query)

    def open_consumer(self, settings: ConsumerSettings) -> Consumer:
        with self._load_broker() as broker:
            return broker.open_consumer(self, settings)

    def open_producer(self) -> Producer:
        with self._load_broker() as broker:
            return broker.open_producer(self)

    @contextmanager
    def _load_broker(self) -> Iterator[Broker]:
        """Yield the connector. A broker that is unavailable at startup is a configuration error."""
        name = _SCHEMES[self.url.scheme]
        require_extra(name, _CLIENTS[name])
        broker = BROKERS.get(name)
        try:
            yield broker
        except BrokerUnavailableError as error:
            raise QEError(
                f"{error} Check the address, and that the broker is running. {broker.TLS_HINT}"
            ) from None
