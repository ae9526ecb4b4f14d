"""Selects the worst posts of each pair, system and flag in one pass and bounded memory."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qe_core.base.schema import FAULTS
from qe_pipelines.monitoring.summary import group_rows
from qe_pipelines.outputs.scored_dataset import compute_priority, is_flagged

_MAX_BUFFERED_ROWS = 20_000


def select_worst_posts(batches: Iterable[pa.Table], limit: int) -> pa.Table | None:
    """Select up to `limit` rows round-robin over flags, so that a frequent flag cannot hide a rare one."""
    buffered: list[pa.Table] = []
    for rows in batches:
        buffered.append(rows.filter(is_flagged(rows)))
        if sum(map(len, buffered)) > _MAX_BUFFERED_ROWS + limit:
            buffered = [_select_top_rows(pa.concat_tables(buffered), limit)]
    return _select_top_rows(pa.concat_tables(buffered), limit) if any(map(len, buffered)) else None


def _select_top_rows(rows: pa.Table, limit: int) -> pa.Table:
    rank = np.empty(rows.num_rows, np.int64)
    rank[np.argsort(-compute_priority(rows), kind="stable")] = np.arange(rows.num_rows)
    flags = rows["qe_flags"].combine_chunks()
    faults = pc.index_in(flags.flatten(), pa.array(FAULTS))
    row_indices = pc.list_parent_indices(flags).filter(faults.is_valid()).to_numpy()
    codes = faults.drop_null().to_numpy()
    # First each flag's worst post in any group, then its worst in each further group, then the second worst.
    rounds = _rank_within_groups(
        group_rows(rows["qe_pair"], rows)[1][row_indices] * len(FAULTS) + codes, rank[row_indices]
    )
    positions = rounds * rows.num_rows + _rank_within_groups(rounds * len(FAULTS) + codes, rank[row_indices])
    sort_keys = np.full(rows.num_rows, rows.num_rows**2)
    np.minimum.at(sort_keys, row_indices, positions)
    return rows.take(np.lexsort((rank, sort_keys))[:limit])


def _rank_within_groups(group_keys: np.ndarray, rank: np.ndarray) -> np.ndarray:
    """Return each entry's zero-based rank among the entries with the same key."""
    order = np.lexsort((rank, group_keys))
    positions = np.empty_like(order)
    positions[order] = np.arange(len(order)) - np.searchsorted(group_keys[order], group_keys[order])
    return positions
