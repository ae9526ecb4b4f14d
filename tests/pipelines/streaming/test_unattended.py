"""The stream as a real process: stopped, killed, out of disk space, and without its broker."""

import multiprocessing
import subprocess
import time
from random import Random
from subprocess import DEVNULL, PIPE

import pyarrow.parquet as pq
import pytest

from qe_pipelines.outputs.stream_snapshot import open_stream
from tests.support.brokers import Redis, drain_queue, make_stream_command
from tests.support.cli import QE_EXECUTABLE, assert_same_results, make_posts, start_process
from tests.support.servers import wait_until


@pytest.fixture
def redis(tmp_path_factory):
    """Unlike the shared fixture, this server keeps every write through a kill."""
    server = Redis(tmp_path_factory.mktemp("redis"), fsync="always")
    yield server
    server.stop()


def list_files(directory):
    return set(directory.glob("stream-*.parquet"))


def count_rows(directory):
    return open_stream(directory).count_rows() if list_files(directory) else 0


def test_stream_survives_broker_restart_and_drains_on_sigterm(redis, tmp_path, starter):
    rows = make_posts(3_000)
    redis.send("posts", rows[:100].to_pylist())
    command = make_stream_command(redis.get_url("posts"), "--output", tmp_path, "--batch-size", 20)
    with start_process(QE_EXECUTABLE, *command, stdout=PIPE, stderr=PIPE) as run:
        wait_until(lambda: count_rows(tmp_path) >= 20)
        redis.stop()
        assert any("Retrying" in line for line in run.stderr)
        redis.start()
        redis.send("posts", rows[100:].to_pylist())
        wait_until(lambda: count_rows(tmp_path) >= 200)
        run.terminate()
        assert run.wait(60) == 0
    written = pq.read_table(tmp_path)
    (group,) = redis.client.xinfo_groups("posts")
    delivered = redis.client.xrange("posts", max=group["last-delivered-id"])
    assert (group["pending"], len(delivered)) == (0, len(written))
    assert_same_results(written, starter.score(rows[: len(written)]))


def run_consumer(command):
    from tests.support.preloaded_stream import run_stream

    run_stream(command)


@pytest.mark.soak
def test_kills_lose_and_duplicate_no_row(broker, tmp_path, starter, capfd):
    """Consumers are forked from a process that has loaded the model, so a restart costs little CPU time."""
    is_redis = isinstance(broker, Redis)
    kill_count, rows_per_kill = (200, 60) if is_redis else (50, 60)  # Kafka's rebalance takes seconds
    rng, rows = Random(0), make_posts(kill_count * rows_per_kill)
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.support.preloaded_stream"])
    options = ["--output", tmp_path, "--output-queue", broker.get_url("scores")]
    options += ["--claim-after", 0.1 if is_redis else 4]  # the mock cluster delays a join by 3 s
    for kill in range(kill_count):
        broker.send("posts", rows.slice(kill * rows_per_kill, rows_per_kill).to_pylist())
        command = make_stream_command(broker.get_url("posts"), *options, "--batch-size", rng.randint(3, 30))
        consumers = [context.Process(target=run_consumer, args=[command]) for _ in range(1 + (kill % 5 == 4))]
        files_before = list_files(tmp_path)
        try:
            for consumer in consumers:
                consumer.start()
            wait_until(lambda before=files_before: list_files(tmp_path) - before, interval=0.005)
            time.sleep(rng.uniform(0, 0.15))
            if is_redis and kill % 20 == 19:
                broker.stop()
                broker.start()
                time.sleep(rng.uniform(0, 0.5))
            assert all(consumer.is_alive() for consumer in consumers)
        finally:
            for consumer in consumers:
                consumer.kill()
                consumer.join()
        ids = open_stream(tmp_path).to_table(columns=["id"])["id"].to_pylist()
        assert len(ids) == len(set(ids))
    assert drain_queue(broker, *options) == 0
    assert_same_results(pq.read_table(tmp_path), starter.score(rows))
    assert len(list_files(tmp_path)) < 5
    assert {result["id"] for result in broker.read_results("scores")} == set(rows["id"].to_pylist())
    assert "Lost" not in capfd.readouterr().err


@pytest.mark.soak
def test_second_consumer_takes_over_from_killed_one(redis, tmp_path, starter):
    rows = make_posts(10_000)
    options = "--output", tmp_path, "--batch-size", 50, "--claim-after", 3
    command = QE_EXECUTABLE, *make_stream_command(redis.get_url("posts"), *options)
    redis.client.xgroup_create("posts", "forum-qe", "0", mkstream=True)
    with start_process(*command) as killed, start_process(*command, stdout=DEVNULL) as survivor:
        wait_until(lambda: len(redis.client.xinfo_consumers("posts", "forum-qe")) == 2)
        redis.send("posts", rows.to_pylist())
        wait_until(lambda: count_rows(tmp_path) > 3_000, timeout=120)
        killed.kill()
        wait_until(lambda: count_rows(tmp_path) >= len(rows), timeout=300)
        survivor.terminate()
        assert survivor.wait(60) == 0
    assert_same_results(pq.read_table(tmp_path), starter.score(rows))


@pytest.mark.soak
def test_full_disk_stops_stream_without_loss(redis, small_disk, starter):
    rows, output = make_posts(10_000), small_disk / "out"
    redis.send("posts", rows.to_pylist())
    (small_disk / "ballast").write_bytes(bytes(3_900_000))
    options = "--output", output, "--until-empty", "--batch-size", 500
    command = [QE_EXECUTABLE, *map(str, make_stream_command(redis.get_url("posts"), *options))]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 1
    assert "No space left" in run.stderr
    assert 0 < count_rows(output) < len(rows)
    (small_disk / "ballast").unlink()
    subprocess.run(command, check=True, capture_output=True)
    assert_same_results(pq.read_table(output), starter.score(rows))
