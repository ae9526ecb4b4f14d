"""PostgreSQL, SQLite and Data Explorer as sources."""

import logging
import sqlite3
from contextlib import closing
from datetime import date

import pyarrow.parquet as pq
import pytest

from qe_core.base.errors import QEError
from qe_pipelines.readers import ReadOptions, plan_inputs, read_rows, splits
from qe_pipelines.readers.sql import data_explorer
from qe_pipelines.readers.sql.query import Query
from tests.support import discourse
from tests.support.postgresql import PASSWORD

NIGHT = date.fromisoformat(discourse.NIGHT)
pytestmark = pytest.mark.usefixtures("set_time_zone")


@pytest.fixture
def write_query(tmp_path):
    def write_query(sql):
        (tmp_path / "query.sql").write_text(sql)
        return str(tmp_path / "query.sql")

    return write_query


@pytest.fixture
def explorer(postgresql, forum_database, monkeypatch):
    monkeypatch.setenv("DISCOURSE_API_KEY", discourse.API_KEY)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(data_explorer, "RATE_LIMIT_SECONDS", 0.0)
    with discourse.start_data_explorer(postgresql.get_uri(forum_database)) as server:
        yield server


@pytest.fixture
def sqlite_uri(tmp_path):
    with closing(sqlite3.connect(tmp_path / "my forum.db")) as connection:
        connection.executescript(discourse.TABLES + discourse.ROWS)
    return f"sqlite:///{tmp_path}/my forum.db"


@pytest.fixture(params=["postgresql", "sqlite", "data explorer"])
def forum_uri(request):
    if request.param == "postgresql":
        return request.getfixturevalue("postgresql").get_uri(request.getfixturevalue("forum_database"))
    return (
        request.getfixturevalue("sqlite_uri")
        if request.param == "sqlite"
        else request.getfixturevalue("explorer").uri
    )


def read_query(uri, query="discourse", **options):
    return read_rows([uri], options=ReadOptions(**{"query": query, "partition_date": NIGHT, **options}))


def test_built_in_query_selects_current_public_machine_translations(forum_uri):
    rows = read_query(forum_uri, forum_url="https://example.org/forum/").to_pylist()
    assert [row["id"] for row in rows] == discourse.EXPECTED_IDS
    assert rows[3] == {
        "id": "post-2-fr",
        "thread_id": 1,
        "url": "https://example.org/forum/t/1/2",
        "source": "It costs 22.5 euros a month.",
        "target": "Cela coûte 22,6 euros par mois.",
        "source_lang": None,
        "target_lang": "fr",
        "post_id": 2,
        "post_version": 1,
    }
    assert (rows[4]["source"], rows[4]["url"]) == (
        "The update fixed my problem",
        "https://example.org/forum/t/1/1",
    )


def test_night_without_rows_has_the_columns(forum_uri):
    table = read_query(forum_uri, partition_date=date(2020, 1, 1))
    assert (len(table), table.schema.names[:5]) == (0, ["id", "thread_id", "url", "source", "target"])


def test_night_is_a_local_day(forum_uri, set_time_zone):
    set_time_zone("JST-9")
    ids = read_query(forum_uri)["id"].to_pylist()
    assert ids == sorted([*discourse.EXPECTED_IDS, "post-8-fr"])


def test_parameter_values_are_not_parsed_as_sql(forum_uri):
    forum_url = "https://example.org/');DELETE/**/FROM/**/posts;--:night$1"
    assert read_query(forum_uri, forum_url=forum_url)["url"][0].as_py() == f"{forum_url}/t/1/1"


def test_query_file_may_have_comments_and_a_semicolon(forum_uri, write_query):
    sql = "\ufeff-- :a; it's\nSELECT 1 AS id, ':night --' AS source, /* ; */ '' || :night AS target; -- end"
    assert read_query(forum_uri, write_query(sql)).to_pylist() == [
        {"id": 1, "source": ":night --", "target": discourse.NIGHT}
    ]


def test_invalid_query_gives_the_cause(forum_uri, write_query):
    with pytest.raises(QEError, match="absent_table"):
        read_query(forum_uri, write_query("SELECT * FROM absent_table"))


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("SELECT 1; DELETE FROM posts", "exactly one"),
        ("-- nothing", "exactly one"),
        ("SELECT :nigth", "unknown parameter :nigth"),
    ],
)
def test_invalid_query_file_is_refused(write_query, sql, cause):
    with pytest.raises(QEError, match=cause):
        Query.load(write_query(sql))


def test_forum_address_is_read_from_site_settings(postgresql, forum_database):
    assert read_query(postgresql.get_uri(forum_database))["url"][0].as_py() == "https://forum.example/t/1/1"


def test_role_needs_only_the_tables_of_the_query(postgresql, forum_database, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("qe_pipelines"), "handlers", [caplog.handler])
    tables = "posts, topics, post_revisions, post_localizations, topic_localizations"
    postgresql.execute(
        f"CREATE ROLE qe LOGIN PASSWORD 'qe-password'; GRANT SELECT ON {tables} TO qe", forum_database
    )
    assert read_query(postgresql.get_uri(forum_database, "qe", "qe-password"))["url"][0].as_py() == "/t/1/1"
    assert "--forum-url" in caplog.text


def test_transaction_is_read_only(postgresql, forum_database, write_query):
    sql = "WITH gone AS (DELETE FROM posts RETURNING raw) SELECT raw AS source, raw AS target FROM gone"
    with pytest.raises(QEError, match="read-only transaction"):
        read_query(postgresql.get_uri(forum_database), write_query(sql))
    assert postgresql.fetch_rows("SELECT count(*) FROM posts", forum_database) == [(13,)]


def test_postgresql_types_can_be_stored_in_parquet(postgresql, write_query, tmp_path):
    key = "123e4567-e89b-12d3-a456-426614174000"
    sql = f"""SELECT 'a' AS source, 'b' AS target, '{key}'::uuid AS id, 1.50 AS price,
        '{{"a": 1}}'::jsonb AS fields, ARRAY['c'] AS pseudo_references, :night AS day,
        now() > :night_end - interval '100 years' AS is_late"""
    pq.write_table(read_query(postgresql.get_uri(), write_query(sql)), tmp_path / "a.parquet")
    (row,) = pq.read_table(tmp_path / "a.parquet").to_pylist()
    assert list(row.values()) == ["a", "b", key, "1.50", '{"a": 1}', ["c"], NIGHT, True]


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("postgresql://forum:wrong-hunter2@127.0.0.1:{port}/postgres", "password authentication failed"),
        (
            "postgres://forum@127.0.0.1:{port}/postgres?password=wrong-hunter2",
            "password authentication failed",
        ),
        ("postgresql://forum:hunter2%zz@127.0.0.1:{port}/postgres", "percent-encoded"),
        ("postgresql://forum:a@hunter2@127.0.0.1:{port}/postgres", "URL is not valid"),
        ("postgresql://forum:1/hunter2@127.0.0.1:{port}/postgres", "URL is not valid"),
        (
            "postgresql://forum:hunter2@127.0.0.1:{port}/postgres?sslmod=require",
            "invalid URI query parameter",
        ),
    ],
)
def test_connection_error_contains_no_password(postgresql, template, cause):
    with pytest.raises(QEError, match=cause) as error:
        read_query(template.format(port=postgresql.port))
    assert "hunter2" not in str(error.value)


def test_password_may_come_from_the_environment(postgresql, forum_database, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    assert len(read_query(f"postgresql://forum@127.0.0.1:{postgresql.port}/{forum_database}")) == 5


def test_query_error_contains_no_post_text(postgresql, forum_database, write_query):
    with pytest.raises(QEError, match="invalid input syntax") as error:
        read_query(postgresql.get_uri(forum_database), write_query("SELECT raw::integer FROM posts"))
    assert "euros" not in str(error.value)


def test_fingerprints_change_only_with_the_rows(postgresql, write_query, monkeypatch):
    monkeypatch.setattr(splits, "SPLIT_BYTES", 10_000)

    def get_fingerprints(row_count):
        sql = "SELECT md5(n::text) AS source, nullif(n % 3, 0)::text AS target "
        sql += f"FROM generate_series(1, {row_count}) n"
        plan = plan_inputs([postgresql.get_uri()], ReadOptions(query=write_query(sql)))
        return [split.fingerprint for split in plan.splits]

    first, second = get_fingerprints(2_000), get_fingerprints(2_001)
    assert len(first) > 5
    assert (first[:-1], first[-1] in second) == (second[: len(first) - 1], False)


def test_sqlite_column_may_be_null_or_change_type_late(sqlite_uri, write_query):
    sql = """WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 9000)
        SELECT 'a' AS source, 'b' AS target, iif(i > 1, NULL, 'deepl') AS system, iif(i > 1, i, 'x1') AS id,
        iif(i > 1, 4, 4.5) AS "the ""score"" " FROM n ORDER BY i DESC"""
    rows = [list(row.values())[2:] for row in read_query(sqlite_uri, write_query(sql)).to_pylist()]
    assert (len(rows), rows[0], rows[-1]) == (9000, [None, "9000", 4.0], ["deepl", "x1", 4.5])


def test_missing_sqlite_file_is_not_created(tmp_path):
    with pytest.raises(QEError, match="no SQLite file"):
        read_query(f"sqlite:///{tmp_path}/absent.db")
    assert not list(tmp_path.iterdir())


def test_data_explorer_is_paged_within_its_rate_limit(explorer, monkeypatch):
    monkeypatch.setattr(data_explorer, "RATE_LIMIT_SECONDS", 0.3)
    explorer.max_limit = 2
    table = read_query(explorer.uri)
    assert table["id"].to_pylist() == discourse.EXPECTED_IDS
    assert table["url"][0].as_py() == f"{explorer.uri.removeprefix('discourse+')}/t/1/1"
    times = explorer.run_times
    assert len(times) == 5
    assert all(later - earlier >= 0.3 for earlier, later in zip(times, times[2:], strict=False))


@pytest.mark.parametrize("route", ["discourse-data-explorer", "explorer"])
def test_data_explorer_query_is_saved_once_and_runs_by_id(explorer, route):
    explorer.route = route
    assert read_query(explorer.uri) == read_query(explorer.uri) == read_query(explorer.uri, "1")
    assert len(explorer.queries) == 1


def test_data_explorer_retries_after_rate_limit_response(explorer):
    explorer.failures = [429, 200, 503]
    assert read_query(explorer.uri)["id"].to_pylist() == discourse.EXPECTED_IDS


@pytest.mark.parametrize("status", [500, 302])
def test_data_explorer_failure_on_a_later_page_fails_the_read(explorer, status):
    explorer.max_limit, explorer.failures = 2, [200, status]
    with pytest.raises(QEError, match=f"HTTP {status}"):
        read_query(explorer.uri)


def test_data_explorer_refuses_duplicate_ids(explorer, write_query):
    explorer.max_limit = 2
    with pytest.raises(QEError, match="unique"):
        read_query(
            explorer.uri, write_query("SELECT least(id, 2) AS id, raw AS source, raw AS target FROM posts")
        )


@pytest.mark.parametrize(
    ("key", "cause"), [("wrong-hunter2", "HTTP 403"), ("hunter2\nx", "Set DISCOURSE_API_KEY"), ("", "Set")]
)
def test_data_explorer_error_contains_no_key(explorer, monkeypatch, key, cause):
    monkeypatch.setenv("DISCOURSE_API_KEY", key)
    with pytest.raises(QEError, match=cause) as error:
        read_query(explorer.uri)
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize(
    "uri", ["discourse+http://forum.invalid", "discourse+https://user:hunter2@forum.invalid"]
)
def test_api_key_is_never_sent_unencrypted_or_taken_from_the_uri(uri):
    with pytest.raises(QEError, match=r"^Write the forum as discourse\+https://HOST, and give the key in"):
        data_explorer.DataExplorerSource(uri)  # the constructor opens no connection
