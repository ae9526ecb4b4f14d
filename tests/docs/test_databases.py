"""The examples that read a database or a forum."""

import re

import pyarrow.parquet as pq
import pytest

from tests.docs.pages import parametrize_examples
from tests.docs.shell import run_example
from tests.support import discourse
from tests.support.postgresql import PASSWORD, start_postgresql


@pytest.fixture(scope="module")
def forum():
    """A server, and the name of a database whose translations were all written yesterday."""
    days = f"CAST(now() AT TIME ZONE 'UTC' AS date) - 1 - DATE '{discourse.NIGHT}'"
    moved = f"SET updated_at = updated_at + ({days}) * INTERVAL '1 day'"
    tables = ("post_localizations", "topic_localizations", "post_revisions")
    updates = "".join(f"UPDATE {table} {moved};" for table in tables)
    with start_postgresql() as server:
        yield server, server.create_database(discourse.TABLES + discourse.ROWS + updates)


@parametrize_examples("(pip install .*\n)?qe score postgresql://")
def test_database_is_scored_and_report_links_to_posts(code, forum, tmp_path):
    server, database = forum
    replacements = {"qe@db.example.com/discourse": f"forum@127.0.0.1:{server.port}/{database}"}
    run_example(re.sub("pip install .*", "", code), tmp_path, replacements, PGPASSWORD=PASSWORD, TZ="UTC")
    assert pq.read_table(tmp_path / "scores")["id"].to_pylist() == discourse.EXPECTED_IDS
    assert "https://forum.example/t/1/10" in (tmp_path / "report.html").read_text()


@parametrize_examples("CREATE ROLE ")
def test_role_may_run_the_built_in_query(code, forum, tmp_path):
    server, database = forum
    server.execute(code.replace("...", "qe-password"), database)
    replacements = {"FORUM": server.get_uri(database, "qe", "qe-password")}
    command = "qe score FORUM --query discourse --model starter --format jsonl"
    assert "post-10-fr" in run_example(command, tmp_path, replacements, TZ="UTC")


@parametrize_examples("export DISCOURSE_API_KEY")
def test_hosted_forum_is_scored(code, forum, tmp_path):
    server, database = forum
    with discourse.start_data_explorer(server.get_uri(database)) as explorer:
        replacements = {"discourse+https://forum.example.com": explorer.uri, "...": discourse.API_KEY}
        run_example(code, tmp_path, replacements, TZ="UTC", no_proxy="127.0.0.1")
    assert pq.read_table(tmp_path / "scores")["id"].to_pylist() == discourse.EXPECTED_IDS


@parametrize_examples('python3 -c "import sqlite3')
def test_sqlite_query_is_scored(code, tmp_path):
    run_example(code, tmp_path, {"sqlite:///forum.db": f"sqlite:///{tmp_path}/forum.db"})
    assert "number_mismatch" in pq.read_table(tmp_path / "sql-scores")["qe_flags"][0].as_py()
