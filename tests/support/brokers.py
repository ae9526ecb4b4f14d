"""Message brokers on loopback, for tests and benchmarks."""

import json
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.cli import run_cli
from tests.support.servers import find_free_port, require_program, wait_until


def make_stream_command(url, *options):
    return ["stream", url, "--model", "starter", "--linger", 0, *options]


def drain_queue(broker, *options):
    """Score the queue "posts" in this process, and return the exit code."""
    return run_cli(*make_stream_command(broker.get_url("posts"), "--until-empty", *options))


class Redis:
    """Debian's redis-server, which writes each change to disk before it answers."""

    PASSWORD = "open-sesame"

    def __init__(self, directory, fsync="always", options=(), port=None):
        self._redis = pytest.importorskip("redis", reason="needs the redis extra")
        self.directory, self.port = Path(directory), port or find_free_port()
        self.directory.mkdir(exist_ok=True)
        self._command = [
            require_program("redis-server", "valkey-server"),
            "--bind",
            "127.0.0.1",
            "--port",
            str(self.port),
        ]
        self._command += ["--dir", str(directory), "--save", "", "--requirepass", self.PASSWORD]
        self._command += ["--appendonly", "yes", "--appendfsync", fsync, *options]
        self.client = self._redis.Redis("127.0.0.1", self.port, password=self.PASSWORD, protocol=2)
        self.start()

    def start(self):
        def is_ready():
            with suppress(self._redis.ConnectionError):
                return self.client.ping()

        self._process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        wait_until(is_ready)

    def stop(self):
        self._process.kill()
        self._process.wait()

    def get_url(self, name):
        return f"redis://:{self.PASSWORD}@127.0.0.1:{self.port}/{name}"

    def send(self, name, messages):
        with self.client.pipeline(transaction=False) as commands:
            for message in messages:
                commands.xadd(name, message if isinstance(message, dict) else {"json": message})
            commands.execute()

    def read_results(self, name):
        return [json.loads(fields[b"json"]) for _, fields in self.client.xrange(name)]


class Kafka:
    """librdkafka's mock cluster, which speaks the protocol on 127.0.0.1 for as long as its producer lives."""

    def __init__(self):
        self._kafka = pytest.importorskip("confluent_kafka", reason="needs the kafka extra")
        self.producer = self._kafka.Producer({"test.mock.num.brokers": 1, "log_level": 0})
        (broker,) = self.producer.list_topics(timeout=10).brokers.values()
        self.server = f"{broker.host}:{broker.port}"

    def stop(self):
        del self.producer

    def get_url(self, name):
        return f"kafka://{self.server}/{name}"

    def send(self, name, messages):
        for number, message in enumerate(messages):
            self.producer.produce(
                name, json.dumps(message) if isinstance(message, dict) else message, str(number)
            )
        self.producer.flush()

    def read_results(self, name):
        consumer = self._kafka.Consumer({"bootstrap.servers": self.server, "group.id": f"test-{time.time()}"})
        partitions = [
            self._kafka.TopicPartition(name, index, 0)
            for index in consumer.list_topics(name).topics[name].partitions
        ]
        total = sum(consumer.get_watermark_offsets(partition)[1] for partition in partitions)
        consumer.assign(partitions)
        messages = [json.loads(message.value()) for message in consumer.consume(total, 30)]
        consumer.close()
        return messages
