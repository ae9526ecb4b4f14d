"""What runs in a worker process."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Sequence
from typing import Any

from qe_pipelines.monitoring.summary import Summary
from qe_pipelines.readers.records import build_known_columns
from qe_pipelines.runtime.process import EXIT_FAILURE, configure_gc, limit_threads
from qe_pipelines.runtime.scorer_cache import ModelSettings

type Row = dict[str, Any]


def initialize_worker() -> None:
    """Ignore stop signals, which reach the whole process group during a drain, and exit with the parent."""
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    configure_gc()
    limit_threads()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(EXIT_FAILURE)


def score_rows(model: ModelSettings, rows: Sequence[Row]) -> tuple[list[Row], Summary]:
    """Return the result columns of each of `rows`, whose fields have canonical names, and their summary."""
    scorer = model.get_scorer()
    builder = build_known_columns(rows, lambda _: "The row")
    for name in scorer.feature_columns - builder.columns.keys():
        builder.add_values_as_text(name, [row.get(name) for row in rows], must_be_text=False)
    result = scorer.score_with_statistics(builder.build_table())
    return result.table.select(list(scorer.result_types)).to_pylist(), Summary.from_scoring_result(result)
