"""File formats. To add one, write a module that implements `FileFormat` and register its suffixes."""

from typing import TYPE_CHECKING, Protocol

from qe_core.base.registry import Registry
from qe_core.base.workbooks import WORKBOOK_SUFFIXES
from qe_pipelines.readers.source import ReadOptions
from qe_pipelines.readers.splits import SourcePlan
from qe_pipelines.storage.locations import Location


class FileFormat(Protocol):
    def plan_splits(self, file: Location, options: ReadOptions) -> SourcePlan:
        """Return the file's schema, under its own column names, and its splits."""


SUFFIXES = {
    "parquet": (".parquet", ".pq"),
    "jsonl": (".jsonl", ".ndjson", ".json"),
    "delimited": (".csv", ".tsv", ".tab"),
    "workbook": WORKBOOK_SUFFIXES,
    "xliff": (".xlf", ".xliff"),
    "po": (".po",),
    "tmx": (".tmx",),
}
FORMATS = Registry[FileFormat]("format", {name: f"{__name__}.{name}" for name in SUFFIXES})
if TYPE_CHECKING:
    from qe_pipelines.readers.formats import delimited, jsonl, parquet, po, tmx, workbook, xliff

    _MODULES: list[FileFormat] = [delimited, jsonl, parquet, po, tmx, workbook, xliff]
