"""The CPU time that a judge adds to scoring, with a stand-in endpoint that answers at once.

The stand-in runs in this process, so its own time is included.
"""

import tempfile

import qe_core
from tests.benchmarks import timing
from tests.support.judge import start_judge_server

BUDGET_ROWS = 500


def main():
    options = timing.parse_arguments(__doc__)
    table = timing.make_sentence_pairs(options.data, options.rows // 5)
    budget = min(BUDGET_ROWS, len(table) // 10)
    with start_judge_server() as server, tempfile.TemporaryDirectory() as cache_directory:

        def measure(judge_budget):
            judge = qe_core.JudgeSettings(
                server.url, "stand-in", judge_budget, cache_directory=cache_directory
            )
            scorer = qe_core.load("starter", pair=timing.PAIR, judge=None if judge_budget is None else judge)
            scorer.score(timing.make_sentence_pairs(options.data, 1))
            return timing.measure_cpu_time(lambda: scorer.score(table))

        measure(None)  # compiles the kernels
        local_seconds = measure(None)
        timing.print_header(
            f"{len(table):,} rows, starter", "CPU time, against no judge", "ms for each judged row"
        )
        for name, row_count in (("budget 0", 0), (f"budget {budget}", budget), ("the same, cached", budget)):
            seconds = measure(row_count)
            per_row = f"{1000 * (seconds - local_seconds) / row_count:.1f}" if row_count else ""
            timing.print_row(name, f"{seconds / local_seconds:.2f}", per_row)


if __name__ == "__main__":
    main()
