"""Maps an input's column names to the canonical ones."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache

import pyarrow as pa

from qe_core.base.errors import QEError, format_suggestion
from qe_core.base.schema import SIDES

TAG_COLUMNS = ("source_lang", "target_lang", "system")
LIST_COLUMNS = ("pseudo_references", "back_translations")
KNOWN_COLUMNS = (*SIDES, "id", "thread_id", "url", *TAG_COLUMNS, *LIST_COLUMNS)
IDENTIFIER_COLUMNS = ("id", "thread_id", "url", *TAG_COLUMNS)  # kept by --no-text
_MAX_SUGGESTIONS = 30
_PRINTABLE_NAME = re.compile(r"(?=.{1,40}\Z)[^\W\d][\w.-]*( \w+)?")


class MissingColumnError(QEError):
    """A required column, or the header that would name it, is missing."""


@lru_cache(4096)
def normalize_name(name: str) -> str:
    """Ignore case, spacing and separators.

    >>> normalize_name(" Source Lang")
    'source_lang'
    """
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def find_column(requested: str, names: Sequence[str]) -> str | None:
    """Return the name that equals `requested`, exactly or else after normalization."""
    if requested in names:
        return requested
    normalized = normalize_name(requested)
    return next((name for name in names if normalize_name(name) == normalized), None)


def find_nested_field(dotted_name: str, schema: pa.Schema) -> tuple[list[str], pa.DataType] | None:
    """Return the path and type of a field inside struct columns, such as `post.raw`."""
    path, data_type = [], pa.struct(schema)
    for part in dotted_name.split("."):
        name = find_column(part, data_type.names) if pa.types.is_struct(data_type) else None
        if name is None:
            return None
        path.append(name)
        data_type = data_type.field(name).type
    return (path, data_type) if len(path) > 1 else None


def is_printable_name(name: str) -> bool:
    """Whether a message may show `name`. A key or a heading can be post text, or hold terminal escapes."""
    return bool(_PRINTABLE_NAME.fullmatch(name))


def canonicalize_names(names: Sequence[str], requested: Sequence[str]) -> list[str]:
    """Replace each name that normalizes like one of `requested` with that spelling."""
    spellings = {find_column(name, names): name for name in reversed(requested)}
    return [spellings.get(name, name) for name in names]


def make_missing_column_error(
    source: object, canonical_name: str, mapping: Mapping[str, str], names: Sequence[str]
) -> MissingColumnError:
    requested = mapping.get(canonical_name, canonical_name)
    # Never suggest a known column: source_lang is a close match for source.
    choices = [name for name in names[:_MAX_SUGGESTIONS] if is_printable_name(name) and name[:3] != "qe_"]
    choices = [name for name in choices if normalize_name(name) not in KNOWN_COLUMNS]
    return MissingColumnError(
        f"{source} has no column {requested!r}. {format_suggestion(requested, choices) if choices else ''} "
        f"Name the column to use with --column {canonical_name}=NAME."
    )


def map_column_names(
    source: object, names: Sequence[str], mapping: Mapping[str, str], reserved: Collection[str]
) -> list[str]:
    """Return the output name of each input column. A displaced column becomes NAME_original."""
    if duplicates := [name for name, count in Counter(names).items() if count > 1]:
        raise QEError(f"{source} has two columns called {duplicates[0]!r}. Rename one of them.")
    renames: dict[str, str] = {}
    for canonical_name, requested in mapping.items():
        if (input_name := find_column(requested, names)) is None:
            raise make_missing_column_error(source, canonical_name, mapping, names)
        if (first := renames.setdefault(input_name, canonical_name)) != canonical_name:
            raise QEError(f"The column {input_name!r} is mapped to both {first} and {canonical_name}.")
    for canonical_name in KNOWN_COLUMNS:
        if canonical_name not in mapping and (input_name := find_column(canonical_name, names)) is not None:
            renames.setdefault(input_name, canonical_name)
    used_names = {*renames.values(), *reserved}
    return [renames.get(name, f"{name}_original" if name in used_names else name) for name in names]
