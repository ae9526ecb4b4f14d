import asyncio
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx
import psutil
import pyarrow.parquet as pq
import pytest

from qe_pipelines.runtime.scorer_cache import ModelSettings
from qe_pipelines.service.application import _parse_rows, make_application
from qe_pipelines.service.request_queue import RequestQueue
from qe_pipelines.service.schemas import make_request_model
from qe_pipelines.service.settings import MAX_BODY_BYTES, MAX_REQUEST_ROWS, ServiceSettings
from tests.support.cli import make_posts, run_cli
from tests.support.servers import wait_until
from tests.support.service import start_service

MAX_QUEUE = 8
ROW = {"source": "Thanks!", "target": "Merci !", "source_lang": "en", "target_lang": "fr"}
TOKEN = "a-token-for-these-tests"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    options = "--model", "starter", "--workers", 1, "--max-queue", MAX_QUEUE
    with start_service(tmp_path_factory.mktemp("service"), *options) as service:
        yield service


def get_workers(service):
    children = psutil.Process(service.process.pid).children()
    return [child for child in children if "spawn_main" in " ".join(child.cmdline())]


@contextmanager
def fill_queue(service, request_count):
    """Suspend the worker, and yield the futures of `request_count` accepted requests."""
    [worker] = get_workers(service)
    worker.suspend()
    with ThreadPoolExecutor(request_count) as pool:
        try:
            futures = [pool.submit(service.score, [ROW | {"id": index}]) for index in range(request_count)]
            wait_until(lambda: service.get_metric("qe_serve_queue_requests") == request_count)
            yield futures
        finally:
            if worker.is_running():
                worker.resume()


def assert_all_scored(futures):
    results = [future.result() for future in futures]
    assert [(status, body["rows"][0]["id"]) for status, body in results] == [
        (200, index) for index in range(len(futures))
    ]


def send_in_process(method, path, *, content=None, headers=None, **settings):
    """Call the application with no workers, which suffices for a request that is refused."""
    settings = ServiceSettings(ModelSettings(("starter",)), **settings)
    transport = httpx.ASGITransport(make_application(settings, RequestQueue(settings)))

    async def send():
        async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1") as client:
            return await client.request(method, path, content=content, headers=headers)

    return asyncio.run(send())


def test_results_equal_batch_results(service, tmp_path):
    rows = make_posts(60).to_pylist()
    rows[1]["target"], rows[2]["target_lang"], rows[3]["source_lang"] = None, "sw", None
    (tmp_path / "posts.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert run_cli("score", tmp_path / "posts.jsonl", "--model", "starter", "--output", tmp_path / "out") == 0
    expected = pq.read_table(tmp_path / "out").sort_by("id").to_pylist()
    with ThreadPoolExecutor(4) as pool:
        responses = pool.map(service.score, [rows[start : start + 5] for start in range(0, 60, 5)])
    actual = [row for _, body in responses for row in body["rows"]]
    assert actual == [row | {"qe_score": pytest.approx(row["qe_score"])} for row in expected]
    assert {row["qe_verdict"] for row in actual} >= {"pass", "fail", "unscored"}


def test_other_fields_are_returned_unchanged(service):
    fields = {"id": 2**70, "views": 4, "author": {"tags": ["a", 1.5, None]}}
    status, body = service.score([ROW | fields, ROW | {"views": "many"}])
    assert status == 200
    assert body["rows"][0].items() >= fields.items()
    assert body["rows"][1]["views"] == "many"
    assert service.score([]) == (200, {"rows": []})


def test_mapped_fields_replace_fields_with_canonical_names():
    row = {"body": "Thanks!", "source": "web", "translations": [{"text": "Merci !"}], "views": 4}
    request_model = make_request_model({"source": "body", "target": "translations.0.text"})
    [sent], [canonical] = _parse_rows(json.dumps({"rows": [row]}).encode(), request_model)
    assert sent == row
    assert (canonical["source"], canonical["target"], canonical["views"]) == ("Thanks!", "Merci !", 4)


def test_field_names_ignore_case_and_spacing():
    row = {"Source": "Thanks!", "target": "Merci !", "Target Lang": "fr"}
    [sent], [canonical] = _parse_rows(json.dumps({"rows": [row]}).encode(), make_request_model({}))
    assert sent == row
    assert (canonical["source"], canonical["target_lang"]) == ("Thanks!", "fr")


def test_metrics_count_scores(service):
    before = service.get_metric("qe_serve_score_count")
    service.score([ROW] * 3)
    assert service.get_metric("qe_serve_score_count") == before + 3
    assert service.send("GET", "/healthz")[0] == 200


def test_overload_answers_503_and_accepted_requests_are_batched(service):
    before = service.get_metric("qe_serve_batches_total")
    with fill_queue(service, MAX_QUEUE) as futures:
        assert service.score([ROW])[0] == 503
    assert_all_scored(futures)
    assert service.get_metric("qe_serve_batches_total") <= before + 2


def test_slow_clients_hold_no_queue_slot(service):
    body = json.dumps({"rows": [ROW]}).encode()
    clients = [service.start_request(len(body)) for _ in range(2 * MAX_QUEUE)]
    assert service.score([ROW])[0] == 200
    for client in clients:
        with client:
            client.sendall(body)
            assert client.recv(100).startswith(b"HTTP/1.1 200")


def test_oversized_body_is_refused_before_it_is_sent(service):
    with service.start_request(MAX_BODY_BYTES + 1) as client:
        assert client.recv(100).startswith(b"HTTP/1.1 413")
    assert service.score([ROW] * (MAX_REQUEST_ROWS + 1))[0] == 413


def test_killed_worker_loses_no_request(service):
    with fill_queue(service, 3) as futures:
        get_workers(service)[0].kill()
    assert_all_scored(futures)


def test_schemathesis_finds_no_server_error(service, tmp_path):
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    options = "--checks", checks, "--seed", "1", "--max-examples", "40", "--phases", "coverage,fuzzing"
    schema = f"http://127.0.0.1:{service.port}/openapi.json"
    command = [Path(sys.executable).with_name("schemathesis"), "run", schema, *options]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_sigterm_drains_and_logs_have_no_post_text(tmp_path):
    options = "--model", "starter", "--workers", 1, "--column", "source=post.raw"
    with start_service(tmp_path, *options, PYTHONPROFILEIMPORTTIME="1") as service:
        row = {"post": {"raw": "I live at 9 Quarry Lane."}, "target": "J'habite au 8 Quarry Lane."}
        assert service.send("POST", "/v1/score?Quarry", '{"Quarry')[0] == 400
        [worker] = get_workers(service)
        worker.suspend()
        with ThreadPoolExecutor(1) as pool:
            future = pool.submit(service.score, [row | {"source_lang": "en", "target_lang": "fr"}])
            wait_until(lambda: service.get_metric("qe_serve_queue_requests") == 1)
            os.killpg(service.process.pid, signal.SIGTERM)  # as systemd does
            wait_until(
                lambda: all(
                    c.status != "LISTEN" for c in psutil.Process(service.process.pid).net_connections()
                )
            )
            worker.resume()
        assert "number_mismatch" in future.result()[1]["rows"][0]["qe_flags"]
        assert service.process.wait(30) == 0
        worker.wait(10)
    log = service.log_path.read_text()
    assert "Quarry" not in log
    assert "qe_core.scoring" in log and "apache_beam" not in log


@pytest.mark.parametrize(
    ("content", "status", "message"),
    [
        (b"", 400, "not JSON"),
        (b'{"rows": [{"source": "caf\xe9"}]}', 400, "UTF-8"),
        (rb'{"rows": [{"source": "\ud800", "target": ""}]}', 400, "not JSON"),
        (b'{"rows": [{"source": "", "target": "", "n": NaN}]}', 400, "not JSON"),
        (b"[" * 100_000, 400, "recursion"),
        (b"[]", 422, "top level"),
        (b'\xef\xbb\xbf{"rows": [{"source": "a"}]}', 422, "rows.0.target"),
        (b'{"rows": [{"source": 1, "target": "a"}]}', 422, "rows.0.source"),
    ],
    ids=range(8),
)
def test_invalid_body_error_names_cause(content, status, message):
    response = send_in_process("POST", "/v1/score", content=content)
    assert response.status_code == status
    assert message in response.json()["detail"]


@pytest.mark.parametrize(
    ("chunk", "delay", "status"), [(b" " * 100_000, 0, 413), (b" ", 0.05, 408)], ids=["large", "slow"]
)
def test_chunked_body_has_size_and_time_limits(chunk, delay, status):
    async def generate_chunks():
        for _ in range(100):
            yield chunk
            await asyncio.sleep(delay)

    timeout = 0.1 if delay else 30
    response = send_in_process("POST", "/v1/score", content=generate_chunks(), body_timeout_seconds=timeout)
    assert response.status_code == status


@pytest.mark.parametrize(
    ("path", "header", "status"),
    [
        ("/metrics", f"Bearer {TOKEN}", 200),
        ("/metrics", "Bearer wrong", 401),
        ("/v1/score", b"Bearer \xff", 401),
        ("/v1/score", "", 401),
        ("/healthz", "", 200),
    ],
)
def test_token_is_required(path, header, status):
    method = "POST" if path == "/v1/score" else "GET"
    assert send_in_process(method, path, headers={"Authorization": header}, token=TOKEN).status_code == status


def test_web_page_cannot_post_without_token():
    assert send_in_process("POST", "/v1/score", headers={"Origin": "null"}).status_code == 403


@pytest.mark.parametrize(("token", "message"), [("", "not a loopback address"), ("short", "under 16")])
def test_other_address_needs_strong_token(token, message, monkeypatch, capsys):
    monkeypatch.setenv("QE_TOKEN", token)
    monkeypatch.setattr("qe_pipelines.cli.commands.serve.run_service", pytest.fail)
    assert run_cli("serve", "--model", "starter", "--host", "0.0.0.0") == 1
    assert message in capsys.readouterr().err
