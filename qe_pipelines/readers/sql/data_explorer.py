"""Hosted Discourse, through the API of its Data Explorer plugin."""

import hashlib
import json
import os
import re
import time
from collections import deque
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any
from urllib.parse import urlsplit

import pyarrow as pa
import requests
from requests.adapters import HTTPAdapter, Retry

from qe_core.base.errors import QEError
from qe_core.base.network import is_loopback
from qe_pipelines.readers.formats.json_document import zip_result_rows
from qe_pipelines.readers.records import build_json_table
from qe_pipelines.readers.source import ReadOptions
from qe_pipelines.readers.splits import SourcePlan
from qe_pipelines.readers.spool import spool_tables
from qe_pipelines.readers.sql.query import PARAMETER_TYPES, Query, get_parameter_values

PAGE_SIZE = 5_000
RATE_LIMIT_REQUESTS, RATE_LIMIT_SECONDS = 2, 10.0  # the plugin's default
_TIMEOUT_SECONDS = 120
_RETRY = Retry(
    total=5,
    backoff_factor=1,
    status_forcelist=(429, 502, 503, 504),
    allowed_methods=None,
    raise_on_status=False,
)
# Every version of the plugin accepts POST at the older path. Newer ones list their queries at another.
_QUERIES_PATH, _NEWER_QUERIES_PATH = (
    "/admin/plugins/explorer/queries",
    "/admin/plugins/discourse-data-explorer/queries",
)
# The plugin treats an empty parameter as missing, so keys have a prefix and the first page starts below it.
_KEY_PREFIX, _FIRST_KEY = "k", "a"


class _NotFoundError(QEError):
    """The forum answered with HTTP 404."""


class DataExplorerSource:
    def __init__(self, uri: str) -> None:
        match = re.fullmatch(r"discourse\+(https?://[^\s@?#]+?)/?", uri, re.IGNORECASE)
        if not match or (
            match[1].lower().startswith("http:") and not is_loopback(urlsplit(match[1]).hostname)
        ):
            raise QEError("Write the forum as discourse+https://HOST, and give the key in DISCOURSE_API_KEY.")
        self._base_url = match[1]
        self._api_key = os.environ.get("DISCOURSE_API_KEY", "").strip()
        if not re.fullmatch("[!-~]+", self._api_key):
            raise QEError(f"{self} needs an administrator's API key. Set DISCOURSE_API_KEY.")
        self._request_times: deque[float] = deque(maxlen=RATE_LIMIT_REQUESTS)

    def __str__(self) -> str:
        return f"discourse+{self._base_url}"

    def plan_splits(self, options: ReadOptions) -> SourcePlan:
        with requests.Session() as session:
            session.mount(self._base_url, HTTPAdapter(max_retries=_RETRY))
            username = os.environ.get("DISCOURSE_API_USERNAME", "system")
            session.headers.update(
                {"Api-Key": self._api_key, "Api-Username": username, "Accept": "application/json"}
            )
            is_saved = options.query and options.query.isdecimal()
            query_id = options.query if is_saved else self._save_query(session, Query.load(options.query))
            return spool_tables(self._fetch_pages(session, f"{_QUERIES_PATH}/{query_id}/run", options))

    def _save_query(self, session: requests.Session, query: Query) -> int:
        """The plugin runs only saved queries. This one is named for its text, so it is saved once."""
        sql = make_paged_sql(query)
        name = f"forum-qe {hashlib.sha256(sql.encode()).hexdigest()[:12]}"
        list_queries = partial(self._request, session, "GET", key="queries", params={"filter": name})
        try:
            listing = list_queries(f"{_NEWER_QUERIES_PATH}.json")
        except _NotFoundError:
            listing = list_queries(f"{_QUERIES_PATH}.json")
        for saved in listing["queries"]:
            if saved.get("name") == name:
                return saved["id"]
        body = {"query": {"name": name, "description": "Translations for forum-qe to score.", "sql": sql}}
        return self._request(session, "POST", _QUERIES_PATH, "query", json=body)["query"]["id"]

    def _fetch_pages(self, session: requests.Session, path: str, options: ReadOptions) -> Iterator[pa.Table]:
        """Each page starts with the last row of the one before, which reveals an id that is not unique."""
        values, last_key, row_count = get_parameter_values(options, self._base_url), _FIRST_KEY, 0
        while True:
            self._wait_for_rate_limit()
            body = {"params": json.dumps(values | {"first_key": last_key}), "limit": PAGE_SIZE}
            result = self._request(session, "POST", path, "rows", data=body)
            self._request_times.append(time.monotonic())
            records = zip_result_rows(result)
            keys = [f"{_KEY_PREFIX}{record['id']}" for record in records if record.get("id") is not None]
            if (
                len(keys) < len(records)
                or any(a >= b for a, b in pairwise(keys))
                or min(keys, default=last_key) < last_key
            ):
                raise QEError(
                    f"The query on {self} cannot be paged. It needs a column id that is unique and not NULL. "
                    "A saved query must be one that forum-qe saved."
                )
            if keys[:1] == [last_key]:
                del records[0]
            if not records:  # a short page is not the end: the forum may have a lower limit than PAGE_SIZE
                yield pa.schema((name, pa.null()) for name in result["columns"]).empty_table()
                return
            yield self._build_table(records, row_count, options)
            last_key, row_count = keys[-1], row_count + len(records)

    def _build_table(self, records: list[dict], offset: int, options: ReadOptions) -> pa.Table:
        return build_json_table(
            records, options.columns, lambda row: f"Row {offset + row + 1} of {self}", str
        )

    def _wait_for_rate_limit(self) -> None:
        if len(self._request_times) == RATE_LIMIT_REQUESTS:
            time.sleep(max(self._request_times[0] + RATE_LIMIT_SECONDS - time.monotonic(), 0))

    def _request(
        self, session: requests.Session, method: str, path: str, key: str, **arguments: Any
    ) -> dict[str, Any]:
        """Return the response, which has `key`. Redirects are not followed: they would leak the API key."""
        try:
            response = session.request(
                method, self._base_url + path, timeout=_TIMEOUT_SECONDS, allow_redirects=False, **arguments
            )
        except requests.RequestException as error:
            raise QEError(
                f"Cannot reach {self} ({type(error).__name__}). Check the address, and run again."
            ) from None
        try:
            content = response.json()
        except ValueError:
            content = None
        if response.status_code == requests.codes.ok and isinstance(content, dict) and key in content:
            return content
        if response.status_code == requests.codes.unprocessable and isinstance(content, dict):
            first_line = str((content.get("errors") or [""])[0]).partition("\n")[0].partition(': "')[0]
            hint = f"The query failed: {first_line.replace(self._api_key, '***')[:200]!r}."
        elif response.status_code in (
            requests.codes.unauthorized,
            requests.codes.forbidden,
            requests.codes.not_found,
        ):
            hint = (
                "Check that Data Explorer is enabled and that DISCOURSE_API_KEY is an administrator's. "
                "A key that may only run queries needs --query ID."
            )
        else:
            hint = "Check that this is the forum's own address, and run again."
        error_type = _NotFoundError if response.status_code == requests.codes.not_found else QEError
        raise error_type(
            f"{self} answered {method} {path} with HTTP {response.status_code} and no result. {hint}"
        )


def make_paged_sql(query: Query) -> str:
    """Wrap `query` so that it returns the rows from the key `:first_key` on, and declare its parameters."""
    declarations = "".join(
        f"-- string :{name}\n" for name in dict.fromkeys([*query.parameter_names, "first_key"])
    )
    key = f"""('{_KEY_PREFIX}' || coalesce(CAST(id AS text), '')) COLLATE "C\""""
    sql = query.render(lambda name: f"CAST(:{name} AS {PARAMETER_TYPES[name]})")
    page = f"SELECT * FROM (\n{sql}\n) AS page\nWHERE {key} >= :first_key\nORDER BY {key}"
    return f"-- [params]\n{declarations}\n{page}"


def make_sources(uris: Sequence[str], options: ReadOptions) -> list[DataExplorerSource]:
    return list(map(DataExplorerSource, uris))
