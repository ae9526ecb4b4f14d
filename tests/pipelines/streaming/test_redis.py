"""Trimming, deletion, failover and a full server."""

import time

import pyarrow.parquet as pq
import pytest

from qe_pipelines.connectors.brokers import BatchLimit, BrokerAddress, BrokerUnavailableError, Result
from tests.support.brokers import Redis, drain_queue
from tests.support.cli import make_posts
from tests.support.servers import find_free_port, wait_until

POSTS = make_posts(100).to_pylist()
LIMIT = BatchLimit(1_000, 10**7)


def get_entry_ids(redis):
    return [entry_id for entry_id, _ in redis.client.xrange("posts")]


def test_trimmed_messages_are_reported_once(redis, tmp_path, capsys):
    drain_queue(redis, "--output", tmp_path)
    redis.send("posts", POSTS)
    redis.client.xtrim("posts", 10, approximate=False)
    drain_queue(redis, "--output", tmp_path)
    assert "Lost 90 messages" in capsys.readouterr().err
    redis.client.xtrim("posts", 0, approximate=False)
    redis.send("posts", POSTS[:5])
    drain_queue(redis, "--output", tmp_path)
    assert "Lost" not in capsys.readouterr().err
    assert len(pq.read_table(tmp_path)) == 15


def test_new_group_warns_of_messages_trimmed_before_it(redis, tmp_path, capsys):
    redis.send("posts", POSTS)
    redis.client.xtrim("posts", 10, approximate=False)
    drain_queue(redis, "--output", tmp_path)
    stderr = capsys.readouterr().err
    assert "90 messages were removed" in stderr
    assert "Lost" not in stderr


def test_delivered_plus_lost_equals_added_for_any_deletions(redis, open_consumer):
    redis.client.xgroup_create("posts", "forum-qe", "0", mkstream=True)
    consumers = [open_consumer(redis.get_url("posts"), name) for name in "ab"]
    delivered_count = lost_count = 0
    for step in range(40):
        if step < 20:
            redis.send("posts", POSTS[:10])
            redis.client.xdel("posts", *get_entry_ids(redis)[step % 5 :: 7])
            if step % 6 == 5:
                redis.client.xtrim("posts", step // 2, approximate=False)
        messages, lost = consumers[step % 2].poll(BatchLimit(4, 10**6))
        delivered_count, lost_count = delivered_count + len(messages), lost_count + lost
        if not messages:
            break
        consumers[step % 2].acknowledge(messages)
    assert delivered_count + lost_count == 200
    assert lost_count > 20
    assert consumers[0].get_lag() == {None: 0}


def test_lag_is_known_after_xdel(redis, open_consumer):
    redis.send("posts", POSTS)
    consumer = open_consumer(redis.get_url("posts"))
    redis.client.xdel("posts", get_entry_ids(redis)[50])
    consumer.poll(BatchLimit(10, 10**6))
    assert consumer.get_lag()[None] in (99, 100)


@pytest.mark.parametrize("consumer_name", ["dead", "other"])
def test_deleted_pending_message_is_a_row_only_if_unwritten(redis, tmp_path, start_stream, consumer_name):
    redis.send("posts", POSTS[:3])
    drain_queue(redis, "--output", tmp_path)
    redis.send("posts", POSTS[3:5])
    redis.client.xgroup_setid("posts", "forum-qe", "0")
    redis.client.xreadgroup("forum-qe", "dead", {"posts": ">"})
    redis.client.xtrim("posts", 0, approximate=False)
    stream = start_stream(
        redis.get_url("posts"), tmp_path, until_empty=True, name=consumer_name, claim_after=0.1
    )
    stream.future.result(60)
    table = pq.read_table(tmp_path)
    assert len(set(table["message_id"].to_pylist())) == len(table) == 5
    assert table["qe_flags"].to_pylist().count(["bad_row"]) == stream.monitor.lost_count == 2


def test_consumer_reconnects_to_new_primary_after_readonly(redis, open_consumer):
    consumer = open_consumer(redis.get_url("posts"))
    consumer.poll(LIMIT)
    redis.send("posts", POSTS)
    # The demoted server keeps its connections, while another one takes over its address.
    address_port = redis.port
    redis.client.config_set("port", find_free_port())
    redis.client.replicaof("127.0.0.1", find_free_port())
    primary = Redis(redis.directory.parent / f"{redis.directory.name}-primary", port=address_port)
    try:
        primary.send("posts", POSTS[:7])
        with pytest.raises(BrokerUnavailableError, match="read only"):
            consumer.poll(LIMIT)
        assert len(consumer.poll(LIMIT).messages) == 7
    finally:
        primary.stop()


def test_noreplicas_is_transient(redis, open_consumer):
    redis.send("posts", POSTS)
    consumer = open_consumer(redis.get_url("posts"))
    messages = consumer.poll(BatchLimit(10, 10**6)).messages
    redis.client.config_set("min-replicas-to-write", 1)
    for action in (lambda: consumer.acknowledge(messages), lambda: consumer.poll(LIMIT)):
        with pytest.raises(BrokerUnavailableError):
            action()
    redis.client.config_set("min-replicas-to-write", 0)
    consumer.acknowledge(messages)
    assert len(consumer.poll(LIMIT).messages) == 90


def test_full_output_gets_each_result_once(redis):
    producer = BrokerAddress.from_uri(redis.get_url("scores"), {}).open_producer()
    unsent = {
        index: Result("", b'{"index": %d, "text": "%s"}' % (index, b"x" * 1000)) for index in range(3_000)
    }
    redis.client.config_set("maxmemory", redis.client.info("memory")["used_memory"] + 1_000_000)
    for _ in range(3):
        with pytest.raises(BrokerUnavailableError, match="maxmemory"):
            producer.send(unsent)
    assert 0 < redis.client.xlen("scores") < 3_000
    redis.client.config_set("maxmemory", 0)
    producer.send(unsent)
    assert sorted(result["index"] for result in redis.read_results("scores")) == list(range(3_000))


def test_full_input_can_be_consumed(redis, tmp_path):
    redis.send("posts", POSTS)
    redis.client.xgroup_create("posts", "forum-qe", "0")
    redis.client.config_set("maxmemory", 1)
    assert drain_queue(redis, "--output", tmp_path) == 0
    assert len(pq.read_table(tmp_path)) == len(POSTS)


def test_claim_lasts_while_consumer_is_open(redis, open_consumer):
    redis.send("posts", POSTS)
    slow, other = (open_consumer(redis.get_url("posts"), name, claim_after=1) for name in ("slow", "other"))
    assert len(slow.poll(LIMIT).messages) == len(POSTS)
    deadline = time.monotonic() + 2
    while time.monotonic() < deadline:
        assert not other.poll(LIMIT).messages
    slow.close()
    assert len(wait_until(lambda: other.poll(LIMIT).messages)) == len(POSTS)
