"""A client for OpenAI-compatible chat completion endpoints. It needs the extra `judge`."""

import logging
import os
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import msgspec

from qe_core.base.errors import QEError, require_extra

MAX_RETRIES = 3  # the library backs off exponentially, and obeys Retry-After
MAX_OUTPUT_TOKENS = 4096
# The circuit breaker: after this many consecutive failures, no request is sent for this long.
MAX_CONSECUTIVE_FAILURES, BREAKER_SECONDS = 8, 60.0
_STATUS_HINTS = {
    400: "The endpoint must support `response_format` with a JSON schema.",
    401: "Check the API key.",
    403: "Check the API key.",
    404: "Check the model's name, and the URL, which usually ends in /v1.",
    429: "Lower --judge-concurrency, or check the account's quota.",
}
_logger = logging.getLogger(__name__)


class Completion(NamedTuple):
    status: str  # "ok", "unavailable", "refused" or "truncated"
    content: str = ""
    input_tokens: int = 0
    output_tokens: int = 0


class _Message(msgspec.Struct):
    content: str | None = None
    refusal: str | None = None


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None


class _Usage(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Response(msgspec.Struct):
    choices: list[_Choice]
    usage: _Usage | None = None


class ChatClient:
    """Thread-safe. A failed request gives a status, and neither an exception nor any text in the log."""

    def __init__(self, url: str, model: str, timeout: float, api_key_variable: str) -> None:
        require_extra("judge", "openai")
        import openai

        # OPENAI_API_KEY is never sent to another provider.
        fallback_key = (
            os.environ.get("OPENAI_API_KEY") if urlsplit(url).hostname == "api.openai.com" else None
        )
        api_key = (os.environ.get(api_key_variable) or fallback_key or "").strip() or "none"
        if not (api_key.isascii() and api_key.isprintable()):
            raise QEError(f"{api_key_variable} has a character that no API key has. Set it again.")
        self.url, self.model = url.rstrip("/").removesuffix("/chat/completions"), model
        self._client = openai.OpenAI(
            base_url=self.url,
            api_key=api_key,
            timeout=timeout,
            max_retries=MAX_RETRIES,
            http_client=openai.DefaultHttpxClient(follow_redirects=False),  # text goes to `url` only
        )
        self._parameters: dict[str, Any] = {"temperature": 0}
        self._lock = threading.Lock()
        self._failure_count, self._retry_time = 0, 0.0

    def complete(self, messages: Sequence[Mapping[str, str]], schema: Mapping[str, Any]) -> Completion:
        """Request a reply to `messages` that conforms to the JSON Schema `schema`."""
        import openai

        if time.monotonic() < self._retry_time:
            return Completion("unavailable")
        parameters = self._parameters
        request: dict[str, Any] = {"model": self.model, "messages": messages, **parameters}
        json_schema = {"name": "answer", "strict": True, "schema": schema}
        request["response_format"] = {"type": "json_schema", "json_schema": json_schema}
        try:
            response = self._client.chat.completions.with_raw_response.create(
                max_completion_tokens=MAX_OUTPUT_TOKENS, **request
            )
        except openai.APIStatusError as error:
            if error.param in parameters:  # reasoning models accept no temperature
                self._parameters = {}
                return self.complete(messages, schema)
            if error.code == "content_filter":
                return Completion("refused")
            return self._record_failure(f"HTTP {error.status_code}", _STATUS_HINTS.get(error.status_code))
        except openai.APITimeoutError:
            return self._record_failure("a timeout", "Raise --judge-timeout, or lower --judge-concurrency.")
        except openai.OpenAIError as error:
            return self._record_failure(type(error).__name__)
        with suppress(ValueError, IndexError, RecursionError):
            completion = _parse_response(response.content)
            self._failure_count = 0
            return completion
        return self._record_failure("a response that is no chat completion", _STATUS_HINTS[404])

    def _record_failure(self, cause: str, hint: str | None = None) -> Completion:
        with self._lock:
            self._failure_count += 1
            if self._failure_count == 1:
                hint = hint or "Check that the server is running."
                _logger.warning("The judge at %s failed with %s. %s", self.url, cause, hint)
            if self._failure_count >= MAX_CONSECUTIVE_FAILURES:
                self._retry_time = time.monotonic() + BREAKER_SECONDS
        return Completion("unavailable")


def _parse_response(body: bytes) -> Completion:
    response = msgspec.json.decode(body, type=_Response)
    choice, usage = response.choices[0], response.usage or _Usage()
    status = "truncated" if choice.finish_reason == "length" else "ok"
    if choice.message.refusal or choice.finish_reason == "content_filter":
        status = "refused"
    token_counts = (max(count or 0, 0) for count in (usage.prompt_tokens, usage.completion_tokens))
    return Completion(status, choice.message.content or "", *token_counts)
