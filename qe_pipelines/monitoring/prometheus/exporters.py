"""Text file and Pushgateway export. Without `replace_all`, metrics that are not given keep their value."""

import copy
import fcntl
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from urllib.parse import unquote, urlsplit

from prometheus_client import Metric, push_to_gateway, pushadd_to_gateway, write_to_textfile
from prometheus_client.exposition import basic_auth_handler, default_handler
from prometheus_client.parser import text_string_to_metric_families

from qe_core.base.errors import QEError
from qe_pipelines.monitoring.prometheus.metrics import make_registry

PUSH_TIMEOUT_SECONDS = 5


def read_text_file(path: Path) -> list[Metric]:
    """Return the metrics of an earlier run. Raise `QEError` if `path` has any other content."""
    try:
        text = path.read_text("utf-8")
        families = list(text_string_to_metric_families(text))
        if not text or (families and all(family.name.startswith("qe_") for family in families)):
            return families
    except FileNotFoundError:
        return []
    except ValueError, IsADirectoryError:
        pass
    raise QEError(f"{path} exists and holds no forum-qe metrics. Give --metrics-file another file name.")


def add_labels(families: Sequence[Metric], **labels: str) -> list[Metric]:
    """Return copies of `families` whose samples also have `labels`."""
    copies = list(map(copy.copy, families))
    for family in copies:
        family.samples = [sample._replace(labels=sample.labels | labels) for sample in family.samples]
    return copies


def write_text_file(path: Path, schedule: str, families: Sequence[Metric], *, replace_all: bool) -> None:
    """Replace the series of `schedule` in `path`, and keep those of other schedules.

    node_exporter serves only one of two identical series, so the `file` label makes each file's distinct.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    merged = {family.name: family for family in add_labels(families, schedule=schedule, file=path.name)}
    with ExitStack() as stack:
        directory = os.open(path.parent, os.O_RDONLY)
        stack.callback(os.close, directory)
        fcntl.flock(directory, fcntl.LOCK_EX)  # another schedule may be updating the same file
        for family in read_text_file(path):
            is_replaced = replace_all or family.name in merged
            family.samples = [
                sample._replace(labels={"schedule": schedule, "file": path.name} | sample.labels)
                for sample in family.samples
                if not is_replaced or sample.labels.get("schedule", schedule) != schedule
            ]
            if family.samples and merged.setdefault(family.name, family) is not family:
                merged[family.name].samples += family.samples
        write_to_textfile(str(path), make_registry(merged.values))


def parse_gateway_url(url: str) -> tuple[str, Callable]:
    """Return `url` without its credentials, and a request handler that sends them."""
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise QEError("--pushgateway is not an HTTP URL. Use the form http://localhost:9091.")
    address = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    if parts.username is None:
        return address, default_handler
    credentials = {"username": unquote(parts.username), "password": unquote(parts.password or "")}
    return address, partial(basic_auth_handler, **credentials)  # type: ignore[arg-type]


def push_metrics(
    url: str, job: str, grouping_key: dict[str, str], families: Sequence[Metric], replace_all: bool
) -> None:
    address, handler = parse_gateway_url(url)
    send = push_to_gateway if replace_all else pushadd_to_gateway
    send(address, job, make_registry(lambda: families), grouping_key, PUSH_TIMEOUT_SECONDS, handler)
