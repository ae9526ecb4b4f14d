"""Splits a table into batches of one pair each, and merges their results in the table's order."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qe_core.base.errors import QEError
from qe_core.base.languages import LanguagePair
from qe_core.base.schema import SIDES, Finding
from qe_core.data import back_translation, validation
from qe_core.features import count_required_entries
from qe_core.model.model import Model
from qe_core.model.routing import Route, find_route, group_rows_by_pair

# Bytes of text in a batch, chosen so that its arrays fit the CPU cache.
BATCH_BYTES = 600_000
# Rows are sorted by pair within a window of this many batches, so that mixed input still fills them.
_BATCHES_PER_WINDOW = 8
# Added to the size of each text, which bounds a batch of empty rows.
_SIDE_OVERHEAD_BYTES = 25

type Columns = dict[str, pa.Array | np.ndarray]


@dataclass(frozen=True)
class Batch:
    """Rows of one pair that are either all scored or all rejected."""

    row_indices: np.ndarray  # in the whole table
    table: pa.Table
    pair: LanguagePair
    route: Route | None
    rejections: list[Finding]  # one for each row, or none


@dataclass(frozen=True)
class Batcher:
    models: Sequence[Model]
    pair: LanguagePair | None  # the default for rows with no languages
    back_translate: str | None

    def validate_schema(self, schema: pa.Schema) -> None:
        supplied = {back_translation.COLUMN} if self.back_translate else set()
        validation.validate_columns(schema, sorted(self.feature_columns - supplied))

    def split_batches(self, table: pa.Table) -> Iterator[Batch]:
        self.validate_schema(table.schema)
        table = validation.cast_text_columns(table)
        rejected = validation.find_invalid_rows(table)
        required_names = {*validation.TEXT_COLUMNS, *self.feature_columns}
        table = _clear_rejected_text(
            table.select([index for index, name in enumerate(table.column_names) if name in required_names]),
            rejected,
        )
        sizes = np.add(*(pc.binary_length(table[side]).to_numpy() + _SIDE_OVERHEAD_BYTES for side in SIDES))
        for start, stop in pairwise(_compute_boundaries(sizes, _BATCHES_PER_WINDOW * BATCH_BYTES)):
            for pair, window_rows in group_rows_by_pair(table[start:stop], self.pair, self.models).items():
                rows = window_rows + start
                for first, last in pairwise(_compute_boundaries(sizes[rows], BATCH_BYTES)):
                    yield from self._validate_rows(table, rows[first:last], pair, rejected)

    @cached_property
    def _required_entries(self) -> dict[tuple[str, LanguagePair | None], dict[str, int]]:
        """For each model and pair, the input columns that its features read."""
        return {
            (model.signature, head_pair): count_required_entries(model.get_feature_groups([head_pair]))
            for model in self.models
            for head_pair in model.pairs
        }

    @cached_property
    def feature_columns(self) -> set[str]:
        return set().union(*self._required_entries.values())

    def _validate_rows(
        self, table: pa.Table, rows: np.ndarray, pair: LanguagePair, rejected: Mapping[int, Finding]
    ) -> Iterator[Batch]:
        route = find_route(self.models, pair)
        subset = table[rows[0] : rows[-1] + 1] if rows[-1] - rows[0] < len(rows) else table.take(rows)
        required_entries = self._required_entries[route.model.signature, route.head_pair] if route else {}
        if route and self.back_translate and back_translation.COLUMN in required_entries:
            self._validate_single_pair(route.pair)
            subset = back_translation.add_back_translations(subset, self.back_translate)
        reasons = validation.find_incomplete_rows(subset, required_entries)
        if rejected:
            reasons |= {index: rejected[row] for index, row in enumerate(rows.tolist()) if row in rejected}
        if reasons:
            rejected_indices = sorted(reasons)
            findings = [
                reasons[index]._replace(row=position) for position, index in enumerate(rejected_indices)
            ]
            yield Batch(rows[rejected_indices], subset.take(rejected_indices), pair, route, findings)
            kept = np.delete(np.arange(len(rows)), rejected_indices)
            rows, subset = rows[kept], subset.take(kept)
        if len(rows):
            yield Batch(rows, subset, pair, route, [])

    def _validate_single_pair(self, pair: LanguagePair) -> None:
        """A back-translation command serves one pair, and would garble the rows of another."""
        translated_pairs = {
            head_pair
            for (_, head_pair), required_entries in self._required_entries.items()
            if back_translation.COLUMN in required_entries
        }
        if len(translated_pairs) > 1 and not (self.pair and pair in self.pair.get_fallbacks()):
            raise QEError(
                f"--back-translate translates one pair, and {pair} is one of several that need it. "
                "Score one pair at a time, and name it with --pair."
            )


def merge_batch_results(
    results: Sequence[tuple[np.ndarray, Columns]], types: Mapping[str, pa.DataType]
) -> pa.Table:
    """Merge each batch's row indices and columns into a table in input order. A missing column is null."""

    def make_array(
        rows: np.ndarray, values: pa.Array | np.ndarray | None, data_type: pa.DataType
    ) -> pa.Array:
        if values is None:
            return pa.nulls(len(rows), data_type)
        return pa.array(values.astype(np.float64, copy=False)) if isinstance(values, np.ndarray) else values

    table = pa.table(
        {
            name: pa.chunked_array(
                [make_array(rows, columns.get(name), data_type) for rows, columns in results], data_type
            )
            for name, data_type in types.items()
        }
    )
    order = np.concatenate([np.zeros(0, np.int64), *(rows for rows, _ in results)])
    return table if (np.diff(order) > 0).all() else table.take(np.argsort(order))


def _clear_rejected_text(table: pa.Table, rejected: Mapping[int, Finding]) -> pa.Table:
    """Replace the text of rejected rows, which may be null or huge, by empty strings."""
    if rejected:
        is_valid = pa.array(~np.isin(np.arange(len(table)), list(rejected)))
        for side in SIDES:
            table = table.set_column(
                table.column_names.index(side), side, pc.if_else(is_valid, table[side], "")
            )
    return table


def _compute_boundaries(sizes: np.ndarray, max_size: int) -> list[int]:
    """Return the offsets that split rows of `sizes` into even ranges of at most about `max_size`."""
    ends, total = np.cumsum(sizes), int(sizes.sum())
    boundaries = np.searchsorted(ends, np.linspace(0, total, total // max_size + 2)[1:-1])
    return sorted({0, *boundaries.tolist(), len(sizes)})
