"""The service's settings and limits."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from qe_core.base.errors import QEError
from qe_core.base.network import is_loopback
from qe_pipelines.runtime.scorer_cache import ModelSettings

TOKEN_VARIABLE = "QE_TOKEN"
MIN_TOKEN_CHARS = 16
MAX_BODY_BYTES = 2 << 20
MAX_REQUEST_ROWS = 1_000
MAX_QUEUE_BYTES = 2 * MAX_BODY_BYTES
MAX_CONNECTIONS = 512
DRAIN_TIMEOUT_SECONDS = 300


@dataclass(frozen=True)
class ServiceSettings:
    model: ModelSettings
    column_mapping: Mapping[str, str] = field(default_factory=dict)
    host: str = "127.0.0.1"
    port: int = 8080  # 0 for any free port
    token: str | None = field(default=None, repr=False)
    worker_count: int = 1
    max_queue_requests: int = 256
    body_timeout_seconds: float = 30

    def __post_init__(self) -> None:
        if self.token is not None and len(self.token) < MIN_TOKEN_CHARS:
            raise QEError(
                f"{TOKEN_VARIABLE} has under {MIN_TOKEN_CHARS} characters. Use a longer random token."
            )
        if self.token is None and not is_loopback(self.host):
            raise QEError(
                f"--host {self.host} is not a loopback address, so requests need a bearer token. "
                f"Set one in the environment variable {TOKEN_VARIABLE}."
            )
