"""Selects the rows of a scored dataset that one review can describe."""

from typing import NamedTuple

import numpy as np

from qe_pipelines.outputs.scored_dataset import ScoredDataset
from qe_pipelines.outputs.stream_files import DIGEST_COLUMN, MESSAGE_ID_COLUMN

SIGNATURE_COLUMNS = ("qe_model", "qe_policy")


class RowSelection(NamedTuple):
    mask: np.ndarray  # for each stored row
    other_signature_count: int
    duplicate_count: int


def select_current_rows(scored: ScoredDataset) -> RowSelection:
    """Select the rows with the model and policy of the last row, and one row of each stream message."""
    signatures = _hash_rows(scored, SIGNATURE_COLUMNS)
    current_indices = selected = np.flatnonzero(signatures == signatures[-1:])
    if DIGEST_COLUMN in scored.dataset.schema.names:
        messages = _hash_rows(scored, (MESSAGE_ID_COLUMN, DIGEST_COLUMN))
        selected = current_indices[np.unique(messages[current_indices], return_index=True)[1]]
    mask = np.zeros(len(signatures), bool)
    mask[selected] = True
    return RowSelection(mask, len(mask) - len(current_indices), len(current_indices) - len(selected))


def _hash_rows(scored: ScoredDataset, columns: tuple[str, ...]) -> np.ndarray:
    batches = (batch.to_pydict().values() for batch in scored.iter_batches(columns))
    return np.fromiter((hash(row) for batch in batches for row in zip(*batch, strict=True)), np.int64)
