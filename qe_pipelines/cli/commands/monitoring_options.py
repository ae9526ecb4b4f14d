"""The monitoring flags of `qe score` and `qe stream`. Each flag is a field of a settings dataclass."""

import argparse
from dataclasses import fields
from pathlib import Path
from typing import Any


def add_batch_monitoring_options(parser: argparse.ArgumentParser) -> None:
    add = _add_group(parser).add_argument
    add("--new-baseline", action="store_true", help="discard the baseline and accept this night as normal")
    add("--metrics-file", type=Path, metavar="FILE", help="also write the metrics here, for node_exporter")
    add("--pushgateway", metavar="URL", help="push the metrics to this Pushgateway")
    add("--metrics-job", metavar="NAME", help="this schedule's name in the metrics (default: the --output)")


def add_stream_monitoring_options(parser: argparse.ArgumentParser) -> None:
    add = _add_group(parser).add_argument
    add("--metrics-port", type=int, metavar="N", help="serve /metrics and /healthz on this port")
    add("--metrics-host", metavar="ADDRESS", help="address to serve on (127.0.0.1)")
    add("--drift-minutes", type=float, metavar="N", help="length of a drift detection window (60)")


def make_monitor_settings[T](settings_type: type[T], arguments: argparse.Namespace) -> T:
    """Build the dataclass `settings_type` from the flags. An absent flag leaves its field's default."""
    values: dict[str, Any] = {field.name: getattr(arguments, field.name) for field in fields(settings_type)}  # type: ignore[arg-type]
    return settings_type(**{name: value for name, value in values.items() if value is not None})


def _add_group(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("monitoring")
    purpose = "measure drift against this output of qe score instead of recent results (repeatable)"
    group.add_argument("--reference", action="append", metavar="DIR", help=purpose)
    return group
