import base64
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from qe_core.base.errors import QEError
from qe_pipelines import monitoring
from qe_pipelines.monitoring import BatchMonitorSettings, RunInfo, Summary
from qe_pipelines.monitoring.run_record import read_run_record
from tests.support.servers import require_program
from tests.support.summaries import DailyPublisher, make_summary, sum_samples


@pytest.fixture
def publisher(tmp_path):
    publisher = DailyPublisher(tmp_path / "scores")
    for seed in (101, 102):
        assert not publisher.publish(make_summary(seed=seed)).alerts
    return publisher


def test_degraded_runs_never_enter_baseline(publisher):
    for night in range(20):
        assert publisher.publish(make_summary(seed=night, damaged=0.1)).quality_fell
        shutil.rmtree(publisher.directories[-3], ignore_errors=True)
    assert not publisher.publish(make_summary(seed=50)).alerts


def test_new_baseline_accepts_lower_quality(publisher):
    assert not publisher.publish(make_summary(seed=1, damaged=0.1), new_baseline=True).alerts
    assert not publisher.publish(make_summary(seed=2, damaged=0.1)).alerts
    assert publisher.publish(make_summary(seed=3, damaged=0.3)).quality_fell


def test_baseline_is_specific_to_model(publisher):
    assert not publisher.publish(make_summary(seed=1, damaged=0.2), model="m2").alerts
    assert not publisher.publish(make_summary(seed=2, damaged=0.2), model="m2").alerts
    assert publisher.publish(make_summary(seed=3, damaged=0.2), model="m1").quality_fell


def test_input_change_alerts_without_quality_failure(publisher):
    result = publisher.publish(make_summary(length=60))
    assert "longer" in result.alerts[0]
    assert not result.quality_fell


def test_rerun_is_excluded_from_its_baseline(publisher):
    publisher.publish(make_summary(seed=102))
    assert len(read_run_record(str(publisher.directories[-1])).baseline.history) == 1


def test_pinned_reference_overrides_rolling_baseline(publisher):
    publisher.publish(make_summary(seed=1, damaged=0.1), new_baseline=True)
    assert publisher.publish(
        make_summary(seed=2, damaged=0.1), reference=[publisher.directories[0]]
    ).quality_fell


def test_reference_of_other_model_is_ignored(publisher):
    result = publisher.publish(make_summary(damaged=0.1), reference=[publisher.directories[0]], model="m2")
    assert not result.alerts
    assert "another model" in result.warnings[0]


@pytest.mark.parametrize("content", [b"", b"[]", b'{"format": 1}', b'{"format": 99}', b"\xff"])
def test_corrupt_run_record_is_skipped(publisher, content):
    (publisher.directories[-1] / "_summary.json").write_bytes(content)
    result = publisher.publish(make_summary(damaged=0.1))
    assert result.quality_fell
    assert "skips one night" in result.warnings[0]


def test_metrics_file_passes_promtool(publisher):
    publisher.publish(
        Summary.merge([make_summary(damaged=0.1, length=60), make_summary(50, system='a"b\\c')])
    )
    path = publisher.directories[-1] / "_metrics.prom"
    subprocess.run([require_program("promtool"), "check", "metrics"], input=path.read_bytes(), check=True)
    assert sum_samples(path, "qe_run_rows") == sum_samples(path, "qe_run_score_count") == 2050


def test_empty_run_is_published_as_success(publisher):
    publisher.publish(Summary())
    assert sum_samples(publisher.directories[-1] / "_metrics.prom", "qe_run_success") == 1
    assert publisher.publish(make_summary(damaged=0.1)).quality_fell


def test_failure_keeps_last_success_and_counts(publisher, tmp_path):
    path = tmp_path / "textfiles" / "qe.prom"
    publisher.publish(make_summary(), metrics_file=path)
    assert monitoring.publish_failure(5001, BatchMonitorSettings(metrics_file=path)) == []
    names = "qe_run_success", "qe_last_success_timestamp_seconds", "qe_run_score_count"
    assert [sum_samples(path, name) for name in names] == [0, 3000, 2000]
    publisher.publish(make_summary(10), metrics_file=path, succeeded=False)
    assert [sum_samples(path, name) for name in names] == [0, 3000, 10]


def test_superseded_or_unstored_run_exports_no_metrics(publisher, tmp_path):
    path = tmp_path / "qe.prom"
    publisher.publish(make_summary(), metrics_file=path, superseded=True)

    def store(files):
        raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        monitoring.publish_run(
            make_summary(), RunInfo("m", "p", None, 0, 1), BatchMonitorSettings(metrics_file=path), store
        )
    assert not path.exists()


@pytest.mark.parametrize("content", [b"node_load1 0.5\n", b"my notes\n", b"# my notes\n", b"\xff\xfe"])
def test_foreign_metrics_file_is_not_overwritten(publisher, tmp_path, content):
    path = tmp_path / "foreign.prom"
    path.write_bytes(content)
    with pytest.raises(QEError, match="no forum-qe metrics"):
        BatchMonitorSettings(metrics_file=path).validate()
    assert publisher.publish(make_summary(), metrics_file=path).warnings
    assert path.read_bytes() == content


def test_invalid_settings_raise_error(tmp_path):
    with pytest.raises(QEError, match="has no _summary"):
        BatchMonitorSettings(reference=[tmp_path]).validate()
    for address in ("ftp://127.0.0.1", "127.0.0.1:port", "http://"):
        with pytest.raises(QEError, match="not an HTTP URL"):
            BatchMonitorSettings(pushgateway=address).validate()


def test_export_failure_warns_without_password(publisher, tmp_path):
    credentials = []

    class InvalidResponseHandler(BaseHTTPRequestHandler):
        def do_PUT(self):
            credentials.append(base64.b64decode(self.headers["Authorization"].split()[1]))
            self.wfile.write(b"nonsense\r\n")

    (tmp_path / "file").touch()
    with HTTPServer(("127.0.0.1", 0), InvalidResponseHandler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"http://qe:s3cret%40@127.0.0.1:{server.server_port}"
        result = publisher.publish(make_summary(), pushgateway=url, metrics_file=tmp_path / "file" / "m")
    assert credentials == [b"qe:s3cret@"]
    assert len(result.warnings) == 2
    assert "s3cret" not in str(result.warnings)
    assert read_run_record(str(publisher.directories[-1])).summary.row_count == 2000


def test_import_loads_no_heavy_library():
    code = "import sys, qe_pipelines.monitoring; print({'apache_beam', 'scipy', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
