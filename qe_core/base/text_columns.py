"""Arrow columns of any type as text."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

TEXT_TYPES = ("string", "large_string", "string_view", "binary", "large_binary", "binary_view", "null")


def cast_to_text(column: pa.ChunkedArray) -> pa.Array:
    """Cast any column to large strings. A value that is not UTF-8 becomes null."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if str(column.type) not in TEXT_TYPES:
        column = column.cast(pa.string())
    raw = column.cast(pa.large_binary()).combine_chunks()
    try:
        return raw.cast(pa.large_string())
    except pa.ArrowInvalid:
        return pa.array([_decode_utf8(value) for value in raw.to_pylist()], pa.large_string())


def flatten_text_entries(column: pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    """Return the valid texts of a text or list column, and the row index of each."""
    values, row_indices = column.combine_chunks(), np.arange(len(column))
    if "list" in str(column.type):
        row_indices = np.repeat(row_indices, pc.list_value_length(values).fill_null(0).to_numpy())
        values = pc.list_flatten(values)
    texts = cast_to_text(pa.chunked_array([values]))
    return texts.drop_null(), row_indices[texts.is_valid().to_numpy(zero_copy_only=False)]


def _decode_utf8(value: bytes | None) -> str | None:
    try:
        return None if value is None else value.decode()
    except UnicodeDecodeError:
        return None
