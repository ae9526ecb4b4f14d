"""Plans a run's input: any number of sources, as splits that share one schema."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, groupby

import pyarrow as pa
import pyarrow.compute as pc

from qe_core.base.errors import QEError
from qe_core.base.schema import READ_ERROR, SIDES
from qe_pipelines.readers import columns
from qe_pipelines.readers import splits as split_limits
from qe_pipelines.readers.column_types import cast_to_schema, get_column_type, unify_schemas
from qe_pipelines.readers.identifiers import reject_text_in_identifiers
from qe_pipelines.readers.source import SOURCE_TYPES, ReadOptions, Source, get_source_type, is_query_input
from qe_pipelines.readers.splits import CorruptInputError, InputSplit, wrap_read_errors
from qe_pipelines.readers.sql.query import Query

MAX_COLUMNS = 10_000
MAX_UNMERGED_SPLITS = 64  # each split costs a task and an output part, so beyond this small ones are merged
_MAX_MERGED_SOURCES = 1_000
_STAT_THREAD_COUNT = 16


@dataclass(frozen=True)
class InputPlan:
    schema: pa.Schema
    splits: list[InputSplit]  # each reads as a table with that schema
    row_counts: dict[str, int]  # by source name
    errors: list[CorruptInputError]
    validators: Sequence[Callable[[], None]] = ()

    def validate_unchanged(self) -> None:
        """Raise `CorruptInputError` if a source grew after planning. Call it before publishing a result."""
        with ThreadPoolExecutor(_STAT_THREAD_COUNT) as executor:
            list(executor.map(lambda validate: validate(), self.validators, buffersize=_STAT_THREAD_COUNT))


def plan_inputs(inputs: Sequence[str], options: ReadOptions, reserved: Collection[str] = ()) -> InputPlan:
    """Validate `inputs` and divide them into splits. A column named in `reserved` becomes NAME_original."""
    if options.query and not any(map(is_query_input, inputs)):
        raise QEError("--query needs a postgresql://, sqlite:/// or discourse+https:// input.")
    sources = [
        source
        for source_type, uris in groupby(dict.fromkeys(map(str, inputs)), get_source_type)
        for source in SOURCE_TYPES.get(source_type)(list(uris), options)
    ]
    return plan_sources(sources, options, reserved)


def selects_night(inputs: Sequence[str], options: ReadOptions) -> bool:
    """Whether `inputs` include a query whose rows depend on `options.partition_date`."""
    if not any(map(is_query_input, inputs)):
        return False
    return (options.query or "").isdecimal() or Query.load(options.query).selects_night


def plan_sources(
    sources: Iterable[Source], options: ReadOptions, reserved: Collection[str] = ()
) -> InputPlan:
    plans, schemas, errors = [], [], []
    for source in sources:
        try:
            with wrap_read_errors(source):
                plan = source.plan_splits(options)
        except CorruptInputError as error:
            errors.append(error)
            continue
        mapping, source_schema = _map_columns(source, plan.schema, options, reserved)
        plans.append((str(source), plan, mapping))
        schemas.append(source_schema)

    required = pa.schema({**dict.fromkeys(SIDES, pa.null()), READ_ERROR: pa.string()})
    text_names = SIDES + columns.TAG_COLUMNS
    schema = pa.schema(
        field.with_type(pa.string()) if field.name in text_names and field.type == pa.null() else field
        for field in unify_schemas([*schemas, required])
    )
    if len(schema) > MAX_COLUMNS:
        raise QEError(
            f"The input has {len(schema):,} columns, and the limit is {MAX_COLUMNS:,}. Export fewer."
        )
    encoded_schema = schema.serialize().to_pybytes()  # a Schema pickles field by field, which is slow
    splits, row_counts = [], dict[str, int]()
    for name, plan, mapping in plans:
        offsets = list(accumulate((split.row_count for split in plan.splits), initial=0))
        row_counts[name] = row_counts.get(name, 0) + offsets.pop()
        for split, offset in zip(plan.splits, offsets, strict=True):
            fingerprint = f"{name} {offset} {split.fingerprint} {mapping.digest}"
            read = partial(_read_split, split, name, offset, mapping, encoded_schema)
            splits.append(replace(split, fingerprint=fingerprint, read=read))
    if len(splits) > MAX_UNMERGED_SPLITS:
        splits = list(map(_merge_splits, _group_small_splits(splits)))
    validators = [plan.validate_unchanged for _, plan, _ in plans if plan.validate_unchanged]
    return InputPlan(schema, splits, row_counts, errors, validators)


@dataclass(frozen=True)
class _ColumnMapping:
    """From one source's columns to the canonical ones."""

    renames: Mapping[str, str]
    nested_paths: Mapping[str, list[str]]  # by the dotted name that --column gives
    digest: str

    def apply(self, table: pa.Table) -> pa.Table:
        for name, (column, *path) in self.nested_paths.items():
            table = table.append_column(name, pc.struct_field(table[column], path))
        return table.rename_columns([self.renames[name] for name in table.schema.names])


def _map_columns(
    source: Source, schema: pa.Schema, options: ReadOptions, reserved: Collection[str]
) -> tuple[_ColumnMapping, pa.Schema]:
    nested_paths = {}
    for name in options.columns.values():
        if name not in schema.names and (nested := columns.find_nested_field(name, schema)):
            nested_paths[name], schema = nested[0], schema.append(pa.field(name, nested[1]))
    input_names = schema.names
    names = columns.map_column_names(source, input_names, options.columns, reserved) if input_names else []
    for side in SIDES:
        if input_names and side not in names:
            raise columns.make_missing_column_error(source, side, options.columns, input_names)
    data_types = map(get_column_type, names, schema.types, strict=True)
    renames = dict(zip(input_names, names, strict=True))
    digest = hashlib.sha256(ascii(renames).encode()).hexdigest()
    return _ColumnMapping(renames, nested_paths, digest), pa.schema(zip(names, data_types, strict=True))


def _read_split(
    split: InputSplit, name: str, offset: int, mapping: _ColumnMapping, encoded_schema: bytes
) -> pa.Table:
    with wrap_read_errors(name):
        table = cast_to_schema(mapping.apply(split.read()), pa.ipc.read_schema(pa.py_buffer(encoded_schema)))
    return reject_text_in_identifiers(
        table, lambda row: f"Row {offset + row + 1} of {name.rpartition('/')[2]}"
    )


def _group_small_splits(splits: Iterable[InputSplit]) -> Iterator[list[InputSplit]]:
    group: list[InputSplit] = []
    row_count = byte_count = 0
    for split in splits:
        is_full = (
            row_count + split.row_count > split_limits.SPLIT_ROWS
            or byte_count + split.byte_count > split_limits.SPLIT_BYTES
        )
        if group and (is_full or len(group) == _MAX_MERGED_SOURCES):
            yield group
            group, row_count, byte_count = [], 0, 0
        group.append(split)
        row_count, byte_count = row_count + split.row_count, byte_count + split.byte_count
    yield group


def _merge_splits(splits: list[InputSplit]) -> InputSplit:
    if len(splits) == 1:
        return splits[0]
    row_count, byte_count = (
        sum(split.row_count for split in splits),
        sum(split.byte_count for split in splits),
    )
    fingerprint = hashlib.sha256(ascii([split.fingerprint for split in splits]).encode()).hexdigest()
    return InputSplit(row_count, byte_count, fingerprint, partial(_read_splits, splits))


def _read_splits(splits: Iterable[InputSplit]) -> pa.Table:
    return pa.concat_tables(split.read() for split in splits).combine_chunks()
