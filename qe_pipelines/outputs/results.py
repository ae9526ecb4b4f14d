"""Committed results, and directories with one result per date partition."""

import json
import re
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, Any

from qe_core.base.errors import QEError
from qe_pipelines.storage.commit_journal import JOURNAL_FILE
from qe_pipelines.storage.locations import Location
from qe_pipelines.storage.versions import validate_format_version

if TYPE_CHECKING:
    import pyarrow.dataset

MANIFEST_FILE = "_manifest.json"
PRODUCT, FORMAT_VERSION = "forum-qe", 1
PARTITION_COLUMN = "qe_night"  # Parquet readers derive it from the partitions' directory names
_PARTITION_PATTERN = re.compile(rf"{PARTITION_COLUMN}=(\d{{4}}-\d\d-\d\d)")


@dataclass(frozen=True)
class Result:
    location: Location
    manifest: dict[str, Any]

    @property
    def night(self) -> date | None:
        return self.manifest["night"] and date.fromisoformat(self.manifest["night"])

    def dataset(self) -> pyarrow.dataset.Dataset:
        """Return exactly the manifest's parts, which are never a mixture of two runs."""
        import pyarrow.dataset

        paths = [self.location.child(name).path for name in self.manifest["parts"]]
        return pyarrow.dataset.dataset(paths, filesystem=self.location.filesystem, format="parquet")


def read_result(directory: Location) -> Result | None:
    """Return None if `directory` has no forum-qe manifest."""
    try:
        manifest = json.loads(directory.child(MANIFEST_FILE).read_bytes())
    except FileNotFoundError, NotADirectoryError, ValueError:
        return None
    if not isinstance(manifest, dict) or manifest.get("product") != PRODUCT:
        return None
    validate_format_version(manifest, FORMAT_VERSION, directory)
    return Result(directory, manifest)


def open_result(location: str | Location) -> Result:
    """Open the result in the directory `location`, a path or URI. Raise `QEError` if there is none."""
    directory = Location.from_uri(location)
    if result := read_result(directory):
        return result
    if dates := list_partition_dates(directory):
        latest = get_partition_directory(directory, dates[-1])
        raise QEError(f"{directory} contains a result for each night. Name one, like {latest}.")
    cause = "was killed while committing" if directory.child(JOURNAL_FILE).exists() else "has not completed"
    raise QEError(f"{directory} has no finished result: qe score {cause}. Check the path, or run it again.")


def find_results(location: str | Location) -> list[Result]:
    """Return the result in `location`, or else those of its partitions, oldest first."""
    root = Location.from_uri(location)
    if result := read_result(root):
        return [result]
    directories = (get_partition_directory(root, day) for day in list_partition_dates(root))
    return list(filter(None, map(read_result, directories)))


def get_partition_directory(root: Location, partition_date: date) -> Location:
    return root.child(f"{PARTITION_COLUMN}={partition_date}")


def list_partition_dates(root: Location) -> list[date]:
    """Return the dates that have a partition directory, committed or not, oldest first."""
    names = root.list_entries() if root.is_directory() else ()
    return [date.fromisoformat(match[1]) for match in map(_PARTITION_PATTERN.fullmatch, names) if match]
