"""Runs the application until SIGTERM or SIGINT, and then finishes the accepted requests."""

import asyncio
import logging
import signal
import socket

import uvicorn

from qe_core.base.errors import QEError
from qe_pipelines.monitoring.summary import Summary
from qe_pipelines.service.application import make_application
from qe_pipelines.service.request_queue import RequestQueue
from qe_pipelines.service.settings import DRAIN_TIMEOUT_SECONDS, MAX_CONNECTIONS, ServiceSettings

logger = logging.getLogger(__name__)


def run_service(settings: ServiceSettings) -> Summary:
    """Serve until a stop signal, and return the summary of all scored rows."""
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family)
    except (OSError, OverflowError) as error:
        raise QEError(
            f"Cannot listen on {settings.host}:{settings.port}: {error}. Change --host or --port."
        ) from None
    with listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # inherited by accepted connections
        return asyncio.run(_serve(settings, listener))


async def _serve(settings: ServiceSettings, listener: socket.socket) -> Summary:
    queue = RequestQueue(settings)
    config = uvicorn.Config(
        make_application(settings, queue),
        log_config=None,
        access_log=False,  # a URL may hold post text
        lifespan="off",
        server_header=False,
        limit_concurrency=MAX_CONNECTIONS,
        timeout_graceful_shutdown=DRAIN_TIMEOUT_SECONDS,
    )
    server = uvicorn.Server(config)
    # After the drain, uvicorn raises the signal again for the previous handler, which would end the process.
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, server.handle_exit)
    async with queue.run_workers():
        logger.info("Listening on %s port %d.", *listener.getsockname()[:2])
        await server.serve([listener])
    return queue.summary
