"""Reads the corpora that a recipe and the command line name."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from qe_core.base.errors import QEError, format_suggestion
from qe_core.base.languages import UNKNOWN_LANGUAGE, LanguagePair, normalize_language
from qe_core.base.registry import validate_names
from qe_core.base.schema import SIDES
from qe_core.data.corpora import Corpus
from qe_core.evaluation.label_parsing import ANNOTATION_COLUMNS
from qe_pipelines.readers import read_parallel, read_text, read_valid_rows
from qe_pipelines.readers.columns import canonicalize_names, find_column

# A path or a glob, or a table with `path` and the names of the columns to read as `source` and `target`.
type CorpusEntry = str | Mapping[str, str]


def read_corpora(entries_by_corpus: Mapping[str, Mapping[str, Sequence[CorpusEntry]]]) -> dict[str, Corpus]:
    """Read files given by corpus, then by language or pair. A pair also uses its reverse's files."""
    corpora = {}
    for name, corpus in entries_by_corpus.items():
        parallel = {
            LanguagePair.parse(key): _read_pairs(files, LanguagePair.parse(key))
            for key, files in corpus.items()
            if "-" in key
        }
        monolingual = {
            _parse_language(key): _read_lines(files) for key, files in corpus.items() if "-" not in key
        }
        corpora[name] = Corpus(parallel, monolingual)
    return corpora


def resolve_corpus_paths(
    directory: Path, corpora: Mapping[str, Mapping[str, Any]]
) -> dict[str, dict[str, list[CorpusEntry]]]:
    """Return a recipe's `corpora` with their paths resolved against `directory`."""

    def resolve_entry(entry: CorpusEntry) -> CorpusEntry:
        return (
            str(directory / entry)
            if isinstance(entry, str)
            else {**entry, "path": str(directory / entry["path"])}
        )

    return {
        name: {
            key: [resolve_entry(entry) for entry in ([files] if isinstance(files, str) else files)]
            for key, files in entries.items()
        }
        for name, entries in corpora.items()
    }


def _parse_language(code: str) -> str:
    if normalize_language(code) == UNKNOWN_LANGUAGE:
        raise QEError(f"{code!r} is neither a language nor a pair. Write it like fr, pt_BR or en-fr.")
    return normalize_language(code)


def _read_pairs(entries: Sequence[CorpusEntry], pair: LanguagePair) -> pa.Table:
    paths = [entry for entry in entries if isinstance(entry, str)]
    tables = [read_parallel(paths, pair)] if paths else []
    for entry in (entry for entry in entries if not isinstance(entry, str)):
        names: dict[str, str] = {side: entry[side] for side in SIDES if side in entry}
        tables.append(read_valid_rows([entry["path"]], names))
    schema = pa.schema(dict.fromkeys(SIDES, pa.string()))
    return pa.concat_tables(
        [schema.empty_table(), *(table.select(schema.names).cast(schema) for table in tables)]
    )


def _read_lines(entries: Sequence[CorpusEntry]) -> pa.Array:
    paths = [entry for entry in entries if isinstance(entry, str)]
    columns = [read_text(paths)] if paths else []
    for entry in (entry for entry in entries if not isinstance(entry, str)):
        rows, name = read_valid_rows([entry["path"]]), entry.get("column", "target")
        if name not in rows.schema.names:
            raise QEError(
                f"{entry['path']} has no column {name!r}. {format_suggestion(name, rows.schema.names)}"
            )
        columns.append(rows[name].combine_chunks())
    return pa.concat_arrays([column.cast(pa.large_string()) for column in columns])


def rename_label_columns(table: pa.Table, labels: Sequence[str]) -> tuple[pa.Table, list[str]]:
    """Return `table` with a column for each of `labels`, which are COLUMN or NAME=COLUMN, and their names."""
    names = []
    for label in labels:
        name, _, column = (label, "", "") if label in table.column_names else label.partition("=")
        if column and column != name:
            column = find_column(column, table.column_names) or column
            validate_names([column], table.column_names, "The labelled rows have no column")
            table = table.rename_columns({name: f"{name}_original"} if name in table.column_names else {})
            table = table.rename_columns({column: name})
        names.append(name)
    columns = canonicalize_names(table.column_names, [*names, *ANNOTATION_COLUMNS])
    return table.rename_columns(columns), list(dict.fromkeys(names))
