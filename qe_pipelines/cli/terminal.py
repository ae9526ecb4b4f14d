"""Terminal output of scoring: progress, summaries and rows."""

import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from qe_core.config.judge import JUDGE_STATUSES, TOKEN_COUNTERS
from qe_pipelines.monitoring import Summary
from qe_pipelines.outputs.formatting import format_count, format_finding, format_value, to_python_rows

VERDICT_STYLES = {"pass": "green", "review": "yellow", "fail": "red", "unscored": "dim"}
_EXCERPT_CHARS = 240
_MIN_SWAPPED_SHARE = 0.05
# A terminal would interpret escape sequences and bidirectional overrides in a post.
_CONTROL_CHARS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def make_console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def print_warning(message: object) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def show_progress_bar(total: int, completed: int) -> Iterator[Callable[[int], object]]:
    """Yield a callback that advances the bar by a row count. Only a terminal gets a bar."""
    if not sys.stderr.isatty():
        yield id
        return
    from rich import progress

    columns: list[progress.ProgressColumn | str] = [
        progress.BarColumn(),
        "{task.completed:,} of {task.total:,} rows",
        progress.TimeRemainingColumn(),
    ]
    with progress.Progress(
        *columns, console=Console(stderr=True), transient=True, refresh_per_second=2
    ) as bar:
        task = bar.add_task("", total=total, completed=completed)
        yield lambda row_count: bar.advance(task, row_count)


def print_summary(summary: Summary, headline: str, *, stderr: bool = False) -> None:
    console = make_console(stderr=stderr)
    console.print(headline, style="bold", soft_wrap=True)
    if not summary.row_count:
        return
    grid = Table.grid(padding=(0, 0, 0, 2), pad_edge=True)
    for justify in ("left", "right", "right"):
        grid.add_column(justify=justify)
    for counts in filter(None, (summary.verdict_counts, summary.flag_counts)):
        grid.add_row()
        for name, count in counts.items():
            label = Text(name, VERDICT_STYLES.get(name, ""))
            grid.add_row(label, f"{count:,}", f"{count / summary.row_count:.1%}")
    console.print(grid)
    if summary.judge_counts:
        console.print(_format_judge_counts(Counter(summary.judge_counts)), soft_wrap=True)
    if summary.swapped_row_count >= max(1, int(summary.row_count * _MIN_SWAPPED_SHARE)):
        print_warning(
            f"\nSource and target look swapped in {format_count(summary.swapped_row_count)}: "
            "each reads as the other's language. "
            "Check the pair, or use --column source=target --column target=source."
        )


def _format_judge_counts(counts: Counter[str]) -> str:
    failures = ", ".join(f"{counts[status]:,} {status}" for status in JUDGE_STATUSES[1:] if counts[status])
    input_tokens, output_tokens = (counts[name] for name in TOKEN_COUNTERS)
    return (
        f"\nThe judge answered for {format_count(counts['ok'])}: it flagged {counts['flagged']:,} "
        f"and cleared {counts['cleared']:,}, with {input_tokens:,} input and {output_tokens:,} output tokens."
    ) + f" Local verdicts stay for {failures}." * bool(failures)


def format_excerpt(row: Mapping[str, Any], side: str) -> Text:
    """Return one side of `row` as a single line, with its findings' spans underlined."""
    post = format_value(row.get(side))
    spans = [(item["start"], item["end"]) for item in row["qe_findings"] if item["side"] == side]
    spans = [(start, end) for start, end in spans if start is not None and end - start < len(post)]
    offset = max(0, min(spans)[0] - _EXCERPT_CHARS // 3) if spans and len(post) > _EXCERPT_CHARS else 0
    text = Text(_CONTROL_CHARS.sub(" ", post[offset : offset + _EXCERPT_CHARS]))
    for start, end in spans:
        text.stylize("underline red", start - offset, end - offset)
    return Text.assemble("…" if offset else "", text, "…" if offset + _EXCERPT_CHARS < len(post) else "")


def format_verdict(row: Mapping[str, Any]) -> Text:
    score = "" if row["qe_score"] is None else f" {row['qe_score']:.2f}"
    return Text(row["qe_verdict"] + score, VERDICT_STYLES[row["qe_verdict"]])


def format_findings(row: Mapping[str, Any]) -> Text:
    lines = (_CONTROL_CHARS.sub(" ", format_finding(finding)) for finding in row["qe_findings"])
    return Text("\n".join(lines))


def print_table(scored: pa.Table, first_row: int) -> None:
    table = Table(
        "Row", "Verdict", box=box.SIMPLE_HEAD, show_header=first_row == 1, show_edge=False, leading=1
    )
    table.add_column("Source, target and findings", overflow="fold")
    for number, row in enumerate(to_python_rows(scored), first_row):
        name = _CONTROL_CHARS.sub(" ", format_value(number if row.get("id") is None else row["id"]))
        lines = [format_excerpt(row, "source"), format_excerpt(row, "target")]
        if row["qe_findings"]:
            lines.append(Text.assemble(format_findings(row), style=VERDICT_STYLES[row["qe_verdict"]]))
        table.add_row(Text(name), format_verdict(row), Text("\n").join(lines))
    make_console().print(table)
