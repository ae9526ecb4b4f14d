"""Reads stored scores: the result of a batch run, or the output directory of a stream."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from qe_core.base.errors import QEError
from qe_core.base.schema import FLAGGED
from qe_pipelines.outputs.results import find_results
from qe_pipelines.outputs.stream_files import STREAM_FILE_PATTERN
from qe_pipelines.outputs.stream_snapshot import open_stream
from qe_pipelines.storage.commit_journal import INCOMPLETE_MARKER
from qe_pipelines.storage.locations import Location

VERDICT_COLUMNS = ("qe_pair", "system", "qe_score", "qe_verdict", "qe_flags")
POST_COLUMNS = ("id", "thread_id", "source", "target", "qe_findings")
JUDGE_SCORE_COLUMN = "qe_judge_score"  # null unless the judge answered
_READ_BATCH_SIZE = 32_768


@dataclass(frozen=True)
class ScoredDataset:
    location: Location
    partition_date: date | None
    dataset: ds.Dataset

    def iter_batches(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        """Yield `columns` in stored order. A missing column is filled with nulls."""
        present = [name for name in columns if name in self.dataset.schema.names]
        try:
            for batch in self.dataset.to_batches(
                columns=present, batch_size=_READ_BATCH_SIZE, batch_readahead=1, fragment_readahead=1
            ):
                if batch.num_rows:
                    nulls = pa.nulls(batch.num_rows, pa.string())
                    yield pa.table({name: batch[name] if name in present else nulls for name in columns})
        except (pa.ArrowException, OSError) as error:
            raise QEError(f"Cannot read the rows in {self.location}: {error} Score them again.") from error


def find_scored_datasets(uri: str) -> list[ScoredDataset]:
    """Return the result or stream output in `uri`, or else its partitions, oldest first."""
    location = Location.from_uri(uri)
    if results := find_results(location):
        if results[-1].manifest["content"] != "scores":
            raise QEError(f"{location} contains features. Give the --output of qe score or qe stream.")
        return [ScoredDataset(result.location, result.night, result.dataset()) for result in results]
    dataset = _open_files(location) if location.is_directory() else None
    if dataset is None or "qe_verdict" not in dataset.schema.names:
        raise QEError(f"{location} has no finished scores. Give the --output of qe score or qe stream.")
    return [ScoredDataset(location, None, dataset)]


def _open_files(directory: Location) -> ds.Dataset | None:
    """Open a stream's output, or scored Parquet files that have no manifest."""
    names = [name for name in directory.list_entries() if name.endswith(".parquet") and name[0] not in "._"]
    if any(map(STREAM_FILE_PATTERN.fullmatch, names)):
        return open_stream(directory)
    if not names or INCOMPLETE_MARKER in names:
        return None
    try:
        return ds.dataset([directory.child(name).path for name in names], filesystem=directory.filesystem)
    except (pa.ArrowException, OSError) as error:
        raise QEError(f"Cannot read the rows in {directory}: {error}") from error


def is_flagged(rows: pa.Table) -> np.ndarray:
    return pc.is_in(rows["qe_verdict"], pa.array(FLAGGED)).to_numpy()


def compute_priority(rows: pa.Table) -> np.ndarray:
    """Return 0 to 2 for flagged rows: `fail` ranks above `review`, then a lower score ranks higher."""
    failed = pc.equal(rows["qe_verdict"], "fail").to_numpy()
    return failed + 1 - 0.999 * rows["qe_score"].fill_null(0.5).to_numpy()
