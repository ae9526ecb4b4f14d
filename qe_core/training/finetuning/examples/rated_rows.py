"""Reads human ratings on several scales into one table, and holds out whole documents."""

import json
import math
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from qe_core.base.errors import QEError
from qe_core.training.finetuning.examples.example import UNKNOWN
from qe_core.training.finetuning.settings import RatedFiles

type Row = dict[str, Any]

MINOR_SPAN_LABEL = 0.25
_KIND_PATTERNS = {
    "omission": "omission",
    "addition": "addition",
    "untranslated": "untranslated",
    "unrelated": "non-translation",
    "mistranslation": "",
}


class Labels(NamedTuple):
    major: float  # the share of raters who see a major error
    severity: float  # higher is worse; it does not grow with length
    is_clean: bool
    spans: list[list[float]] | None = None  # start, end and label in the target; None if not annotated
    kind: str | None = None


def _read_error_spans(row: Row) -> Labels:
    errors = [error for error in json.loads(row["errors"]) if "source" not in str(error["category"]).lower()]
    majors = [error for error in errors if error["severity"] in ("major", "critical")]
    minors = [error for error in errors if error["severity"] == "minor"]
    rater_count = row["rater_count"] or 1
    penalty = min(25.0, (5 * len(majors) + len(minors)) / rater_count)
    word_count = len(row["source"].encode()) / 6
    spans = [
        [error["start"], error["end"], label / rater_count]
        for selected, label in ((majors, 1.0), (minors, MINOR_SPAN_LABEL))
        for error in selected
        if error["start"] is not None and error["end"] is not None
    ]
    kinds = Counter(
        next(kind for kind, pattern in _KIND_PATTERNS.items() if pattern in str(error["category"]).lower())
        for error in majors
    )
    return Labels(
        major=min(1.0, len({error["rater"] for error in majors}) / rater_count),
        severity=math.log1p(penalty * 30 / (word_count + 10)),
        is_clean=not majors and penalty <= 1,
        spans=spans,
        kind=kinds.most_common(1)[0][0] if kinds else None,
    )


def _read_direct_assessment(row: Row) -> Labels:
    return Labels(1 / (1 + math.exp((row["da"] - 58) / 8)), -row["da_z"], row["da"] >= 88)


def _read_critical_error(row: Row) -> Labels:
    return Labels(float(row["critical_error"]), UNKNOWN, not row["critical_error"])


def _read_reader_rating(row: Row) -> Labels:
    major = 1.0 if row["meaning_error"] else 0.5 if row["rating"] == 1 else 0.0
    return Labels(major, -row["rating"], row["rating"] == 3)


# For each scale: the column that a row must have, and the reader.
LABEL_READERS: dict[str, tuple[str, Callable[[Row], Labels]]] = {
    "error_spans": ("errors", _read_error_spans),
    "direct_assessment": ("da", _read_direct_assessment),
    "critical_error": ("critical_error", _read_critical_error),
    "reader_rating": ("rating", _read_reader_rating),
}


def is_held_out(key: str, share: float) -> bool:
    return zlib.crc32(key.encode()) % 1000 < 1000 * share


def find_language_pair(path: Path) -> tuple[str, str]:
    """Return the pair in the name of the nearest directory that ends with one, such as `mlqepe_en-de`."""
    for name in reversed(path.parent.parts):
        if match := re.search(r"(?:^|_)([a-z]{2})-([a-z]{2})$", name):
            return match[1], match[2]
    raise QEError(
        f"The languages of {path} are unknown. Move it to a directory named for its pair, like en-de."
    )


def find_files(data_directory: Path, pattern: str) -> list[Path]:
    if paths := sorted(data_directory.glob(pattern)):
        return paths
    raise QEError(
        f"No file in {data_directory} matches {pattern}. Give --data the directory of docs/data.md."
    )


def read_rated_rows(files: Sequence[RatedFiles], data_directory: Path, held_out_share: float) -> pa.Table:
    """Return one row for each rated translation. `severity` is standardized in each set and pair."""
    rows = [
        row
        for entry in files
        for path in find_files(data_directory, entry.path)
        for row in _read_file(path, entry)
    ]
    groups = defaultdict(list)
    for row in rows:
        groups[row["group"]].append(row)
    for group in groups.values():
        severities = np.array([row["severity"] for row in group])
        for row, value in zip(group, (severities - severities.mean()) / (severities.std() or 1), strict=True):
            row["severity"] = value
    # A source recurs in other sets and pairs, under other document ids.
    held_out_sources = {row["source"] for row in rows if is_held_out(row["document"], held_out_share)}
    for row in rows:
        row["is_held_out"] = row["source"] in held_out_sources
    return pa.Table.from_pylist(sorted(rows, key=lambda row: (row["source"], row["group"])))


def _read_file(path: Path, entry: RatedFiles) -> list[Row]:
    label_column, read_labels = LABEL_READERS[entry.scale]
    rows = []
    for row in pq.read_table(path).to_pylist():
        if (
            row[label_column] is None
            or not (row["source"] or "").strip()
            or not (row["target"] or "").strip()
        ):
            continue
        pair = (row["source_lang"], row["target_lang"]) if "source_lang" in row else find_language_pair(path)
        rows.append(
            {
                "source": row["source"],
                "target": row["target"],
                "source_lang": pair[0],
                "target_lang": pair[1],
                "group": f"{path.parent.name}:{pair[0]}-{pair[1]}",
                "scale": entry.scale,
                "document": row.get("doc_id") or row["source"],
                "reference": row.get("reference") or row.get("post_edit"),
                "weight": entry.weight,
                **read_labels(row)._asdict(),
            }
        )
    return rows
