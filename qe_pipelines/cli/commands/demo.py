"""`qe demo`: the scoring pipeline on sample posts, written for this project, some translated badly."""

import argparse
from pathlib import Path

import pyarrow as pa
from rich.table import Table
from rich.text import Text

from qe_core.base.schema import FLAGGED
from qe_pipelines.batch.job import Job
from qe_pipelines.batch.preview import run_preview
from qe_pipelines.cli.terminal import (
    format_excerpt,
    format_findings,
    format_verdict,
    make_console,
    print_summary,
)
from qe_pipelines.runtime.process import EXIT_SUCCESS
from qe_pipelines.runtime.scorer_cache import DEFAULT_MODEL, ModelSettings
from qe_pipelines.runtime.scoring_options import ScoringOptions

DEMO_POSTS_PATH = Path(__file__).with_name("demo_posts.jsonl")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = f"The posts are in {DEMO_POSTS_PATH}."


class _ListSink(list[dict]):
    def write_batch(self, table: pa.Table) -> None:
        self.extend(table.to_pylist())


def run(arguments: argparse.Namespace) -> int:
    options, rows = ScoringOptions(ModelSettings.from_options(DEFAULT_MODEL).pin_signatures()), _ListSink()
    summary = run_preview(Job(options, [str(DEMO_POSTS_PATH)]), rows)
    flagged = [row for row in rows if row["qe_verdict"] in FLAGGED]

    console = make_console()
    console.print(f"{len(flagged)} of {len(rows)} sample posts need a look, the worst first.\n", style="bold")
    for row in sorted(flagged, key=lambda row: (row["qe_verdict"] != "fail", row["qe_score"])):
        console.print(Text.assemble(format_verdict(row), f"  {row['id']}"))
        grid = Table.grid(padding=(0, 0, 0, 2), pad_edge=True)
        grid.add_column(style="dim", no_wrap=True)
        grid.add_row(row["source_lang"], format_excerpt(row, "source"))
        grid.add_row(row["target_lang"], format_excerpt(row, "target"))
        grid.add_row("why", format_findings(row))
        console.print(grid, "")
    print_summary(summary, "All the posts")
    console.print("\nNow try your own: qe score posts.csv --pair en-fr --output scores")
    return EXIT_SUCCESS
