"""Settings of the judge: a second, more expensive estimator for the rows with the lowest scores."""

import re
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from qe_core.base.errors import QEError

METRICX = "metricx-24"
API_KEY_VARIABLE = "QE_JUDGE_API_KEY"
MAX_CONCURRENCY, MAX_TIMEOUT_SECONDS = 256, 3600
_DEFAULT_SCORE_THRESHOLD = 0.5  # applies if neither `below` nor `budget` is set
JUDGE_STATUS = "qe_judge_status"
JUDGE_STATUSES = ("ok", "unavailable", "refused", "truncated", "malformed", "untrusted")
TOKEN_COUNTERS = ("input_tokens", "output_tokens")
_BUDGET = re.compile(r"(?P<rows>\d{1,3}([,_]\d{3})+|\d+)|(?P<percentage>\d*[.,]?\d+)\s*%")


@dataclass(frozen=True)
class JudgeSettings:
    """Which judge sees which rows.

    Attributes:
        endpoint: The base URL of an OpenAI-compatible API, or "metricx-24".
        model: The model's name at the endpoint. For MetricX, another size or a directory.
        budget: The most rows to judge, as a count or as a percentage such as "5%".
        below: Only rows whose `qe_score` is lower are judged. Without a `budget`, it defaults to 0.5.
        concurrency: The most requests in flight.
        timeout: Seconds to wait for a response to one attempt.
        cache_directory: Where answers are cached. None is the user's cache directory.
        cache_text: Whether the cache stores explanations, which may quote posts.
        deferred: Scoring only marks the eligible rows. The caller divides the budget among its tables.
    """

    endpoint: str
    model: str | None = None
    budget: int | str | None = None
    below: float | None = None
    concurrency: int = 4
    timeout: float = 60.0
    cache_directory: str | Path | None = None
    cache_text: bool = True
    deferred: bool = False

    def __post_init__(self) -> None:
        if self.endpoint != METRICX:
            _validate_url(self.endpoint)
            if not self.model:
                raise QEError("A judge at a URL needs the name of its model. Add --judge-model NAME.")
        self.get_row_limit(0)
        if self.below is not None and not 0 < self.below <= 1:
            raise QEError(f"--judge-below must be a score in (0, 1], such as 0.5, got {self.below}.")
        if not 1 <= self.concurrency <= MAX_CONCURRENCY:
            raise QEError(f"--judge-concurrency must be 1 to {MAX_CONCURRENCY}, got {self.concurrency}.")
        if not 0 < self.timeout <= MAX_TIMEOUT_SECONDS:
            raise QEError(
                f"--judge-timeout must be in (0, {MAX_TIMEOUT_SECONDS}] seconds, got {self.timeout}."
            )

    @property
    def name(self) -> str:
        """The value of the column `qe_judge`."""
        return Path(self.model).name if self.endpoint == METRICX and self.model else self.model or METRICX

    @property
    def score_threshold(self) -> float:
        return self.below or (_DEFAULT_SCORE_THRESHOLD if self.budget is None else float("inf"))

    @property
    def cache_key(self) -> tuple:
        """The settings that affect results."""
        return self.endpoint, self.model, self.budget, self.below

    def get_row_limit(self, row_count: int) -> int:
        """Return how many of `row_count` rows the budget pays for. A percentage is rounded down."""
        if self.budget is None:
            return row_count
        match = _BUDGET.fullmatch(str(self.budget).strip())
        if match and match["rows"]:
            return int(re.sub("[,_]", "", match["rows"]))
        if match and (percentage := Decimal(match["percentage"].replace(",", "."))) <= 100:
            return int(row_count * percentage / 100)
        raise QEError(f"--judge-budget must be a row count, or a percentage up to 100%, got {self.budget!r}.")


def make_judge_settings(judge: str | JudgeSettings | None, **options: Any) -> JudgeSettings | None:
    """Combine an endpoint or settings with `options`, which are attributes. None leaves an option unset."""
    options = {name: value for name, value in options.items() if value is not None}
    if judge is None:
        if options:
            raise QEError(f"The judge's {next(iter(options))} is set, but no judge is. Add --judge URL.")
        return None
    return JudgeSettings(judge, **options) if isinstance(judge, str) else replace(judge, **options)


def _validate_url(url: str) -> None:
    """The message never repeats `url`, which may contain a key."""
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise QEError(f"--judge must be {METRICX} or an API's base URL, such as http://127.0.0.1:8080/v1.")
    if parts.username or parts.query:
        raise QEError(f"The --judge URL has a user name or a query. Put the key in {API_KEY_VARIABLE}.")
