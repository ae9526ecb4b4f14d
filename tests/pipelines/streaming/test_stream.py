import json
import re
import subprocess

import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from tests.support.brokers import Redis, drain_queue
from tests.support.cli import assert_same_results, make_posts, run_cli
from tests.support.servers import find_free_port, require_program

ROWS = make_posts(120)


def test_results_reach_parquet_and_output_queue(broker, tmp_path, starter, capsys):
    huge = {"source": "long " * 100_000, "target": "long " * 80_000}
    broker.send("posts", [b"{not json", b"\xff", huge, *(row | {"views": "4"} for row in ROWS.to_pylist())])
    assert (
        drain_queue(
            broker, "--output", tmp_path, "--output-queue", broker.get_url("scores"), "--batch-size", 50
        )
        == 0
    )

    table, sent = pq.read_table(tmp_path), broker.read_results("scores")
    good = table.filter(pc.field("id").is_valid())
    assert_same_results(good, starter.score(ROWS))
    assert set(good["extra"].to_pylist()) == {'{"views": "4"}'}
    kept = {row["source"][:9]: row["qe_findings"][0] for row in table.to_pylist() if not row["id"]}
    assert "not valid JSON" in kept["{not json"]["message"]
    assert sorted(finding["code"] for finding in kept.values()) == ["bad_row", "bad_row", "too_long"]
    assert sorted((result["message_id"], result["qe_verdict"]) for result in sent) == sorted(
        zip(table["message_id"].to_pylist(), table["qe_verdict"].to_pylist(), strict=True)
    )
    assert len(list(tmp_path.glob("stream-*.parquet"))) == 1
    assert not re.search("sesame|neighbour|not json", str(capsys.readouterr()))


def test_redelivery_with_other_batch_size_adds_no_row(redis, tmp_path, starter):
    redis.send("posts", ROWS[:70].to_pylist())
    drain_queue(redis, "--output", tmp_path, "--batch-size", 30)
    redis.client.xgroup_setid("posts", "forum-qe", "0")
    redis.send("posts", ROWS[70:].to_pylist())
    drain_queue(redis, "--output", tmp_path, "--batch-size", 50)
    assert_same_results(pq.read_table(tmp_path), starter.score(ROWS))


def test_new_message_at_reused_offset_is_not_duplicate(redis, tmp_path):
    for row in ROWS[:2].to_pylist():
        redis.client.delete("posts")
        redis.client.xadd("posts", row, id="1-1")
        drain_queue(redis, "--output", tmp_path)
    assert len(pq.read_table(tmp_path)) == 2


@pytest.mark.parametrize("options", [["--claim-after", 0.2], ["--consumer", "dead"]])
def test_messages_of_dead_consumer_are_claimed(redis, tmp_path, starter, options):
    redis.send("posts", ROWS.to_pylist())
    redis.client.xgroup_create("posts", "forum-qe", "0")
    redis.client.xreadgroup("forum-qe", "dead", {"posts": ">"}, count=80)
    drain_queue(redis, "--output", tmp_path, "--batch-size", 50, *options)
    assert_same_results(pq.read_table(tmp_path), starter.score(ROWS))
    assert redis.client.xpending("posts", "forum-qe")["pending"] == 0


def test_column_mapping_and_no_text(redis, tmp_path):
    redis.send("posts", [json.dumps({"Body": "Zebedee is here", "mt": "", "title": "Zebedee", "id": 7})])
    mapping = ["--column", "source=body", "--column", "target=mt", "--pair", "en-fr"]
    drain_queue(redis, "--output", tmp_path, "--output-queue", redis.get_url("scores"), "--no-text", *mapping)
    rows = [*pq.read_table(tmp_path).to_pylist(), *redis.read_results("scores")]
    assert [(row["id"], row["qe_flags"]) for row in rows] == [("7", ["empty_target"])] * 2
    assert "Zebedee" not in str(rows)


def test_nothing_is_acknowledged_when_output_queue_fails(redis, capsys):
    redis.send("posts", ROWS.to_pylist())
    redis.client.set("scores", "not a stream")
    assert drain_queue(redis, "--output-queue", redis.get_url("scores")) == 1
    stderr = capsys.readouterr().err
    assert "WRONGTYPE" in stderr
    assert "message_id" not in stderr
    assert drain_queue(redis, "--output-queue", redis.get_url("other")) == 0
    assert len(redis.read_results("other")) == len(ROWS)


def test_address_error_omits_password(redis, tmp_path, capsys):
    for url, cause in [
        (redis.get_url("posts").replace("open-", "shut-"), "refused the password"),
        (f"redis://:sesame@127.0.0.1:{find_free_port()}/posts", "Check the address"),
        ("redis://:sesame/x@127.0.0.1/posts", "%2F"),
        (redis.get_url(""), "has the form"),
    ]:
        assert run_cli("stream", url, "--model", "starter", "--output", tmp_path) == 1
        stderr = capsys.readouterr().err
        assert cause in stderr
        assert "sesame" not in stderr


def test_output_queue_must_differ_from_input(redis, capsys):
    assert drain_queue(redis, "--output-queue", redis.get_url("posts").replace("redis:", "valkey:")) == 1
    assert "scored again" in capsys.readouterr().err


def test_tls_requires_explicit_trust_of_private_certificate(tmp_path, capsys):
    key, certificate, port = tmp_path / "key.pem", tmp_path / "certificate.pem", find_free_port()
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [require_program("openssl"), *request.split(), "-keyout", key, "-out", certificate], check=True
    )
    tls = ["--tls-port", str(port), "--tls-cert-file", certificate, "--tls-key-file", key]
    server = Redis(tmp_path, options=[*tls, "--tls-auth-clients", "no"])
    url, options = (
        f"rediss://:{Redis.PASSWORD}@127.0.0.1:{port}/posts",
        ["--model", "starter", "--until-empty", "--output", tmp_path / "out"],
    )
    try:
        server.send("posts", ROWS.to_pylist())
        assert run_cli("stream", url, *options) == 1
        assert re.search("certificate verify failed.*ssl_ca_certs=FILE", capsys.readouterr().err)
        assert run_cli("stream", f"{url}?ssl_ca_certs={certificate}", *options) == 0
    finally:
        server.stop()
    assert len(pq.read_table(tmp_path / "out")) == len(ROWS)
