"""Parses label values from the rows that a user provides."""

import re

import numpy as np
import pyarrow as pa

from qe_core.base.errors import QEError, format_suggestion
from qe_core.base.text_columns import cast_to_text
from qe_core.data import validation
from qe_core.data.pseudo_references import fill_pseudo_references
from qe_core.text.ter import compute_hter

# The columns that training reads in addition to the labels and the scoring inputs.
ANNOTATION_COLUMNS = ("post_edit", "reference", "word_tags", "target_tok", "errors", "doc_id")
_BOOLEANS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_THOUSANDS_PATTERN = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_BLANKS = ("", "na", "n/a", "nan", "null", "none")


def select_valid_rows(table: pa.Table) -> pa.Table:
    """Return the rows that scoring accepts. Rows with one source become each other's pseudo-references."""
    validation.validate_columns(table.schema)
    table = validation.cast_text_columns(table)
    return fill_pseudo_references(
        table.take(np.delete(np.arange(table.num_rows), list(validation.find_invalid_rows(table))))
    )


def parse_label_values(table: pa.Table, name: str) -> np.ndarray:
    """Return each row's value of the label `name`, or NaN where the row has none."""
    if name == "hter" and name not in table.column_names and "post_edit" in table.column_names:
        return compute_hter(table["target"], table["post_edit"])
    if name not in table.column_names:
        raise QEError(
            f"The labelled rows have no column {name!r}. {format_suggestion(name, table.column_names)}"
        )
    column = table[name]
    if pa.types.is_nested(column.type):
        raise QEError(f"Column {name!r} holds {column.type}. A label is one number for each row.")
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        values = column.cast(pa.float64()).to_numpy()
    else:
        texts = [(text or "").strip() for text in cast_to_text(column).to_pylist()]
        _reject_thousands_separators(texts, name)
        values = np.array([_parse_number(text, name, row) for row, text in enumerate(texts)])
    if np.isinf(values).any():
        raise QEError(
            f"Label {name!r} is infinite in row {np.isinf(values).argmax() + 1}. Correct or blank it."
        )
    return values


def _reject_thousands_separators(texts: list[str], name: str) -> None:
    """1,200 is a decimal only in a column with decimal commas, such as 0,5; there 1.200 is ambiguous."""
    ambiguous_separator = (
        "." if any("," in text and not _THOUSANDS_PATTERN.fullmatch(text) for text in texts) else ","
    )
    for row, text in enumerate(texts):
        if ambiguous_separator in text and _THOUSANDS_PATTERN.fullmatch(text):
            raise QEError(
                f"Label {name!r} is {text!r} in row {row + 1}, which could be thousands or a decimal. "
                "Save the column without thousands separators, and with a point for decimals."
            )


def _parse_number(text: str, name: str, row: int) -> float:
    word = text.lower()
    if word in _BLANKS or word in _BOOLEANS:
        return _BOOLEANS.get(word, np.nan)
    try:
        return float(word.replace(",", "."))
    except ValueError:
        raise QEError(
            f"Label {name!r} is {text!r} in row {row + 1}. Write a number, or leave it blank."
        ) from None
