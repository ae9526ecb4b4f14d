"""The HTTP endpoints."""

import asyncio
import secrets
import time
from collections.abc import Iterator
from importlib.metadata import version
from typing import Annotated, Any

import prometheus_client
from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json, to_json
from starlette.requests import ClientDisconnect

from qe_pipelines.monitoring.prometheus import metrics
from qe_pipelines.service.request_queue import QueueFullError, RequestQueue, ScoringError
from qe_pipelines.service.schemas import ErrorResponse, ScoreResponse, make_request_model
from qe_pipelines.service.settings import MAX_BODY_BYTES, MAX_REQUEST_ROWS, ServiceSettings
from qe_pipelines.service.worker import Row

_ERRORS = {
    400: "The body is not JSON",
    401: "The bearer token is missing or wrong",
    403: "The request comes from a web page, and no token is configured",
    408: "The body did not arrive in time",
    413: f"The request has over {MAX_BODY_BYTES:,} bytes or {MAX_REQUEST_ROWS:,} rows",
    422: "The body does not match the schema",
    503: "The queue is full",
}


def _make_error(status: int, detail: str) -> HTTPException:
    headers = {401: {"WWW-Authenticate": "Bearer"}, 408: {"Connection": "close"}, 503: {"Retry-After": "1"}}
    return HTTPException(status, f"{_ERRORS[status]}. {detail}", headers.get(status))


def make_application(settings: ServiceSettings, queue: RequestQueue) -> FastAPI:
    """Return the ASGI application. The caller runs the workers of `queue`."""
    # The interactive documentation pages load scripts from other hosts.
    application = FastAPI(title="forum-qe", version=version("forum-qe"), docs_url=None, redoc_url=None)
    request_model = make_request_model(settings.column_mapping)
    request_schema = request_model.model_json_schema()
    request_schema["properties"]["rows"] |= {
        "items": request_schema.pop("$defs")["Row"],
        "maxItems": MAX_REQUEST_ROWS,
    }

    def collect_metrics() -> Iterator[prometheus_client.Metric]:
        yield metrics.build_model_info(*settings.model.signatures or ("", ""))
        yield from metrics.build_service_counts(queue.summary)
        yield GaugeMetricFamily(
            "qe_serve_queue_requests", "Accepted requests with no result yet.", queue.request_count
        )
        yield CounterMetricFamily("qe_serve_batches", "Batches that the workers scored.", queue.batch_count)

    registry = metrics.make_registry(collect_metrics)
    latency = prometheus_client.Histogram(
        "qe_serve_request_seconds", "Duration of scoring requests.", ["status"], registry=registry
    )

    async def require_token(
        credentials: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
    ) -> None:
        token = credentials.credentials if credentials else ""
        if not secrets.compare_digest(token.encode(), (settings.token or "").encode()):
            raise _make_error(401, "Send the header `Authorization: Bearer TOKEN`.")

    async def refuse_browsers(request: Request) -> None:
        """Any page that is open on this machine could otherwise post to a loopback address."""
        if "origin" in request.headers:
            raise _make_error(403, "Call the service from a server.")

    access_control = [Depends(require_token if settings.token else refuse_browsers)]

    @application.post(
        "/v1/score",
        dependencies=access_control,
        response_model=ScoreResponse,
        responses={status: {"description": text, "model": ErrorResponse} for status, text in _ERRORS.items()},
        openapi_extra={
            "requestBody": {"required": True, "content": {"application/json": {"schema": request_schema}}}
        },
    )
    async def score_rows(request: Request) -> Response:
        """Score translations. The response has the request's rows in order, with the results added."""
        start_time, status = time.perf_counter(), 200
        try:
            body = await _read_body(request, queue, settings.body_timeout_seconds)
            input_rows, canonical_rows = _parse_rows(body, request_model)
            results = await _wait_for_results(queue, canonical_rows, len(body))
            rows = [row | result for row, result in zip(input_rows, results, strict=True)]
            return Response(to_json({"rows": rows}, inf_nan_mode="null"), media_type="application/json")
        except HTTPException as error:
            status = error.status_code
            raise
        finally:
            latency.labels(status).observe(time.perf_counter() - start_time)

    @application.get("/metrics", dependencies=access_control, response_class=Response)
    async def get_metrics() -> Response:
        """Score distributions, verdicts, flags and request durations, for Prometheus."""
        return Response(
            prometheus_client.generate_latest(registry), media_type=prometheus_client.CONTENT_TYPE_LATEST
        )

    @application.get("/healthz")
    async def get_health() -> dict[str, str]:
        """Answers once the models are loaded. It needs no token."""
        return {"status": "ok"}

    return application


async def _read_body(request: Request, queue: RequestQueue, timeout: float) -> bytes:
    """Refuse by the declared size before reading. A slow sender holds no slot of `queue`."""
    declared_size, body = int(request.headers.get("content-length", 0)), bytearray()
    if declared_size > MAX_BODY_BYTES:
        raise _make_error(413, "Split it.")
    if not queue.has_capacity(declared_size):
        raise _make_error(503, "Retry later.")
    try:
        async with asyncio.timeout(timeout):
            async for chunk in request.stream():
                body += chunk
                if len(body) > MAX_BODY_BYTES:
                    raise _make_error(413, "Split it.")
    except TimeoutError, ClientDisconnect:
        raise _make_error(408, f"The limit is {timeout:g} seconds.") from None
    return bytes(body)


def _parse_rows(body: bytes, request_model: type[BaseModel]) -> tuple[list[Row], list[Row]]:
    """Return the rows as sent, and with canonical field names. No error message quotes a value."""
    try:
        content: Any = from_json(body.decode("utf-8-sig"), allow_inf_nan=False)
    except UnicodeDecodeError:
        raise _make_error(400, "Encode it as UTF-8.") from None
    except ValueError as error:
        raise _make_error(400, f"The parser reports: {error}.") from None
    if (
        isinstance(content, dict)
        and isinstance(rows := content.get("rows"), list)
        and len(rows) > MAX_REQUEST_ROWS
    ):
        raise _make_error(413, "Split it.")
    try:
        request: Any = request_model.model_validate(content, strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        location = ".".join(map(str, first["loc"][:3])) or "the top level"
        raise _make_error(422, f"At {location}: {first['msg']}. See /openapi.json.") from None
    # A mapped field replaces an extra field that has its canonical name. `model_dump` does the reverse.
    return content["rows"], [row.model_extra | vars(row) for row in request.rows]


async def _wait_for_results(queue: RequestQueue, rows: list[Row], byte_count: int) -> list[Row]:
    try:
        return await queue.score(rows, byte_count)
    except QueueFullError:
        raise _make_error(503, "Retry later.") from None
    except ScoringError as error:
        raise HTTPException(
            500, f"Scoring failed with {error}. Run `qe score` on these rows for details."
        ) from None
