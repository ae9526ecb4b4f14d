"""The share of a `qe score` run's CPU time that is spent on monitoring."""

import io
import sys
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from qe_pipelines import monitoring
from qe_pipelines.cli.main import main as run_cli
from qe_pipelines.monitoring.baseline import MAX_BASELINE_RUNS
from tests.benchmarks import timing

SYSTEM_COUNT = 4


class CpuTimer:
    """Accumulates the CPU time of instrumented functions. A nested call is counted once."""

    def __init__(self):
        self.seconds, self.depth = 0.0, 0

    def instrument(self, owner, *names):
        for name in names:
            setattr(owner, name, self._wrap_function(getattr(owner, name)))

    def _wrap_function(self, function):
        def call_with_timer(*arguments, **options):
            start = time.process_time()
            self.depth += 1
            try:
                return function(*arguments, **options)
            finally:
                self.depth -= 1
                self.seconds += 0 if self.depth else time.process_time() - start

        return call_with_timer


def main():
    arguments = timing.parse_arguments(__doc__)
    table = timing.make_sentence_pairs(arguments.data, arguments.rows)
    table = table.append_column(
        "system", pa.array([f"engine-{row % SYSTEM_COUNT}" for row in range(len(table))])
    )
    timer = CpuTimer()
    timer.instrument(monitoring.Summary, "from_scoring_result", "merge", "to_dict", "from_dict")
    timer.instrument(monitoring, "publish_run")

    with tempfile.TemporaryDirectory() as temporary_directory, redirect_stdout(io.StringIO()):
        directory = Path(temporary_directory)

        def measure_run(rows, day):
            pq.write_table(rows, directory / "posts.parquet")
            command = (
                f"score {directory}/posts.parquet --output {directory}/out --metrics-file {directory}/qe.prom"
            )
            command += f" --pair {timing.PAIR} --model starter --workers 1 --night 2027-01-{day:02}"
            timer.seconds = 0.0
            return timing.measure_cpu_time(lambda: run_cli(command.split()) and sys.exit("qe score failed"))

        # These fill the baseline and load the model, so that start-up does not lower the share.
        for day in range(MAX_BASELINE_RUNS):
            measure_run(table[day * 10 : day * 10 + 2000], day + 1)
        total = measure_run(table, MAX_BASELINE_RUNS + 1)

    share, in_y = timer.seconds / (total - timer.seconds), timer.seconds / timing.measure_baseline(table)
    timing.print_header("Monitoring", "Measured", "Target")
    timing.print_row(f"Added to a run of {len(table):,} rows", f"{share:.1%}, or {in_y:.2f} Y", "3%")


if __name__ == "__main__":
    main()
