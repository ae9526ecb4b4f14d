"""Cross-validation folds that keep related rows together."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse
from sklearn.model_selection import GroupKFold

FOLD_COUNT = 5
_GROUPING_COLUMNS = ("thread_id", "doc_id")


def assign_cv_groups(table: pa.Table) -> np.ndarray:
    """Return a group index per row, shared by rows with the same source, thread or document.

    If recurring sources connect most threads into one group, rows are grouped by source alone.
    """
    indices = np.arange(table.num_rows)
    first_indices = [
        _find_first_occurrences(table[name])
        for name in ("source", *_GROUPING_COLUMNS)
        if name in table.column_names
    ]
    edges = (np.tile(indices, len(first_indices)), np.concatenate(first_indices))
    graph = sparse.coo_array((np.ones(len(edges[0])), edges), shape=(len(indices), len(indices)))
    group_count, groups = sparse.csgraph.connected_components(graph, directed=False)
    is_balanced = group_count >= FOLD_COUNT and np.bincount(groups).max() <= 2 * len(indices) / FOLD_COUNT
    return groups if is_balanced else np.unique(first_indices[0], return_inverse=True)[1]


def make_group_folds(groups: np.ndarray, fold_count: int = FOLD_COUNT) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return the train and test indices of up to `fold_count` folds of nearly equal size."""
    distinct, group_indices = np.unique(groups, return_inverse=True)
    if len(distinct) < 2:
        return [(np.arange(0), np.arange(len(groups)))]
    # GroupKFold's own shuffling does not balance the folds, so the groups are renumbered at random instead.
    renumbered = np.argsort(np.random.default_rng(0).permutation(len(distinct))[::-1])[group_indices]
    return list(GroupKFold(min(fold_count, len(distinct))).split(groups, groups=renumbered))


def _find_first_occurrences(column: pa.ChunkedArray) -> np.ndarray:
    """Return, for each row, the first row with the same value. Nulls are all distinct."""
    texts = column.cast(pa.large_string())
    first = pc.index_in(texts, value_set=texts.combine_chunks(), skip_nulls=True).fill_null(-1).to_numpy()
    return np.where(first < 0, np.arange(len(first)), first)
