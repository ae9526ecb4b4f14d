"""PostgreSQL: one query in a read-only transaction, streamed with COPY."""

import logging
import os
import re
from collections.abc import Sequence
from urllib.parse import unquote

from adbc_driver_postgresql import StatementOptions, dbapi

from qe_core.base.errors import QEError
from qe_pipelines.readers import splits
from qe_pipelines.readers.source import ReadOptions
from qe_pipelines.readers.splits import SourcePlan
from qe_pipelines.readers.spool import spool_tables
from qe_pipelines.readers.sql.adbc import fetch_tables, wrap_database_errors
from qe_pipelines.readers.sql.query import PARAMETER_TYPES, Query, get_parameter_values

_logger = logging.getLogger(__name__)

_URI = re.compile(
    r"""[\w+]+://
    (?: (?P<user>[^:@/?]*) (?::(?P<password>[^@/]*))? @ )?
    (?P<hosts> (?: (?:\[[\w:.%]+\]|[\w.%-]*) (?::\d*)? ,? )*+ )
    (?P<database>/[^@?]*)?
    (?:\?(?P<parameters>[^@]*))?""",
    re.VERBOSE,
)
# Without keepalives, a server that disappears without closing the connection would block the run for hours.
_DEFAULT_PARAMETERS = (
    "fallback_application_name=forum-qe&keepalives_idle=30&keepalives_interval=10&keepalives_count=6"
)
_CONNECT_TIMEOUT_SECONDS = 30


class PostgresqlSource:
    def __init__(self, uri: str) -> None:
        # libpq would take part of a password with an unescaped @ or / for a host name, and print it.
        if not (match := _URI.fullmatch(uri)):
            raise QEError(
                "The PostgreSQL URL is not valid. Write postgresql://USER@HOST:PORT/DATABASE, and give the "
                "password in PGPASSWORD or ~/.pgpass. In a URL, write @ as %40 and / as %2F."
            )
        user, password, hosts, database, parameters = (part or "" for part in match.groups())
        self._name = f"postgresql://{user and f'{user}@'}{hosts}{database}"
        timeout = "" if "PGCONNECT_TIMEOUT" in os.environ else f"connect_timeout={_CONNECT_TIMEOUT_SECONDS}"
        query_string = "&".join(
            filter(None, (timeout, _DEFAULT_PARAMETERS, parameters))
        )  # the last value wins
        credentials = f"{user}:{password}@" if password else user and f"{user}@"
        self._uri = f"postgresql://{credentials}{hosts}{database or '/'}?{query_string}"
        secrets = [password, *re.findall(r"password=([^&]*)", parameters)]
        self._secrets = [self._uri, *secrets, *map(unquote, secrets)]

    def __str__(self) -> str:
        return self._name

    def plan_splits(self, options: ReadOptions) -> SourcePlan:
        query = Query.load(options.query)
        with wrap_database_errors(self, self._secrets):
            connection = dbapi.connect(self._uri, autocommit=True)
            with connection, connection.cursor() as cursor:
                cursor.executescript(
                    "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL TimeZone = 'UTC'"
                )
                needs_url = "forum_url" in query.parameter_names and not options.forum_url
                values = get_parameter_values(options, _fetch_forum_url(cursor) if needs_url else "")
                # The driver buffers the whole result of a statement that has parameters, because COPY takes
                # none. So the values are bound to settings of the transaction, which the query reads.
                for name in dict.fromkeys(query.parameter_names):
                    cursor.execute("SELECT set_config($1, $2, true)", (f"forum_qe.{name}", values[name]))
                    cursor.fetchall()
                with connection.cursor() as result:
                    batch_size = {StatementOptions.BATCH_SIZE_HINT_BYTES.value: str(splits.SPLIT_BYTES)}
                    result.adbc_statement.set_options(**batch_size)
                    result.execute(query.render(_make_placeholder))
                    plan = spool_tables(fetch_tables(result, self))
                cursor.executescript(
                    "ROLLBACK"
                )  # fails if the connection was lost, so the result is complete
                return plan


def _make_placeholder(name: str) -> str:
    """The subquery makes the server evaluate the setting once, not for each row."""
    return f"(SELECT CAST(current_setting('forum_qe.{name}') AS {PARAMETER_TYPES[name]}))"


def _fetch_forum_url(cursor: dbapi.Cursor) -> str:
    """Discourse stores its own address in one place only: the setting for push notifications."""
    cursor.execute("SELECT has_table_privilege(to_regclass('site_settings'), 'SELECT')")
    if cursor.fetchall()[0][0]:
        cursor.execute("SELECT value FROM site_settings WHERE name = 'vapid_base_url' AND value LIKE 'http%'")
        if rows := cursor.fetchall():
            return rows[0][0]
    _logger.warning("The forum's address is unknown, so the report will have no links. Give --forum-url.")
    return ""


def make_sources(uris: Sequence[str], options: ReadOptions) -> list[PostgresqlSource]:
    return list(map(PostgresqlSource, uris))
