"""Files as sources: pairing of line-aligned files, Hive partition columns and the check for growth."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa

from qe_core.base.errors import QEError
from qe_core.base.languages import normalize_language
from qe_pipelines.readers.files import InputFile, find_files
from qe_pipelines.readers.formats import FORMATS, aligned
from qe_pipelines.readers.formats.detection import detect_format, make_format_error
from qe_pipelines.readers.formats.text_file import get_format_suffix
from qe_pipelines.readers.source import ReadOptions
from qe_pipelines.readers.splits import InputSplit, SourcePlan, make_modified_error, wrap_read_errors
from qe_pipelines.storage.locations import Location


@dataclass(frozen=True)
class FileSource:
    """One file of rows in the format `format_name`, or two line-aligned files."""

    file: InputFile
    format_name: str = ""
    target_file: Location | None = None

    def __str__(self) -> str:
        return f"{self.file.location} + {self.target_file}" if self.target_file else str(self.file.location)

    def plan_splits(self, options: ReadOptions) -> SourcePlan:
        location = self.file.location
        sizes = {file: file.get_info().size for file in (location, self.target_file) if file}
        if self.target_file:
            schema, splits, _ = aligned.plan_splits(location, self.target_file, options)
        else:
            schema, splits, _ = FORMATS.get(self.format_name).plan_splits(location, options)
        partition = {key: value for key, value in self.file.partition.items() if key not in schema.names}
        if partition and schema:
            splits = [replace(split, read=partial(_read_partition, split, partition)) for split in splits]
            schema = pa.schema([*schema, *((key, pa.string()) for key in partition)])
        return SourcePlan(schema, splits, partial(_validate_sizes, sizes))


def _read_partition(split: InputSplit, partition: Mapping[str, str | None]) -> pa.Table:
    table = split.read()
    for key, value in partition.items():
        table = table.append_column(key, pa.repeat(pa.scalar(value, pa.string()), len(table)))
    return table


def _validate_sizes(sizes: Mapping[Location, int]) -> None:
    """A split verifies its own bytes, so it cannot detect rows that were appended after them."""
    for file, size in sizes.items():
        with wrap_read_errors(file):
            if file.get_info().size not in (size, None):  # deleting a file that was read whole loses nothing
                raise make_modified_error(file)


def find_sources(uris: Sequence[str], options: ReadOptions) -> Iterator[FileSource]:
    return make_file_sources(find_files(uris), options)


def make_file_sources(files: Sequence[InputFile], options: ReadOptions) -> Iterator[FileSource]:
    """Pair up plain text files as source then target, or by their suffixes if those match `options.pair`."""
    unpaired, pair = None, options.pair
    for file in files:
        if format_name := detect_format(file.location, options):
            yield FileSource(file, format_name)
        elif file.in_directory:
            raise make_format_error(file.location, " Move it out of the directory, or use a glob.")
        elif unpaired is None:
            unpaired = file
        else:
            suffixes = get_format_suffix(file.location), get_format_suffix(unpaired.location)
            languages = tuple(normalize_language(suffix[1:]) for suffix in suffixes)
            if pair and languages != pair and languages[0] == languages[1] in pair:
                raise QEError(
                    f"{unpaired.location} and {file.location} are named for the same language. "
                    "Give line-aligned files in pairs, each source before its target."
                )
            source, target = (file, unpaired) if languages == pair else (unpaired, file)
            yield FileSource(source, target_file=target.location)
            unpaired = None
    if unpaired:
        raise make_format_error(unpaired.location)
