"""Kafka's special cases, on librdkafka's mock cluster."""

import json

import pyarrow.parquet as pq
import pytest

from qe_pipelines.connectors.brokers import BatchLimit
from tests.support.brokers import drain_queue
from tests.support.cli import make_posts
from tests.support.servers import wait_until

POSTS = make_posts(40).to_pylist()


def test_unknown_topic_is_an_error(kafka, tmp_path, capsys):
    assert drain_queue(kafka, "--output", tmp_path) == 1
    assert "does not exist" in capsys.readouterr().err


def test_tombstones_are_skipped_with_the_consumer_group_protocol(kafka, tmp_path):
    kafka.send("posts", [*POSTS[:20], *[None] * 30, *POSTS[20:], *[None] * 10])
    (tmp_path / "kafka.properties").write_text("group.protocol=consumer\n")
    assert (
        drain_queue(kafka, "--output", tmp_path / "out", "--kafka-config", tmp_path / "kafka.properties") == 0
    )
    assert sorted(pq.read_table(tmp_path / "out")["id"].to_pylist()) == [post["id"] for post in POSTS]


def test_long_claim_timeout_is_accepted(kafka, tmp_path):
    kafka.send("posts", POSTS)
    assert drain_queue(kafka, "--output", tmp_path, "--claim-after", 600) == 0
    assert len(pq.read_table(tmp_path)) == len(POSTS)


def test_two_consumers_drain_a_transactional_topic(kafka, tmp_path, start_stream):
    client = pytest.importorskip("confluent_kafka")
    producer = client.Producer(
        {"bootstrap.servers": kafka.server, "transactional.id": "test", "log_level": 0}
    )
    producer.init_transactions(30)
    producer.begin_transaction()
    for index, post in enumerate(POSTS):
        producer.produce("posts", json.dumps(post), partition=index % 4)
    producer.commit_transaction(30)
    url = kafka.get_url("posts")
    streams = [start_stream(url, tmp_path, until_empty=True, name=name, claim_after=6) for name in "ab"]
    for stream in streams:
        stream.future.result(40)
    assert len(pq.read_table(tmp_path)) == len(POSTS)
    partition = client.TopicPartition("posts", 0)
    assert streams[0].consumer._client.get_watermark_offsets(partition)[1] == 11, "10 messages and a marker"


def test_expired_messages_are_counted_and_lag_is_per_partition(kafka, open_consumer):
    def produce(count, size):
        for _ in range(count):
            kafka.producer.produce("posts", bytes(size), partition=0)
            kafka.producer.flush()

    def open_next_consumer():
        return open_consumer(kafka.get_url("posts"), client_settings={"group.protocol": "consumer"})

    produce(3, 10)
    first = open_next_consumer()
    first.acknowledge(wait_until(lambda: first.poll(BatchLimit(1, 100)).messages))
    assert first.get_lag() == {"0": 2, "1": 0, "2": 0, "3": 0}
    first.close()
    produce(20, 500_000)  # the mock cluster retains 5 MB per partition
    second, offsets, lost_count = open_next_consumer(), [], 0
    while 22 not in offsets:
        messages, lost = second.poll(BatchLimit(100, 10**8))
        offsets += [int(message.id.rpartition("/")[2]) for message in messages]
        lost_count += lost
    assert lost_count == 22 - len(offsets) > 5
