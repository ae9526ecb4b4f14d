"""`qe score` and `qe stream` with the starter, as a real Prometheus sees them."""

import json
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from prometheus_client.parser import text_string_to_metric_families

from qe_pipelines.readers.splits import SPLIT_ROWS
from tests.pipelines.batch.test_scale_out import cluster  # noqa: F401
from tests.support import servers, toy
from tests.support.brokers import Redis
from tests.support.cli import QE_EXECUTABLE, run_cli, start_process, write_export
from tests.support.servers import wait_until


def make_system_posts(seed, *, degraded=False):
    """Two engines. Degraded, one of them leaves a fifth of its posts in English."""
    rows = toy.parallel(1000, seed).to_pydict() | {"system": ["sound", "shaky"] * 500}
    if degraded:
        rows["target"][1::10] = rows["source"][1::10]
    return pa.table(rows)


@pytest.fixture(scope="module")
def monitored_jobs(tmp_path_factory):
    directory, port = tmp_path_factory.mktemp("jobs"), servers.find_free_port()
    redis = Redis(directory, fsync="no")
    with servers.start_pushgateway() as gateway:
        for day, degraded in ((1, False), (2, True)):
            pq.write_table(make_system_posts(day, degraded=degraded), directory / "posts.parquet")
            options = (
                "--model",
                "starter",
                "--pair",
                "en-fr",
                "--night",
                f"2027-01-0{day}",
                "--pushgateway",
                gateway,
            )
            assert (
                run_cli("score", directory / "posts.parquet", "--output", directory / "nights", *options) == 0
            )
        options = (
            "--model",
            "starter",
            "--pair",
            "en-fr",
            "--output",
            directory / "stream",
            "--metrics-port",
            port,
        )
        options += "--reference", directory / "nights" / "qe_night=2027-01-01", "--drift-minutes", 0
        try:
            redis.send(
                "posts", [*map(json.dumps, make_system_posts(3, degraded=True).to_pylist()), "not JSON"]
            )
            with (
                start_process(QE_EXECUTABLE, "stream", redis.get_url("posts"), *options),
                servers.start_prometheus(
                    directory, {"gateway": gateway, "live": f"127.0.0.1:{port}"}
                ) as prometheus,
            ):
                wait_until(
                    lambda: prometheus.query_values("sum(qe_stream_rows_total) == 1001 and sum(qe_run_rows)")
                )
                yield prometheus, directory
        finally:
            redis.stop()


@pytest.mark.parametrize(
    ("output", "prefix", "suffix"),
    [("nights/qe_night=2027-01-02", "qe_run", ""), ("stream", "qe_stream", "_total")],
)
def test_metric_counts_equal_output(monitored_jobs, output, prefix, suffix):
    prometheus, directory = monitored_jobs
    rows = [
        row | {"system": row["system"] or "unnamed"} for row in pq.read_table(directory / output).to_pylist()
    ]
    verdicts = Counter(f"{row['system']} {row['qe_verdict']}" for row in rows)
    flags = Counter(f"{row['system']} {flag}" for row in rows for flag in row["qe_flags"])
    scores = [row["qe_score"] for row in rows if row["qe_score"] is not None]
    assert prometheus.query_values(f"{prefix}_rows{suffix} > 0", "system", "verdict") == verdicts
    assert prometheus.query_values(f"{prefix}_flags{suffix} > 0", "system", "flag") == flags
    assert prometheus.query_values(f"sum({prefix}_score_sum)")[""] == pytest.approx(sum(scores))
    for bound, count in prometheus.query_values(f"sum by (le) ({prefix}_score_bucket)", "le").items():
        assert count == sum(score <= float(bound) for score in scores)


def test_alert_names_only_degraded_system(monitored_jobs):
    def get_firing_alerts():
        result = monitored_jobs[0].query_values(
            'ALERTS{alertname="QEQualityFell", alertstate="firing"}', "job", "system"
        )
        return set(result) if len(result) > 1 else None

    assert wait_until(get_firing_alerts) == {"forum-qe shaky", "live shaky"}


def test_stream_is_healthy_without_lag(monitored_jobs):
    assert wait_until(
        lambda: monitored_jobs[0].query_values("qe_stream_healthy == 1 and qe_stream_lag_messages == 0")
    )


def test_pushgateway_outage_loses_no_scores(tmp_path, capsys):
    pq.write_table(make_system_posts(1), tmp_path / "posts.parquet")
    with servers.make_closed_endpoint() as gateway:
        options = (
            "--model",
            "starter",
            "--pair",
            "en-fr",
            "--output",
            tmp_path / "scores",
            "--pushgateway",
            gateway,
        )
        assert run_cli("score", tmp_path / "posts.parquet", *options) == 0
    assert "did not reach the Pushgateway" in capsys.readouterr().err
    assert len(pq.read_table(tmp_path / "scores")) == 1000


def test_undated_output_directory_has_drift_detection(tmp_path, capsys):
    codes = []
    for night in (
        make_system_posts(1),
        make_system_posts(2, degraded=True),
        make_system_posts(2, degraded=True),
        make_system_posts(3),
    ):
        pq.write_table(night, tmp_path / "posts.parquet")
        options = (
            "--model",
            "starter",
            "--pair",
            "en-fr",
            "--output",
            tmp_path / "scores",
            "--fail-on",
            "drift",
        )
        codes.append(run_cli("score", tmp_path / "posts.parquet", *options))
    assert list(map(bool, codes)) == [False, True, True, False]
    assert "untranslated rose from 0.0% to 20.0%" in capsys.readouterr().err


@pytest.mark.soak
def test_metrics_are_independent_of_runner(tmp_path, cluster):  # noqa: F811
    def compute_metrics(name, *options):
        assert (
            run_cli("score", tmp_path / "posts", "--output", tmp_path / name, "--model", "starter", *options)
            == 0
        )
        families = text_string_to_metric_families((tmp_path / name / "_metrics.prom").read_text())
        return {
            entry.name: entry.samples
            for entry in families
            if entry.name in ("qe_run_rows", "qe_run_flags", "qe_run_score")
        }

    write_export(tmp_path / "posts", files=3, rows=SPLIT_ROWS)
    expected = compute_metrics("alone", "--workers", 1)
    assert sum(sample.value for sample in expected["qe_run_rows"]) == 3 * SPLIT_ROWS
    assert compute_metrics("pool", "--workers", 2) == expected
    assert compute_metrics("dask", "--runner", "dask", "--scheduler", cluster[0]) == expected
