"""The interfaces that an input implements, and the registry of input types."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol

from qe_core.base.languages import LanguagePair
from qe_core.base.registry import Registry
from qe_pipelines.readers.splits import SourcePlan

type Escapes = Literal["none", "postgres", "spark"]


@dataclass(frozen=True)
class ReadOptions:
    """How to read an input.

    Attributes:
        columns: The input name, or a dotted path to a nested field, for each canonical column name.
        pair: Selects the source side of line-aligned files and of TMX.
        encoding: The encoding of text files. None detects it.
        escapes: The backslash escapes of CSV and TSV files. None detects them.
        query: For a database: the path of an SQL file, or `discourse`.
        forum_url: The value of the query parameter `:forum_url`.
        partition_date: The value of the query parameter `:night`. None is yesterday.
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    pair: LanguagePair | None = None
    encoding: str | None = None
    escapes: Escapes | None = None
    query: str | None = None
    forum_url: str | None = None
    partition_date: date | None = None

    def get_input_name(self, canonical_name: str) -> str:
        return self.columns.get(canonical_name, canonical_name)


class Source(Protocol):
    """A table of rows, such as a file or a query. `str(source)` is logged, so it holds no credential."""

    def plan_splits(self, options: ReadOptions) -> SourcePlan:
        """Return the schema and splits. Raise `CorruptInputError` to fail this source only."""


class SourceFactory(Protocol):
    def __call__(self, uris: Sequence[str], options: ReadOptions, /) -> Iterable[Source]:
        """Expand consecutive inputs of one type into sources, in order."""


SOURCE_TYPES = Registry[SourceFactory](
    "input type",
    {
        "file": "qe_pipelines.readers.file_source:find_sources",
        "pipe": "qe_pipelines.readers.pipe_source:make_sources",
        "postgresql": "qe_pipelines.readers.sql.postgresql:make_sources",
        "sqlite": "qe_pipelines.readers.sql.sqlite:make_sources",
        "discourse": "qe_pipelines.readers.sql.data_explorer:make_sources",
    },
)
if TYPE_CHECKING:
    from qe_pipelines.readers import file_source, pipe_source
    from qe_pipelines.readers.sql import data_explorer, postgresql, sqlite

    _FILE_FACTORIES: list[SourceFactory] = [file_source.find_sources, pipe_source.make_sources]
    _SQL: list[SourceFactory] = [postgresql.make_sources, sqlite.make_sources, data_explorer.make_sources]

_SCHEMES = {
    "postgres": "postgresql",
    "postgresql": "postgresql",
    "sqlite": "sqlite",
    "discourse": "discourse",
}


def get_source_type(uri: str) -> str:
    """Return the key in `SOURCE_TYPES` of an input.

    >>> [get_source_type(uri) for uri in ("-", "s3://bucket/a.csv", "discourse+https://forum.example")]
    ['pipe', 'file', 'discourse']
    """
    scheme, separator, _ = str(uri).partition("://")
    if separator:
        return _SCHEMES.get(scheme.lower().partition("+")[0], "file")
    return "pipe" if uri == "-" or Path(uri).is_fifo() else "file"


def is_file_input(uri: str) -> bool:
    return get_source_type(uri) == "file"


def is_query_input(uri: str) -> bool:
    return get_source_type(uri) in _SCHEMES.values()
