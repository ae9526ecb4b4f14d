"""`qe serve` as a real process on loopback."""

import json
import os
import re
import socket
import time
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from subprocess import STDOUT, Popen

from prometheus_client.parser import text_string_to_metric_families

from tests.support.cli import QE_EXECUTABLE, start_process


@dataclass
class Service:
    process: Popen
    port: int
    log_path: Path

    def connect(self):
        return HTTPConnection("127.0.0.1", self.port, timeout=120)

    def send(self, method, path, body=None, headers=None):
        """Return the status and the body."""
        connection = self.connect()
        try:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    def score(self, rows, headers=None):
        status, body = self.send("POST", "/v1/score", json.dumps({"rows": rows}), headers)
        return status, json.loads(body)

    def start_request(self, content_length):
        """Send the headers of a request, and return the socket."""
        client = socket.create_connection(("127.0.0.1", self.port), timeout=120)
        client.sendall(b"POST /v1/score HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n" % content_length)
        return client

    def get_metric(self, name):
        families = text_string_to_metric_families(self.send("GET", "/metrics")[1])
        return sum(sample.value for family in families for sample in family.samples if sample.name == name)


@contextmanager
def start_service(directory, *options, **variables):
    log_path = directory / "serve.log"
    command = (QE_EXECUTABLE, "serve", "--port", 0, *options)
    with (
        log_path.open("w") as log,
        start_process(
            *command, stdout=log, stderr=STDOUT, env=os.environ | variables, process_group=0
        ) as process,
    ):
        while not (match := re.search(r"Listening on \S+ port (\d+)", log_path.read_text())):
            assert process.poll() is None, log_path.read_text()
            time.sleep(0.05)
        yield Service(process, int(match[1]), log_path)
