"""Stratified histograms of the scored rows of one language pair and system.

A histogram is an int64 array of shape (STRATUM_COUNT, len(COLUMNS)), so merging is exact in any order.
A stratum is a combination of the bins in INPUT_BIN_EDGES. Bins and column names are a stored format.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qe_core.base.schema import CODES, VERDICTS, ScoringResult

# Upper bounds of all bins but the last.
INPUT_BIN_EDGES = {"tokens": (6, 12, 20, 32, 64, 128, 256), "noise": (0.0, 0.1), "unknown": (0.05, 0.15)}
INPUT_BIN_SHAPE = tuple(len(bounds) + 1 for bounds in INPUT_BIN_EDGES.values())
STRATUM_COUNT = int(np.prod(INPUT_BIN_SHAPE)) + 1  # the last is for rows without a score

# Finer at both ends, where a classifier's scores concentrate. 0.5 is every model's review threshold.
SCORE_BOUNDS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 1.0)
SCORE_BUCKETS = tuple(f"le_{bound}" for bound in SCORE_BOUNDS)
FIXED_POINT_SCALE = 1e6  # SUM_COLUMNS are stored as integer multiples of 1 / FIXED_POINT_SCALE
SUM_COLUMNS = ("score", "score_squared", *INPUT_BIN_EDGES)
COLUMNS = (*VERDICTS, *CODES, *SCORE_BUCKETS, "swapped", *SUM_COLUMNS)
_COLUMN_INDICES = {name: index for index, name in enumerate(COLUMNS)}


def make_empty() -> np.ndarray:
    return np.zeros((STRATUM_COUNT, len(COLUMNS)), np.int64)


def sum_columns(histogram: np.ndarray, *names: str) -> np.ndarray:
    """Return the total of the columns `names` per stratum, with the fixed-point scale removed."""
    total = histogram[:, [_COLUMN_INDICES[name] for name in names]].sum(axis=1)
    return total / FIXED_POINT_SCALE if names[0] in SUM_COLUMNS else total


def count_columns(histogram: np.ndarray, *names: str) -> int:
    return int(sum_columns(histogram, *names).sum())


def count_rows(histogram: np.ndarray) -> int:
    return count_columns(histogram, *VERDICTS)


def get_column_totals(histogram: np.ndarray, names: tuple[str, ...]) -> dict[str, int]:
    totals = histogram.sum(axis=0).tolist()
    return {name: totals[_COLUMN_INDICES[name]] for name in names}


def compute_mean(histogram: np.ndarray, name: str) -> float:
    """Return the mean of one of SUM_COLUMNS over the scored rows, or NaN."""
    scored_count = count_columns(histogram, *SCORE_BUCKETS)
    return float(sum_columns(histogram, name).sum()) / scored_count if scored_count else float("nan")


def to_dict(histogram: np.ndarray) -> dict[str, list[int]]:
    """Serialize by column name, so that flags can be added. Empty strata and columns are omitted."""
    strata = np.flatnonzero(histogram.any(axis=1))
    columns = zip(COLUMNS, histogram[strata].T.tolist(), strict=True)
    return {"strata": strata.tolist()} | {name: values for name, values in columns if any(values)}


def from_dict(stored: dict[str, list[int]]) -> np.ndarray:
    histogram = make_empty()
    for name in stored.keys() & _COLUMN_INDICES.keys():
        histogram[stored["strata"], _COLUMN_INDICES[name]] = stored[name]
    return histogram


def build_histograms(result: ScoringResult, group_indices: np.ndarray, group_count: int) -> np.ndarray:
    """Return an array with one histogram per group. `group_indices` gives the group of each row."""
    table = result.table
    scores = table["qe_score"].to_numpy()
    is_scored = ~np.isnan(scores)
    stratum = np.zeros(len(scores), np.int64)
    for name, bounds in INPUT_BIN_EDGES.items():
        stratum = stratum * (len(bounds) + 1) + _find_bins(result.input_statistics[name], bounds)
    cells = group_indices * STRATUM_COUNT + np.where(is_scored, stratum, STRATUM_COUNT - 1)

    starts = cells * len(COLUMNS)
    flags = _get_local_column(table, "flags").combine_chunks()
    indices = np.concatenate([
        starts + _get_column_indices(_get_local_column(table, "verdict")),
        starts[pc.list_parent_indices(flags).to_numpy()] + _get_column_indices(flags.flatten()),
        (starts + _COLUMN_INDICES[SCORE_BUCKETS[0]] + _find_bins(scores, SCORE_BOUNDS[:-1]))[is_scored],
        starts[result.is_swapped] + _COLUMN_INDICES["swapped"],
    ])  # fmt: skip
    histograms = np.bincount(indices, minlength=group_count * STRATUM_COUNT * len(COLUMNS)).reshape(
        -1, len(COLUMNS)
    )

    values = {"score": scores, "score_squared": scores * scores, **result.input_statistics}
    for name in SUM_COLUMNS:
        scaled = np.where(is_scored, np.rint(np.asarray(values[name], np.float64) * FIXED_POINT_SCALE), 0)
        histograms[:, _COLUMN_INDICES[name]] = np.bincount(cells, scaled, minlength=len(histograms))
    return histograms.reshape(group_count, STRATUM_COUNT, len(COLUMNS))


def _find_bins(values: np.ndarray, bounds: tuple[float, ...]) -> np.ndarray:
    # With so few bounds, comparing with each is several times faster than a binary search.
    return (values > np.array(bounds)[:, None]).sum(axis=0, dtype=np.int8)


def _get_column_indices(names: pa.Array | pa.ChunkedArray) -> np.ndarray:
    return pc.index_in(names, pa.array(VERDICTS + CODES)).to_numpy()


def _get_local_column(table: pa.Table, name: str) -> pa.ChunkedArray:
    """Return `qe_<name>` as it was before the judge, in the rows that were scored with one."""
    final, local_name = table[f"qe_{name}"], f"qe_local_{name}"
    return (
        pc.coalesce(table[local_name].cast(final.type), final) if local_name in table.column_names else final
    )
