"""Two recurring jobs with default settings, seen through a real node_exporter and Pushgateway."""

from subprocess import DEVNULL

import pytest
from prometheus_client.parser import text_string_to_metric_families

from qe_pipelines.monitoring import BatchMonitorSettings
from tests.support.cli import run_cli, start_process, write_export
from tests.support.servers import fetch_text, find_free_port, require_program, start_pushgateway, wait_until


def run_schedules(directory, options_by_schedule):
    """Both schedules succeed, then the German one fails, then the French one succeeds again."""
    export = write_export(directory / "export", 1)
    for name, source in (("de", export), ("fr", export), ("de", directory / "absent.csv"), ("fr", export)):
        options = "--model", "starter", "--output", directory / name, *options_by_schedule[name]
        assert run_cli("score", source, *options) == (source != export)


def assert_failure_is_visible(exposition):
    samples = [sample for family in text_string_to_metric_families(exposition) for sample in family.samples]

    def get_values(name):
        return sorted(
            (sample.labels["schedule"][-2:], sample.value) for sample in samples if sample.name == name
        )

    assert get_values("qe_run_success") == [("de", 0), ("fr", 1)]
    assert get_values("qe_run_score_count") == [("de", 20), ("fr", 20)]
    assert len(get_values("qe_last_success_timestamp_seconds")) == 2


@pytest.mark.parametrize("names", [("a.prom", "b.prom"), ("qe.prom", "qe.prom")])
def test_node_exporter_shows_each_schedule(tmp_path, names):
    program, directory = require_program("prometheus-node-exporter", "node_exporter"), tmp_path / "textfiles"
    options = {
        schedule: ["--metrics-file", directory / name]
        for schedule, name in zip(("fr", "de"), names, strict=True)
    }
    run_schedules(tmp_path, options)
    address = f"127.0.0.1:{find_free_port()}"
    collectors = (
        "--collector.disable-defaults",
        "--collector.textfile",
        f"--collector.textfile.directory={directory}",
    )
    with start_process(program, *collectors, f"--web.listen-address={address}", stderr=DEVNULL):
        exposition = wait_until(lambda: fetch_text(f"http://{address}/metrics"))
    assert "node_textfile_scrape_error 0" in exposition
    assert_failure_is_visible(exposition)


def test_pushgateway_shows_each_schedule(tmp_path):
    with start_pushgateway() as address:
        run_schedules(tmp_path, dict.fromkeys(("fr", "de"), ("--pushgateway", address)))
        assert_failure_is_visible(fetch_text(f"http://{address}/metrics"))


@pytest.mark.parametrize("name", ["2027-01-31", "20270131", "2027/01/31", "2027-01-31T02:30:00"])
def test_schedule_ignores_dates_and_credentials(name):
    assert BatchMonitorSettings(output=f"s3://scores/{name}/fr?token=secret").schedule == "s3://scores/*/fr"
