"""Passes the primary label to supervised builders, as one more column of their rows."""

import numpy as np
import pyarrow as pa

_COLUMN = "qe_primary_label"


def append_primary_label(table: pa.Table, values: np.ndarray) -> pa.Table:
    """Standardize and clip it, so that one penalty suits every label. NaN marks a row without one."""
    scaled = np.clip((values - np.nanmean(values)) / (np.nanstd(values) or 1), -3, 3)
    return table.append_column(_COLUMN, pa.array(scaled))


def get_primary_label(table: pa.Table) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the rows that have the label, and its values."""
    values = table[_COLUMN].to_numpy()
    rows = np.flatnonzero(~np.isnan(values))
    return rows, values[rows]
