"""SQLite: one query on a file that is opened read-only."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
from adbc_driver_sqlite import StatementOptions, dbapi

from qe_core.base.errors import QEError
from qe_pipelines.readers import splits
from qe_pipelines.readers.source import ReadOptions
from qe_pipelines.readers.splits import SourcePlan
from qe_pipelines.readers.spool import spool_tables
from qe_pipelines.readers.sql.adbc import fetch_tables, wrap_database_errors
from qe_pipelines.readers.sql.query import Query, get_parameter_values

_BUSY_TIMEOUT_MILLISECONDS = 30_000
_SAMPLE_VALUES = {"blob": "x''", "text": "''", "real": "0.0", "integer": "0"}  # the most general type first


class SqliteSource:
    def __init__(self, uri: str) -> None:
        """`sqlite:///name` is a relative path and `sqlite:////name` an absolute one, as in SQLAlchemy."""
        name = unquote(uri.partition("://")[2].partition("?")[0])
        candidates = [Path(name.removeprefix("/")).expanduser(), Path(name)]
        if not (path := next(filter(Path.is_file, candidates), None)):
            raise QEError(f"There is no SQLite file {candidates[0]}. Write its URL like sqlite:///forum.db.")
        self._path = path.absolute()

    def __str__(self) -> str:
        return f"sqlite:///{self._path}"

    def plan_splits(self, options: ReadOptions) -> SourcePlan:
        query, values = Query.load(options.query), get_parameter_values(options)
        parameters = [values[name] for name in query.parameter_names]
        with wrap_database_errors(self), dbapi.connect(f"{self._path.as_uri()}?mode=ro") as connection:
            with connection.cursor() as cursor:
                cursor.execute(f"PRAGMA busy_timeout = {_BUSY_TIMEOUT_MILLISECONDS}")
            return spool_tables(self._fetch_tables(connection, query.render(lambda _: "?"), parameters))

    def _fetch_tables(
        self, connection: dbapi.Connection, sql: str, parameters: list[str]
    ) -> Iterator[pa.Table]:
        """The driver infers types from the first rows, and fails if a later one differs or they were NULL.

        So one pass finds the types, and the second starts with a row that has them. Both see one snapshot.
        """
        with connection.cursor() as cursor:
            cursor.execute(f"SELECT * FROM ({sql}) LIMIT 0", parameters or None)
            names = [
                '"{}"'.format(name.replace('"', '""')) for name in cursor.fetch_arrow_table().schema.names
            ]
            aggregates = ", ".join(f"coalesce(group_concat(DISTINCT typeof({name})), '')" for name in names)
            cursor.execute(f"SELECT {aggregates} FROM ({sql})", parameters or None)
            samples = [
                next((value for kind, value in _SAMPLE_VALUES.items() if kind in type_names), "''")
                for type_names in cursor.fetchall()[0]
            ]
            first_row = ", ".join(f"{sample} AS {name}" for sample, name in zip(samples, names, strict=True))
            cursor.adbc_statement.set_options(
                **{StatementOptions.BATCH_ROWS.value: str(splits.SPLIT_ROWS // 4)}
            )
            cursor.execute(
                f"SELECT {first_row} UNION ALL SELECT * FROM (SELECT * FROM ({sql}) LIMIT -1)",
                parameters or None,
            )
            for index, table in enumerate(fetch_tables(cursor, self)):
                yield table.slice(1) if index == 1 else table


def make_sources(uris: Sequence[str], options: ReadOptions) -> list[SqliteSource]:
    return list(map(SqliteSource, uris))
