import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from qe_pipelines.connectors.brokers import BrokerAddress, ConsumerSettings
from qe_pipelines.monitoring.stream import StreamMonitor, StreamMonitorSettings
from qe_pipelines.outputs.parquet_sink import ParquetSink
from qe_pipelines.runtime.scorer_cache import ModelSettings
from qe_pipelines.runtime.scoring_options import ScoringOptions
from qe_pipelines.storage.locations import Location
from qe_pipelines.streaming.loop import PollSettings, Stream
from tests.support.brokers import Kafka, Redis


@pytest.fixture
def redis(tmp_path_factory):
    server = Redis(tmp_path_factory.mktemp("redis"), fsync="no")
    yield server
    server.stop()


@pytest.fixture
def kafka():
    cluster = Kafka()
    yield cluster
    cluster.stop()


@pytest.fixture(params=["redis", "kafka"])
def broker(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def open_consumer():
    with ExitStack() as stack:

        def open_one(url, name="first", claim_after=60, client_settings=None):
            address = BrokerAddress.from_uri(url, client_settings or {})
            consumer = address.open_consumer(ConsumerSettings(name=name, claim_after=claim_after))
            return stack.enter_context(closing(consumer))

        yield open_one


@pytest.fixture
def start_stream(open_consumer):
    """Start a stream in a thread. The returned `Stream` has its `future` as an attribute."""
    stop = threading.Event()
    options = ScoringOptions(ModelSettings.from_options("starter").pin_signatures())

    def start(url, directory=None, output_url=None, until_empty=False, **consumer_options):
        sink = directory and ParquetSink(Location.from_uri(directory))
        producer = output_url and BrokerAddress.from_uri(output_url, {}).open_producer()
        consumer = open_consumer(url, **consumer_options)
        monitor = StreamMonitor(StreamMonitorSettings(), "model", "policy")
        stream = Stream(
            options, {}, PollSettings(4_000, 0, until_empty), consumer, sink, producer, monitor, stop
        )
        stream.future = executor.submit(stream.run)
        return stream

    with ThreadPoolExecutor() as executor:
        yield start
        stop.set()
