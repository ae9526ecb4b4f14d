"""Debian's Prometheus and Pushgateway, on loopback."""

import json
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.error import URLError
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest

MONITORING_DIRECTORY = Path(__file__).parents[2] / "monitoring"


def require_program(*names):
    path = next(filter(None, map(shutil.which, names)), None)
    return path or pytest.skip(f"needs {names[0]} on the PATH")


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def fetch_text(url):
    with urlopen(url, timeout=10) as response:
        return response.read().decode()


def wait_until(predicate, timeout=60, interval=0.1):
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        try:
            if result := predicate():
                return result
        except URLError, ConnectionError:
            pass
        time.sleep(interval)
    pytest.fail(f"timed out after {timeout} s")


@contextmanager
def _start_server(*command):
    address = f"127.0.0.1:{find_free_port()}"
    process = subprocess.Popen([*command, f"--web.listen-address={address}", "--log.level=error"])
    try:
        wait_until(lambda: fetch_text(f"http://{address}/-/ready"))
        yield address
    finally:
        process.kill()
        process.wait()


def start_pushgateway():
    return _start_server(require_program("prometheus-pushgateway", "pushgateway"), "--persistence.file=")


class Prometheus:
    def __init__(self, address):
        self.address = address

    def call_api(self, endpoint, **parameters):
        return json.loads(fetch_text(f"http://{self.address}/api/v1/{endpoint}?{urlencode(parameters)}"))[
            "data"
        ]

    def query_values(self, query, *labels):
        matches = self.call_api("query", query=query)["result"]
        return {
            " ".join(series["metric"][name] for name in labels): float(series["value"][1])
            for series in matches
        }


@contextmanager
def start_prometheus(directory, targets):
    """Scrapes `targets`, a job name for each address, and runs the project's rules."""
    jobs = [
        {"job_name": job, "honor_labels": True, "static_configs": [{"targets": [address]}]}
        for job, address in targets.items()
    ]
    settings = {
        "global": {"scrape_interval": "300ms", "evaluation_interval": "300ms"},
        "rule_files": [str(MONITORING_DIRECTORY / "rules.yml")],
        "scrape_configs": jobs,
    }
    (directory / "prometheus.yml").write_text(json.dumps(settings))
    options = f"--config.file={directory / 'prometheus.yml'}", f"--storage.tsdb.path={directory / 'data'}"
    with _start_server(require_program("prometheus"), *options) as address:
        yield Prometheus(address)


@contextmanager
def make_closed_endpoint():
    """Yield a reserved loopback address that refuses connections."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"
