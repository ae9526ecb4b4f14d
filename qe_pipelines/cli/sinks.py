"""The sinks of `--format`, which print scored rows."""

import sys
from collections.abc import Callable

import pyarrow as pa

from qe_pipelines.cli.terminal import print_table
from qe_pipelines.outputs.formatting import to_json_lines
from qe_pipelines.outputs.sink import Sink


class TableSink:
    row_count = 0

    def write_batch(self, table: pa.Table) -> None:
        if len(table):
            print_table(table, first_row=self.row_count + 1)
        self.row_count += len(table)


class JsonLinesSink:
    def write_batch(self, table: pa.Table) -> None:
        sys.stdout.buffer.writelines(f"{line}\n".encode() for line in to_json_lines(table))
        sys.stdout.flush()


SINKS: dict[str, Callable[[], Sink]] = {"table": TableSink, "jsonl": JsonLinesSink}
