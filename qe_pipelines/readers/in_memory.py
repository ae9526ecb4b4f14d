"""Reads a whole input into memory, for training and evaluation."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from qe_core.base.errors import QEError
from qe_core.base.languages import LanguagePair, get_base_language, normalize_language
from qe_core.base.schema import READ_ERROR, SIDES
from qe_pipelines.readers.columns import MissingColumnError
from qe_pipelines.readers.file_source import FileSource, make_file_sources
from qe_pipelines.readers.files import find_files
from qe_pipelines.readers.formats.text_file import TextFile, get_format_suffix, split_lines
from qe_pipelines.readers.inputs import InputPlan, plan_inputs, plan_sources
from qe_pipelines.readers.source import ReadOptions
from qe_pipelines.readers.splits import wrap_read_errors
from qe_pipelines.storage.locations import Location

_PARALLEL_SCHEMA = pa.schema(dict.fromkeys(SIDES, pa.string()))
_QUOTED_CELL = '^"([^"]|"")*"$'


def read_rows(
    inputs: Sequence[str], columns: Mapping[str, str] | None = None, options: ReadOptions | None = None
) -> pa.Table:
    """Read every row. The table has a `READ_ERROR` column only if some row is invalid.

    `columns`, if given, replaces the mapping in `options`.
    """
    options = options or ReadOptions()
    return _read_plan(plan_inputs(inputs, replace(options, columns=columns or options.columns)))


def read_valid_rows(
    inputs: Sequence[str], columns: Mapping[str, str] | None = None, options: ReadOptions | None = None
) -> pa.Table:
    """Like `read_rows`, but raise `QEError` for the first invalid row."""
    return _require_valid_rows(read_rows(inputs, columns, options))


def get_read_errors(table: pa.Table) -> list[str]:
    return table[READ_ERROR].drop_null().to_pylist() if READ_ERROR in table.schema.names else []


def read_parallel(inputs: Sequence[str], pair: LanguagePair) -> pa.Table:
    """Read `source` and `target`, dropping rows that lack either or belong to another pair."""
    sources = make_file_sources(find_files(inputs), ReadOptions(pair=pair))
    tables = [_read_parallel_source(source, pair) for source in sources]
    combined = pa.concat_tables(table.cast(_PARALLEL_SCHEMA) for table in tables)
    return combined.filter(pc.and_(*(pc.not_equal(combined[name], "") for name in SIDES)))


def read_text(inputs: Sequence[str]) -> pa.Array:
    """Read plain text with one segment per line."""
    chunks = [chunk for file in find_files(inputs) for chunk in _read_line_column(file.location).chunks]
    return pa.chunked_array(chunks, pa.string()).combine_chunks()


def _read_plan(inputs: InputPlan) -> pa.Table:
    if inputs.errors:
        raise inputs.errors[0]
    table = pa.concat_tables([split.read() for split in inputs.splits] or [inputs.schema.empty_table()])
    inputs.validate_unchanged()
    if table[READ_ERROR].null_count == len(table):
        return table.drop_columns(READ_ERROR)
    return table


def _require_valid_rows(table: pa.Table) -> pa.Table:
    """Raise on any invalid row: a corpus that silently lost its non-ASCII lines trains a bad model."""
    if errors := get_read_errors(table):
        raise QEError(errors[0])
    return table


def _read_parallel_source(source: FileSource, pair: LanguagePair) -> pa.Table:
    if source.format_name == "tmx":
        from qe_pipelines.readers.formats.tmx import read_parallel_text

        with wrap_read_errors(source):
            return read_parallel_text(source.file.location, pair)
    language_columns: dict[str, str] = dict(zip(SIDES, pair, strict=True))
    for mapping in ({}, language_columns):
        with suppress(MissingColumnError):
            plan = plan_sources([source], ReadOptions(mapping))
            return _filter_pair(_require_valid_rows(_read_plan(plan)), pair)
    if get_format_suffix(source.file.location) in (".tsv", ".tab"):
        return _read_headerless_tsv(source.file.location)
    raise QEError(
        f"{source} has no columns called source and target, or {pair.source} and {pair.target}. "
        "Give the two columns of text those names."
    )


def _filter_pair(table: pa.Table, pair: LanguagePair) -> pa.Table:
    for name, language in zip(("source_lang", "target_lang"), pair, strict=True):
        if name in table.schema.names:
            codes, expected = table[name].unique().to_pylist(), get_base_language(language)
            matching_codes = [
                code
                for code in codes
                if not code or get_base_language(normalize_language(str(code))) == expected
            ]
            table = table.filter(pc.is_in(table[name], pa.array(matching_codes, table[name].type)))
    return table.select(SIDES)


def _read_headerless_tsv(file: Location) -> pa.Table:
    """Read lines of the form source TAB target."""
    lines = _read_line_column(file)
    cells = pc.split_pattern(lines, "\t", max_splits=1)
    is_filled = pc.not_equal(pc.utf8_trim_whitespace(lines), "")
    widths = pc.add(pc.count_substring(pc.utf8_rtrim(lines, "\t"), "\t"), 1)
    is_invalid = pc.or_(pc.greater(widths, 2), pc.equal(pc.list_value_length(cells), 1))
    invalid_index = pc.index(pc.and_(is_filled, is_invalid), True).as_py()
    if invalid_index >= 0:
        raise QEError(
            f"Line {invalid_index + 1} of {file} has {widths[invalid_index]} columns, not 2. "
            "Give source TAB target, or a header that names the source and target columns."
        )
    cells = cells.filter(is_filled)
    sides = [pc.utf8_rtrim(pc.list_element(cells, index), "\t") for index in (0, 1)]
    return pa.table(_unquote_columns(sides), names=SIDES)


def _unquote_columns(sides: list[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
    """Remove CSV quoting, but only if every cell with a quote follows its rules."""
    with_quotes = (side.filter(pc.match_substring(side, '"')) for side in sides)
    is_quoted = (pc.match_substring_regex(side, _QUOTED_CELL) for side in with_quotes)
    if not all(pc.all(mask, min_count=0).as_py() for mask in is_quoted):
        return sides
    return [pc.replace_substring(pc.replace_substring_regex(side, '^"|"$', ""), '""', '"') for side in sides]


def _read_line_column(file: Location) -> pa.ChunkedArray:
    with wrap_read_errors(file):
        blocks = TextFile.open(file, None, is_table=False).read_blocks()
        try:
            chunks = [pa.array(split_lines(block), pa.string()) for block in blocks]
        except UnicodeEncodeError:
            raise QEError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    return pa.chunked_array(chunks, pa.string())
