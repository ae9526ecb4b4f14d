"""Accumulates labels in a training file and a held-out file, split by thread."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from qe_core.base.errors import QEError
from qe_pipelines.outputs.formatting import format_value
from qe_pipelines.review.annotations import ReviewRound
from qe_pipelines.storage.locations import Location, wrap_write_errors

TRAIN_FILE, HELD_OUT_FILE = "train.parquet", "held_out.parquet"
HELD_OUT_SHARE = 0.3
HUMAN_LABELLED, MODEL_LABELLED = "human-labelled", "model-labelled"
_JOURNAL_FILE = ".labels.journal"  # every row, while the two files are being replaced
_TEXT_COLUMNS = ("id", "thread_id", "source_lang", "target_lang", "system", "source", "target", "post_edit")
_METADATA = {b"forum-qe": b"review"}
_SCHEMA = pa.schema(
    dict.fromkeys(_TEXT_COLUMNS, pa.string()) | {"good": pa.int64(), "label_origin": pa.string()}, _METADATA
)


@dataclass(frozen=True)
class TrainingSetSummary:
    row_counts: dict[str, int]  # by file name
    model_labelled_count: int
    excluded_count: int  # rows of a training thread whose source is also in a held-out thread


def update_training_set(
    directory: Location, rounds: Sequence[ReviewRound], judged_rows: Iterable[dict] = ()
) -> TrainingSetSummary:
    """Add labels to those that `directory` holds.

    For one source and target, a person's label replaces a model's, and otherwise the later label wins.

    Args:
        directory: Created if it is missing.
        rounds: People's labels. A post that they dispute is removed.
        judged_rows: A model's labels, from `make_labelled_row`.
    """
    rows = [*_read_stored_rows(directory), *judged_rows]
    for annotation in (annotation for review_round in rounds for annotation in review_round.annotations):
        row = make_labelled_row(annotation.post, annotation.is_good, HUMAN_LABELLED)
        rows.append(row | {"post_edit": annotation.post_edit})
    rows.sort(key=lambda row: row["label_origin"] == HUMAN_LABELLED)
    rows_by_text = {(row["source"], row["target"]): row for row in rows}
    for post in (post for review_round in rounds for post in review_round.disputed_posts):
        rows_by_text.pop((post["source"], post["target"]), None)
    splits = _split_rows(list(rows_by_text.values()))
    _write_splits(splits, directory)
    kept = [row for split in splits.values() for row in split]
    return TrainingSetSummary(
        {name: len(split) for name, split in splits.items()},
        sum(row["label_origin"] == MODEL_LABELLED for row in kept),
        len(rows_by_text) - len(kept),
    )


def make_labelled_row(post: dict, is_good: bool, origin: str) -> dict:
    """Convert a scored row. `origin` is `HUMAN_LABELLED` or `MODEL_LABELLED`."""
    source_lang, _, target_lang = post["qe_pair"].partition("-")
    row: dict = {name: format_value(post[name]) or None for name in ("id", "thread_id", "system")}
    row |= {"source_lang": source_lang, "target_lang": target_lang, "good": int(is_good)}
    return row | {"source": post["source"], "target": post["target"], "label_origin": origin}


def _split_rows(rows: list[dict]) -> dict[str, list[dict]]:
    """Split by a hash of the thread id, so that no later round trains on what an earlier one held out."""
    held_out = [row for row in rows if _is_held_out(row["thread_id"] or row["source"])]
    held_out_sources = {row["source"] for row in held_out}  # the same text can be posted in two threads
    return {
        TRAIN_FILE: [row for row in rows if row["source"] not in held_out_sources],
        HELD_OUT_FILE: held_out,
    }


def _is_held_out(thread_id: str) -> bool:
    return hashlib.sha256(thread_id.encode()).digest()[0] < 256 * HELD_OUT_SHARE


def _read_stored_rows(directory: Location) -> list[dict]:
    files = filter(Location.exists, map(directory.child, (_JOURNAL_FILE, TRAIN_FILE, HELD_OUT_FILE)))
    rows_by_file = {file.name: _read_file(file) for file in files}
    return rows_by_file.get(_JOURNAL_FILE) or [row for rows in rows_by_file.values() for row in rows]


def _read_file(file: Location) -> list[dict]:
    try:
        table = pq.read_table(pa.BufferReader(file.read_bytes()))
    except pa.ArrowException, OSError:
        table = None
    if table is None or table.schema.metadata != _METADATA:
        raise QEError(f"{file} exists, and qe review did not write it. Give --output another directory.")
    return [{"label_origin": HUMAN_LABELLED} | row for row in table.to_pylist()]


def _write_splits(splits: dict[str, list[dict]], directory: Location) -> None:
    """After a crash, the files that exist are of one version, and the journal has the rows of the others."""

    def write_rows(name: str, rows: list[dict]) -> None:
        content = pa.BufferOutputStream()
        pq.write_table(pa.Table.from_pylist(rows, _SCHEMA), content)
        directory.child(name).write_bytes(content.getvalue())

    with wrap_write_errors(directory):
        directory.make_directory()
        write_rows(_JOURNAL_FILE, [row for split in splits.values() for row in split])
        directory.child(HELD_OUT_FILE).delete()
        directory.sync_directory()
        for name, rows in splits.items():
            write_rows(name, rows)
        directory.child(_JOURNAL_FILE).delete()
