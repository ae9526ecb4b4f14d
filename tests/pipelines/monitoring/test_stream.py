import logging
import socket
import subprocess
from urllib.error import HTTPError

import pytest

from qe_pipelines.monitoring.stream import StreamMonitor, StreamMonitorSettings
from qe_pipelines.monitoring.summary import MAX_GROUPS
from tests.support.servers import fetch_text, require_program
from tests.support.summaries import DailyPublisher, make_summary


@pytest.fixture(autouse=True)
def propagate_logs(monkeypatch):
    """The CLI, which other tests run in this process, turns off the propagation that caplog needs."""
    monkeypatch.setattr(logging.getLogger("qe_pipelines"), "propagate", True)


class FakeClock:
    now = 0.0

    def __call__(self):
        return self.now


def test_health_check_follows_heartbeat():
    clock = FakeClock()
    with StreamMonitor(StreamMonitorSettings(metrics_port=0), "m", "p", clock) as monitor:
        url = f"http://127.0.0.1:{monitor.server.port}"
        monitor.record_heartbeat()
        assert fetch_text(f"{url}/healthz") == "ok\n"
        clock.now += 61
        for path, status in (("healthz", "503"), ("other", "404")):
            with pytest.raises(HTTPError, match=status):
                fetch_text(f"{url}/{path}")
        assert "qe_stream_healthy 0.0" in fetch_text(f"{url}/metrics")


def test_metrics_pass_promtool():
    with StreamMonitor(StreamMonitorSettings(metrics_port=0), "m", "p") as monitor:
        monitor.record_batch(make_summary())
        monitor.lag_by_partition = {None: 12}
        text = fetch_text(f"http://127.0.0.1:{monitor.server.port}/metrics")
    assert "qe_stream_lag_messages 12.0" in text
    subprocess.run([require_program("promtool"), "check", "metrics"], input=text, text=True, check=True)


def test_server_is_off_by_default_and_binds_loopback():
    settings = StreamMonitorSettings()
    with StreamMonitor(settings, "m", "p") as monitor:
        assert (monitor.server, settings.metrics_host) == (None, "127.0.0.1")


def test_port_in_use_only_warns(caplog):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        settings = StreamMonitorSettings(metrics_port=listener.getsockname()[1])
        with StreamMonitor(settings, "m", "p") as monitor:
            monitor.record_batch(make_summary())
    assert "continues without metrics" in caplog.text


def test_counter_labels_are_stable():
    monitor = StreamMonitor(StreamMonitorSettings(), "m", "p")
    monitor.record_batch(make_summary(1, system="tiny"))
    for batch in range(3):
        monitor.record_batch(make_summary(400, system=[f"{batch}-{row % 200}" for row in range(400)]))
    assert ("en-fr", "tiny") in monitor.total.groups
    assert (len(monitor.total.groups), monitor.total.row_count) == (MAX_GROUPS + 1, 1201)


def test_drift_is_detected_when_window_ends_with_enough_rows():
    clock = FakeClock()
    monitor = StreamMonitor(StreamMonitorSettings(), "m", "p", clock)

    def record_after(seconds, counts):
        clock.now += seconds
        return monitor.record_batch(counts)

    assert record_after(3600, make_summary()) == []
    assert record_after(10, make_summary(40, seed=1, damaged=0.5)) == []
    assert record_after(3600, make_summary(40, seed=2, damaged=0.5)) == []
    assert "got worse" in record_after(3600, make_summary(40, seed=3, damaged=0.5))[0]
    assert "got worse" in record_after(3600, make_summary(seed=4, damaged=0.1))[0]
    assert record_after(3600, make_summary(seed=5)) == []


def test_stored_result_can_be_reference(tmp_path, caplog):
    publisher = DailyPublisher(tmp_path)
    publisher.publish(make_summary())
    settings = StreamMonitorSettings(reference=[publisher.directories[0]], drift_minutes=0)
    assert (
        "got worse" in StreamMonitor(settings, "m1", "p1").record_batch(make_summary(seed=1, damaged=0.1))[0]
    )
    StreamMonitor(settings, "m2", "p1")
    assert "another model" in caplog.text
