"""Options of the judge."""

import argparse

from qe_core.base.errors import QEError
from qe_core.config.judge import API_KEY_VARIABLE, JudgeSettings, make_judge_settings


def add_judge_options(parser: argparse.ArgumentParser, *, has_budget: bool = False) -> None:
    """`has_budget` is for a command with a finite input."""
    group = parser.add_argument_group("judge", "a second opinion on the rows with the lowest scores")
    group.add_argument(
        "--judge",
        metavar="URL|metricx-24",
        help=f"an OpenAI-compatible API, which is sent these rows' text, with the key in {API_KEY_VARIABLE}",
    )
    group.add_argument(
        "--judge-model", metavar="NAME|DIR", help="the model at the URL, or a MetricX size or directory"
    )
    if has_budget:
        group.add_argument("--judge-budget", metavar="N|P%", help="the most rows to judge in a night")
    group.add_argument(
        "--judge-below",
        type=float,
        metavar="SCORE",
        help="judge only rows with a lower qe_score" + " (default: 0.5)" * (not has_budget),
    )
    group.add_argument("--judge-concurrency", type=int, metavar="N", help="requests in flight (default: 4)")
    group.add_argument(
        "--judge-timeout", type=float, metavar="SECONDS", help="for each attempt (default: 60)"
    )
    group.add_argument("--judge-cache", metavar="DIR", help="for answers (default: ~/.cache/forum-qe/judge)")


def parse_judge_options(arguments: argparse.Namespace) -> JudgeSettings | None:
    """Return None if `--judge` is not given, or if the command has no such option."""
    values = vars(arguments)
    options = {
        name: values.get(f"judge_{name}") for name in ("model", "budget", "below", "concurrency", "timeout")
    }
    settings = make_judge_settings(values.get("judge"), cache_directory=values.get("judge_cache"), **options)
    if not settings:
        return None
    has_budget = "judge_budget" in values
    if has_budget and settings.budget is None:
        raise QEError("--judge needs a limit on its cost. Add --judge-budget, such as 500 or 5%.")
    return make_judge_settings(settings, cache_text=not values.get("no_text"), deferred=has_budget)
