"""The input columns that hold several texts for each row: `pseudo_references` and `back_translations`."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qe_core.base.text_columns import cast_to_text, flatten_text_entries
from qe_core.data.segments import Segments
from qe_core.data.validation import MAX_TEXT_CHARS
from qe_core.text.markup import mask_markup
from qe_core.text.tokens import Tokens, tokenize


def fill_list_column(
    table: pa.Table, name: str, make_entries: Callable[[list[int]], Sequence[list[str]]]
) -> pa.Table:
    """Fill the empty rows of the column `name`. `make_entries` maps their indices to their entries."""
    lists: list[list[str]] = [[] for _ in range(len(table))]
    if name in table.column_names:
        texts, row_indices = flatten_text_entries(table[name])
        for row, text in zip(row_indices.tolist(), texts.to_pylist(), strict=True):
            lists[row].append(text)
        table = table.drop_columns(name)
    empty_rows = [row for row, entries in enumerate(lists) if not entries]
    for row, entries in zip(empty_rows, make_entries(empty_rows), strict=True):
        lists[row] = entries
    return table.append_column(name, pa.array(lists, pa.list_(pa.string())))


def tokenize_list_entry(segments: Segments, side: str, name: str, index: int) -> tuple[Tokens, Tokens]:
    """Return the tokens of each whole row's `side`, and of its masked entry `index` in the column `name`.

    Every row must have that entry; `find_incomplete_rows` rejects the others.
    """
    table = segments.table
    texts, row_indices = flatten_text_entries(table[name])
    start_offsets = np.searchsorted(row_indices, np.arange(len(table)))
    entries = pc.utf8_slice_codeunits(texts.take(start_offsets + index), 0, MAX_TEXT_CHARS)
    _, masked = mask_markup(cast_to_text(table["source"]), entries)
    tokens = segments.get_side(side)
    if len(tokens) > len(table):
        tokens = tokens.regroup(tokens.offsets[segments.offsets], segments.offsets[:-1])
    return tokens, tokenize(masked.text)
