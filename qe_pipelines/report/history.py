"""The runs in a report, each with its summary, baseline and drift results."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from qe_core.base.schema import ScoringResult
from qe_pipelines.monitoring import histogram
from qe_pipelines.monitoring.baseline import Baseline
from qe_pipelines.monitoring.drift import Drift
from qe_pipelines.monitoring.run_record import RunRecord, read_run_record
from qe_pipelines.monitoring.summary import Summary
from qe_pipelines.outputs.scored_dataset import VERDICT_COLUMNS, ScoredDataset, find_scored_datasets

MAX_HISTORY_RUNS = 60


@dataclass(frozen=True)
class RunHistoryEntry:
    name: str
    sources: list[ScoredDataset]
    signature: tuple[str, str]  # model and policy
    summary: Summary
    baseline: Baseline
    drifts: list[Drift]
    pinned: bool = False


def read_history(uris: Sequence[str]) -> list[RunHistoryEntry]:
    """Return the runs, oldest first. Datasets of one date are merged; undated ones come last, as given."""
    datasets = {dataset.location: dataset for uri in uris for dataset in find_scored_datasets(uri)}
    datasets_by_run: dict[object, list[ScoredDataset]] = {}
    for dataset in sorted(datasets.values(), key=lambda dataset: dataset.partition_date or date.max):
        datasets_by_run.setdefault(dataset.partition_date or dataset.location, []).append(dataset)
    entries: list[RunHistoryEntry] = []
    for sources in list(datasets_by_run.values())[-MAX_HISTORY_RUNS:]:
        entries.append(_make_entry(sources, entries[-1] if entries else None))
    return entries


def _make_entry(sources: list[ScoredDataset], previous: RunHistoryEntry | None) -> RunHistoryEntry:
    records = [read_run_record(dataset.location) or _rebuild_record(dataset) for dataset in sources]
    name = str(sources[0].partition_date or sources[0].location.name)
    signature = records[0].model_signature, records[0].policy_signature
    summary = Summary.merge(record.summary for record in records)
    baselines = [(record.reference or record.baseline).history for record in records]
    ages = range(max(map(len, baselines)))
    baseline = Baseline(
        tuple(Summary.merge(runs[age] for runs in baselines if age < len(runs)) for age in ages),
        Summary.merge(record.baseline.pending for record in records),
    )
    drifts = [drift for record in records for drift in record.drifts]
    has_baseline = baseline.history or baseline.pending.groups
    # Runs with separate output directories share no baseline, so detect drift between them here.
    if previous and previous.signature == signature and not (has_baseline or sources[0].partition_date):
        baseline = previous.baseline.add_run(previous.summary, previous.drifts)
        drifts = baseline.detect_drift(summary)
    is_pinned = any(record.reference for record in records)
    return RunHistoryEntry(name, sources, signature, summary, baseline, drifts, is_pinned)


def _rebuild_record(dataset: ScoredDataset) -> RunRecord:
    """Summarize the rows of a stream directory, which stores no summary. Input statistics are unknown."""

    def iter_results() -> Iterator[ScoringResult]:
        local_columns = [name for name in dataset.dataset.schema.names if name.startswith("qe_local_")]
        for rows in dataset.iter_batches([*VERDICT_COLUMNS, *local_columns]):
            zeros = np.zeros(rows.num_rows, bool)
            yield ScoringResult(
                rows, rows["qe_pair"], dict.fromkeys(histogram.INPUT_BIN_EDGES, zeros), zeros, {}
            )

    summary = Summary.merge(map(Summary.from_scoring_result, iter_results()))
    return RunRecord(None, 0, "", "", summary, [], Baseline())
