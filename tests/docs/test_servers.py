"""The examples that need a server. Each gets a real one, on loopback."""

import shutil
from subprocess import DEVNULL
from urllib.parse import urlsplit

import pyarrow.parquet as pq
import pytest

from qe_pipelines.storage.locations import Location
from tests.docs.pages import ROOT, parametrize_examples
from tests.docs.shell import replace_addresses, run_example
from tests.pipelines.conftest import bucket, s3_server  # noqa: F401
from tests.support.brokers import Redis
from tests.support.cli import start_process, write_export
from tests.support.servers import (
    Prometheus,
    find_free_port,
    make_closed_endpoint,
    require_program,
    start_pushgateway,
    wait_until,
)

ANOTHER_RUNNER = """
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
class Runner(FnApiRunner): pass
"""


@parametrize_examples("redis-cli ")
def test_redis_message_is_scored(code, tmp_path):
    require_program("redis-cli")
    redis = Redis(tmp_path)
    try:
        address = f"127.0.0.1:{urlsplit(redis.get_url('')).port}"
        run_example(code, tmp_path, {"127.0.0.1:6379": address}, REDISCLI_AUTH=Redis.PASSWORD)
    finally:
        redis.stop()
    assert pq.read_table(tmp_path / "live")["qe_flags"].to_pylist() == [["number_mismatch"]]


@parametrize_examples("dask scheduler ")
def test_dask_cluster_scores(code, tmp_path):
    pytest.importorskip("distributed", reason="needs the dask extra")
    write_export(tmp_path / "exports")
    port = find_free_port()
    replacements = {"--port 8786": f"--port {port}", "127.0.0.1:8786": f"127.0.0.1:{port}"}
    run_example(code, tmp_path, replacements | {"127.0.0.1:8787": "127.0.0.1:0"})
    assert len(pq.read_table(tmp_path / "scores")) == 60


@parametrize_examples("qe score gs://")
def test_dataflow_command_with_s3_and_local_runner(code, directory, bucket):  # noqa: F811
    Location.from_uri(f"{bucket}/exports/posts.parquet").write_bytes(
        (directory / "posts.parquet").read_bytes()
    )
    (directory / "other.py").write_text(ANOTHER_RUNNER)
    run_example(
        code, directory, {"gs://forum": bucket, "DataflowRunner": "other.Runner"}, PYTHONPATH=str(directory)
    )
    assert len(pq.read_table(f"{bucket}/scores")) == 120


@parametrize_examples("qe score .* --pushgateway ")
@parametrize_examples("rule_files:", "settings")
def test_prometheus_scrapes_batch_metrics(code, settings, directory):
    shutil.copy(ROOT / "monitoring" / "rules.yml", directory)
    address = f"127.0.0.1:{find_free_port()}"
    with start_pushgateway() as gateway, make_closed_endpoint() as no_stream:
        replacements = {"localhost:9091": gateway, "localhost:9108": no_stream}
        (directory / "prometheus.yml").write_text(
            f"global: {{scrape_interval: 300ms}}\n{replace_addresses(settings, replacements)}"
        )
        options = (
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            f"--web.listen-address={address}",
        )
        with start_process(require_program("prometheus"), *options, cwd=directory, stderr=DEVNULL):
            run_example(code, directory, replacements)
            server = Prometheus(address)
            assert wait_until(lambda: server.query_values("sum by (job) (qe_run_rows)", "job")) == {
                "forum-qe": 120
            }
            assert "QEQualityFell" in str(server.call_api("rules"))


@parametrize_examples("promtool ")
def test_alert_rules_pass_promtool(code):
    require_program("promtool")
    assert "SUCCESS" in run_example(code, ROOT)


@parametrize_examples("qe serve --port")
def test_service_scores_a_request(code, tmp_path):
    require_program("curl")
    port = find_free_port()
    replacements = {"--port 8080": f"--port {port}", "127.0.0.1:8080": f"127.0.0.1:{port}"}
    assert "number_mismatch" in run_example(code, tmp_path, replacements)
