"""Micro-batch limits, and messages in the wrong format."""

import time

import pyarrow.parquet as pq
import pytest

from qe_pipelines.connectors.brokers import BatchLimit, Message
from qe_pipelines.runtime.table_batch import TableBatch
from qe_pipelines.streaming import batch_limit
from qe_pipelines.streaming.batch_limit import INITIAL_LIMIT, TARGET_BATCH_SECONDS, get_next_limit
from qe_pipelines.streaming.messages import decode_messages
from tests.support.brokers import drain_queue
from tests.support.cli import assert_same_results, make_posts
from tests.support.servers import wait_until

ROWS = make_posts(60)
MISNAMED = ROWS.rename_columns({"target": "cooked"}).to_pylist()


def test_column_mapping_selects_nested_fields():
    content = b'{"post": {"raw": "Thanks!", "locale": "en"}, "translations": ["Merci !"]}'
    mapping = {"source": "post.raw", "source_lang": "post.locale", "target": "translations.0"}
    table, errors = decode_messages([Message("posts/1-0", content)], mapping)
    assert errors == [None]
    assert [table[name][0].as_py() for name in mapping] == ["Thanks!", "en", "Merci !"]


@pytest.mark.parametrize(
    "seconds_per_message", [0.00005, 0.005, 0.5, 30], ids=["lexical", "neural", "judge", "slow"]
)
def test_limit_converges_to_target_time(seconds_per_message):
    limit = INITIAL_LIMIT
    for _ in range(4):
        count = limit.message_count
        limit = get_next_limit(BatchLimit(count, 200 * count), count * seconds_per_message, 4_000)
    expected = min(max(TARGET_BATCH_SECONDS / seconds_per_message, 1), 4_000)
    assert limit.message_count == pytest.approx(expected, rel=0.05)


def test_poll_stops_at_byte_limit(broker, open_consumer):
    broker.send("posts", [b"x" * 10_000] * 20)
    consumer = open_consumer(broker.get_url("posts"), client_settings={"group.protocol": "consumer"})
    sizes = []
    while sum(sizes) < 20:
        sizes.append(len(wait_until(lambda: consumer.poll(BatchLimit(4_000, 25_000)).messages)))
    assert max(sizes) == 3


def test_slow_scoring_shrinks_batches_and_duplicates_nothing(redis, tmp_path, start_stream, monkeypatch):
    sizes, with_scores = [], TableBatch.with_scores

    def score_slowly(batch, *arguments):
        sizes.append(len(batch.table))
        time.sleep(0.05 * len(batch.table))
        return with_scores(batch, *arguments)

    monkeypatch.setattr(TableBatch, "with_scores", score_slowly)
    monkeypatch.setattr(batch_limit, "TARGET_BATCH_SECONDS", 0.5)
    redis.send("posts", make_posts(90).to_pylist())
    urls = redis.get_url("posts"), None, redis.get_url("scores")
    for stream in [start_stream(*urls, until_empty=True, name=name, claim_after=1) for name in "ab"]:
        stream.future.result(60)
    assert redis.client.xlen("scores") == 90
    assert sorted(sizes)[-3] <= 10, "only the first batch of each consumer is not scaled to 0.5 s"


@pytest.mark.parametrize("message_count", [3, 60])
def test_wrong_field_name_stops_stream_and_keeps_messages(redis, tmp_path, starter, capsys, message_count):
    redis.send("posts", MISNAMED[:message_count])
    assert drain_queue(redis, "--output", tmp_path) == 1
    assert "has no field 'target'" in capsys.readouterr().err
    assert drain_queue(redis, "--output", tmp_path, "--column", "target=cooked") == 0
    assert_same_results(pq.read_table(tmp_path), starter.score(ROWS[:message_count]))


def test_wrong_field_name_commits_no_kafka_offset(kafka, tmp_path, starter):
    kafka.send("posts", MISNAMED)
    (tmp_path / "kafka.properties").write_text("group.protocol=consumer\n")
    options = "--output", tmp_path / "out", "--kafka-config", tmp_path / "kafka.properties"
    assert drain_queue(kafka, *options) == 1
    assert drain_queue(kafka, *options, "--column", "target=cooked") == 0
    assert_same_results(pq.read_table(tmp_path / "out"), starter.score(ROWS))


def test_format_change_stops_stream_after_the_valid_messages(redis, tmp_path):
    redis.send("posts", [*ROWS[:5].to_pylist(), *MISNAMED[5:]])
    assert drain_queue(redis, "--output", tmp_path) == 1
    assert len(pq.read_table(tmp_path)) == 5
    assert drain_queue(redis, "--output", tmp_path, "--keep-going") == 0
    assert pq.read_table(tmp_path)["qe_flags"].to_pylist().count(["bad_row"]) == 55


def test_occasional_malformed_messages_become_bad_rows(redis, tmp_path):
    redis.send("posts", [*MISNAMED[:4], *ROWS[:5].to_pylist(), *MISNAMED[:4]])
    assert drain_queue(redis, "--output", tmp_path, "--batch-size", 2) == 0
    assert pq.read_table(tmp_path)["qe_flags"].to_pylist().count(["bad_row"]) == 8
