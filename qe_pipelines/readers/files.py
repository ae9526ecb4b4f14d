"""Expands paths, directories and globs into files."""

import glob
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple
from urllib.parse import unquote

from qe_core.base.errors import QEError
from qe_pipelines.storage.locations import Location

_PARTITION = re.compile(r"(?:^|/)([^/=]+)=([^/]*)(?=/)")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


class InputFile(NamedTuple):
    location: Location
    partition: dict[str, str | None]  # from directories named key=value
    in_directory: bool


def find_files(inputs: Sequence[str]) -> list[InputFile]:
    """Return each file once: in argument order, and by name within a directory or a glob."""
    input_files: dict[Location, InputFile] = {}
    for uri in map(str, inputs):
        location = Location.from_uri(uri)
        matches = [location] if location.exists() else _expand_glob(location)
        if not matches:
            raise QEError(f"There is no file or directory {location}. Check the path.")
        # Directories above the working directory are not partitions.
        ignored_prefix = (
            Location.from_uri(".").key if location.is_local and not uri.startswith(("/", "~")) else ""
        )
        for match in matches:
            files = _list_files(match) if match.is_directory() else [match]
            for file in files:
                pairs = _PARTITION.findall(file.key.removeprefix(ignored_prefix))
                partition = {key: None if value == _HIVE_NULL else unquote(value) for key, value in pairs}
                input_files.setdefault(file, InputFile(file, partition, in_directory=file != match))
    if not input_files:
        raise QEError(f"There are no files in {', '.join(str(Location.from_uri(uri)) for uri in inputs)}.")
    return list(input_files.values())


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "_"))


def _list_files(directory: Location) -> list[Location]:
    return [
        directory.child(name)
        for name, info in directory.list_entries(recursive=True).items()
        if info.is_file and not any(map(_is_hidden, name.split("/")))
    ]


def _expand_glob(pattern: Location) -> list[Location]:
    if not glob.has_magic(pattern.key):
        return []
    directories = _expand_glob(pattern.parent) if glob.has_magic(pattern.parent.key) else [pattern.parent]
    matches = []
    for directory in filter(Location.is_directory, directories):
        if pattern.name == "**":
            subdirectories = [
                name for name, info in directory.list_entries(recursive=True).items() if not info.is_file
            ]
            visible = [name for name in subdirectories if not any(map(_is_hidden, name.split("/")))]
            matches += [directory, *map(directory.child, visible)]
        else:
            names = [name for name in directory.list_entries() if fnmatchcase(name, pattern.name)]
            matches += [
                directory.child(name) for name in names if _is_hidden(pattern.name) or not _is_hidden(name)
            ]
    return matches
