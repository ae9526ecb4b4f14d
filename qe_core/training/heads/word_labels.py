"""Word-level error labels from word tags, error spans or a post-edit."""

import html
import json
from typing import Any

import numpy as np
import pyarrow as pa

from qe_core.arrays import ragged
from qe_core.base.errors import QEError
from qe_core.base.text_columns import cast_to_text
from qe_core.data.segments import Segments
from qe_core.text import ter
from qe_core.text.markup import mask_markup
from qe_core.text.tokens import Tokens, tokenize

_TAGS = {"OK": 0.0, "0": 0.0, "BAD": 1.0, "1": 1.0}


def extract_word_labels(segments: Segments) -> np.ndarray:
    """Return, per target token, 1 for an error, 0 for none, and NaN if its row has no word labels.

    A row's `word_tags` take precedence, then its `errors`, then its `post_edit`.
    """
    table, target = segments.table, segments.target
    rows = target.regroup(target.offsets[segments.offsets], segments.offsets[:-1])
    labels = np.full(len(rows.starts), np.nan)
    for column, parse in (
        ("word_tags", _parse_tags),
        ("errors", _parse_error_spans),
        ("post_edit", _align_post_edits),
    ):
        if column in table.column_names and np.isnan(labels).any():
            labels = np.where(np.isnan(labels), parse(table, rows), labels)
    return labels


def _align_post_edits(table: pa.Table, rows: Tokens) -> np.ndarray:
    texts = (cast_to_text(table[name]).fill_null("") for name in ("source", "post_edit"))
    edited = tokenize(mask_markup(*texts)[1].text)
    operations = ter.compute_edits(rows.hashes, rows.offsets, edited.hashes, edited.offsets).operations
    return np.where(edited.lengths[rows.group_indices] > 0, operations != ter.KEPT, np.nan)


def _parse_tags(table: pa.Table, rows: Tokens) -> np.ndarray:
    """Tags follow the spaces of `target_tok`, or else of `target`. `rows` is aligned with those words."""
    column = "target_tok" if "target_tok" in table.column_names else "target"
    texts = cast_to_text(table[column]).fill_null("").to_pylist()
    words: list[str] = []
    tags, counts = [], []
    for text, cell in zip(texts, table["word_tags"].to_pylist(), strict=True):
        row_tags = cell if isinstance(cell, list) else str(cell or "").split()
        tokens = text.split() if row_tags else []
        if len(row_tags) == 2 * len(tokens) + 1:
            row_tags = row_tags[1::2]  # the others are for the gaps between words
        if len(row_tags) != len(tokens) or not all(str(tag).upper() in _TAGS for tag in row_tags):
            raise QEError(
                f"word_tags {' '.join(map(str, row_tags))!r} does not fit its {column} of "
                f"{len(tokens)} words. Give OK or BAD for each word between spaces, or leave the cell blank."
            )
        words += map(html.unescape, tokens)
        tags += [_TAGS[str(tag).upper()] for tag in row_tags]
        counts.append(len(tokens))
    tagged = tokenize(words)
    offsets = tagged.offsets[ragged.lengths_to_offsets(np.array(counts))]
    tagged_indices = ter.compute_edits(rows.hashes, rows.offsets, tagged.hashes, offsets).reference_indices
    return np.append(np.array(tags)[tagged.group_indices], np.nan)[tagged_indices]


def _parse_error_spans(table: pa.Table, rows: Tokens) -> np.ndarray:
    labels = np.full(len(rows.starts), np.nan)
    for row, cell in enumerate(table["errors"].to_pylist()):
        if (spans := _parse_span_list(cell)) is not None:
            tokens = slice(*rows.offsets[row : row + 2])
            starts, ends = (edges[tokens] - rows.row_starts[row] for edges in (rows.starts, rows.ends))
            labels[tokens] = 0
            for start, end in spans:
                labels[tokens][(starts < end) & (ends > start)] = 1
    return labels


def _parse_span_list(cell: Any) -> list[tuple[int, int]] | None:
    """Return None unless `cell` is a list of spans: a column `errors` may also hold counts or comments."""
    try:
        errors = json.loads(cell) if isinstance(cell, str) else cell
        return [
            (int(error["start"]), int(error["end"])) for error in errors if not error.get("is_source_error")
        ]
    except AttributeError, KeyError, RecursionError, TypeError, ValueError:
        return None
