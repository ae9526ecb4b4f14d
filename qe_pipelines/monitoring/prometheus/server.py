"""The stream's HTTP endpoint."""

import socket
import threading
from collections.abc import Callable, Iterable
from wsgiref.simple_server import WSGIRequestHandler, make_server
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import CollectorRegistry, make_wsgi_app
from prometheus_client.exposition import ThreadingWSGIServer


class _QuietHandler(WSGIRequestHandler):
    timeout = 10  # seconds, so that a stalled client releases its thread

    def log_message(self, format: str, *args: object) -> None:
        """Disable the access log."""


class MetricsServer:
    def __init__(
        self, host: str, port: int, registry: CollectorRegistry, is_healthy: Callable[[], bool]
    ) -> None:
        serve_metrics = make_wsgi_app(registry)

        def handle_request(request: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
            if request["PATH_INFO"] == "/metrics":
                return serve_metrics(request, respond)
            if request["PATH_INFO"] != "/healthz":
                status, text = "404 Not Found", "Try /metrics or /healthz."
            elif is_healthy():
                status, text = "200 OK", "ok"
            else:
                status, text = "503 Service Unavailable", "The broker is unreachable."
            respond(status, [("Content-Type", "text/plain")])
            return [f"{text}\n".encode()]

        class Server(ThreadingWSGIServer):
            address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

        self._server = make_server(host, port, handle_request, Server, _QuietHandler)
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()
