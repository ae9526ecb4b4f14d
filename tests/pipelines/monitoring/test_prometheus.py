"""The rules and the dashboard, against a real Prometheus that scrapes a Pushgateway and a stream."""

import json
import re
import subprocess

import pytest
import yaml

from qe_pipelines import monitoring
from qe_pipelines.monitoring import BatchMonitorSettings
from qe_pipelines.monitoring.stream import StreamMonitor, StreamMonitorSettings
from tests.support import servers
from tests.support.servers import MONITORING_DIRECTORY, wait_until
from tests.support.summaries import DailyPublisher, make_summary

DASHBOARD = json.loads((MONITORING_DIRECTORY / "dashboard.json").read_text())
RULES = yaml.safe_load((MONITORING_DIRECTORY / "rules.yml").read_text())["groups"][0]["rules"]


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    """The job "nightly" and the stream "live" have both just degraded, and "broken" has just failed."""
    directory = tmp_path_factory.mktemp("prometheus")
    options = StreamMonitorSettings(metrics_port=0, drift_minutes=0)
    with servers.start_pushgateway() as gateway, StreamMonitor(options, "m1", "p1") as stream:
        publisher = DailyPublisher(directory / "scores")
        publisher.publish(make_summary(system="retired"), pushgateway=gateway, metrics_job="nightly")
        publisher.publish(make_summary(seed=1), pushgateway=gateway, metrics_job="broken")
        publisher.publish(make_summary(damaged=0.1), pushgateway=gateway, metrics_job="nightly")
        monitoring.publish_failure(9001, BatchMonitorSettings(pushgateway=gateway, metrics_job="broken"))
        stream.record_batch(make_summary(seed=1))
        stream.lag_by_partition = {None: 3}
        with servers.start_prometheus(
            directory, {"gateway": gateway, "live": f"127.0.0.1:{stream.server.port}"}
        ) as server:
            wait_until(lambda: len(server.query_values("up == 1", "job")) == 2)
            stream.record_batch(make_summary(damaged=0.1))
            wait_until(lambda: len(server.query_values('ALERTS{alertname="QEFlagSpiked"}', "job")) == 2)
            yield server


def test_alerts_fire_for_degraded_system_and_failed_job(prometheus):
    firing = prometheus.query_values(
        'ALERTS{alertstate="firing", alertname!="QEDidNotRun"}', "alertname", "job"
    )
    assert set(firing) == {
        "QEQualityFell nightly",
        "QEFlagSpiked nightly",
        "QEQualityFell live",
        "QEFlagSpiked live",
        "QERunFailed broken",
    }


def test_push_replaces_metrics_and_failure_keeps_them(prometheus):
    rows = prometheus.query_values("sum by (job, system) (qe_run_rows)", "job", "system")
    assert rows == {"nightly a": 2000, "broken a": 2000}
    assert prometheus.query_values("qe_last_success_timestamp_seconds", "job") == {
        "nightly": 3000,
        "broken": 2000,
    }


@pytest.mark.parametrize("panel", DASHBOARD["panels"], ids=lambda panel: panel["title"])
def test_dashboard_queries_return_data(prometheus, panel):
    for target in panel["targets"]:
        own_metrics = {"nightly": "qe_(run|last)_", "live": "qe_stream_"}
        jobs = [job for job, prefix in own_metrics.items() if re.search(prefix, target["expr"])]
        for job in jobs or own_metrics:
            query = target["expr"].replace("$job", job).replace("$pair", "en-fr").replace("$system", ".+")
            assert prometheus.query_values(query, *re.findall(r"{{(\w+)}}", target["legendFormat"])), query


def test_dashboard_variables_have_values(prometheus):
    choices = {}
    for variable in DASHBOARD["templating"]["list"][1:]:
        selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        choices[label] = prometheus.call_api(
            f"label/{label}/values", **{"match[]": re.sub(r"\$\w+", ".+", selector)}
        )
    assert choices == {"job": ["broken", "live", "nightly"], "pair": ["en-fr"], "system": ["a"]}


def test_metrics_used_by_rules_are_published(prometheus):
    read = {name for rule in RULES for name in re.findall(r"(?<![:\w])qe_\w+", rule["expr"])}
    assert read - set(prometheus.call_api("label/__name__/values")) == set()


def test_every_alert_has_passing_promtool_case():
    path = MONITORING_DIRECTORY / "rules.test.yml"
    subprocess.run([servers.require_program("promtool"), "test", "rules", path], check=True)
    checks = [
        check for case in yaml.safe_load(path.read_text())["tests"] for check in case["alert_rule_test"]
    ]
    fired = {check["alertname"] for check in checks if check.get("exp_alerts")}
    assert fired == {rule["alert"] for rule in RULES if "alert" in rule}
