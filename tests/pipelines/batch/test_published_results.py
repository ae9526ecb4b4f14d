"""What other programs read from an output directory, during runs, after crashes and across nights."""

import json
import os
import shutil
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from itertools import count
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from qe_pipelines.outputs import open_result
from qe_pipelines.storage.locations import Location
from tests.support.cli import make_posts, run_cli, write_export
from tests.support.crashes import Crash, crash_at_step
from tests.support.parquet_readers import READERS, read_rows
from tests.support.servers import require_program

STORED_NIGHTS = Path(__file__).parents[2] / "formats" / "nights-1"
LARGE_INTEGER = 2**60 + 1
# Each column's value on three nights, and what a reader must return for them.
CHANGING_COLUMNS = {
    "views": ([None, 7, 7], [None, 7, 7]),
    "rating": ([4, 4.4, 5], [4, 4.4, 5]),
    "code": ([7, "007", True], ["7", "007", "true"]),
    "key": ([LARGE_INTEGER, 0.5, None], [str(LARGE_INTEGER), "0.5", None]),
    "tags": (["a", ["b"], ["c"]], ["a", None, None]),
    "author": ([{"a": 1}, {"b": "x"}, None], [{"a": 1, "b": None}, {"a": None, "b": "x"}, None]),
}


def score(*args):
    return run_cli("score", *args, "--model", "starter", "--pair", "en-fr")


def write_jsonl(path, *rows):
    path.write_text("".join(json.dumps({"source": "Thanks", "target": "Merci"} | row) + "\n" for row in rows))
    return path


def get_ids(rows):
    return sorted(row["id"] for row in rows)


@pytest.fixture(scope="module")
def changing_nights(tmp_path_factory):
    """An empty night, then three nights of one row whose columns change type."""
    directory = tmp_path_factory.mktemp("changing")
    write_jsonl(directory / "1.jsonl")
    for index in range(3):
        row = {name: values[index] for name, (values, _) in CHANGING_COLUMNS.items()}
        write_jsonl(directory / f"{index + 2}.jsonl", {"id": f"post-{index}", **row})
    nights = "--night", "2027-01-01..2027-01-04"
    assert score(directory / "{night:%-d}.jsonl", *nights, "--output", directory / "nights") == 0
    return directory / "nights"


def assert_changing_nights(rows):
    rows.sort(key=lambda row: row["id"])
    assert [str(row["qe_night"]) for row in rows] == ["2027-01-02", "2027-01-03", "2027-01-04"]
    for name, (_, expected) in CHANGING_COLUMNS.items():
        assert [row[name] for row in rows] == expected
    assert [row["tags_2"] for row in rows] == [None, ["b"], ["c"]]


@pytest.mark.parametrize("reader", READERS)
def test_no_night_hides_or_changes_another(changing_nights, reader):
    assert_changing_nights(read_rows(reader, changing_nights))


def test_plain_directory_read_has_union_schema(changing_nights):
    assert_changing_nights(pq.read_table(changing_nights).to_pylist())
    relation = duckdb.read_parquet(
        f"{changing_nights}/*/*.parquet", union_by_name=True, hive_partitioning=True
    )
    assert_changing_nights(pa.table(relation).to_pylist())


def test_schema_file_exists_only_while_nights_differ(tmp_path):
    root = tmp_path / "nights"
    for day, rating, directory_count in ((1, 4, 1), (2, 4.4, 3), (2, 5, 2)):
        export = write_jsonl(tmp_path / "a.jsonl", {"rating": rating})
        assert score(export, "--night", f"2027-01-0{day}", "--output", root) == 0
        assert len(list(root.iterdir())) == directory_count
        assert duckdb.sql(f"select rating from '{root}/*/*.parquet'").fetchall()[-1] == (rating,)


@pytest.mark.parametrize("reader", READERS)
def test_new_night_joins_nights_of_earlier_release(tmp_path, reader):
    root = shutil.copytree(STORED_NIGHTS, tmp_path / "nights")
    stored_ids = get_ids(pq.read_table(root).to_pylist())
    assert get_ids(read_rows(reader, root)) == stored_ids
    abandoned = root / "qe_night=2027-01-01" / "_work" / "0123456789abcdef.parquet"
    abandoned.parent.mkdir()
    pq.write_table(make_posts(3), abandoned)

    export = write_jsonl(tmp_path / "a.jsonl", {"id": "new", "views": 7})
    assert score(export, "--night", "2027-01-03", "--output", root) == 0
    rows = read_rows(reader, root)
    assert get_ids(rows) == [*stored_ids, "new"]
    assert [row["views"] for row in rows if row["id"] == "new"] == [7]
    assert not abandoned.exists()


@pytest.mark.parametrize("night", [[], ["--night", "2027-01-02"]], ids=["undated", "dated"])
def test_readers_get_one_complete_result_after_crash_at_any_step(tmp_path, monkeypatch, night):
    old, new = write_export(tmp_path / "old", 1, 2), write_export(tmp_path / "new", 2, 3)
    assert score(old, *night, "--output", tmp_path / "template") == 0
    expected = [get_ids(pq.read_table(export).to_pylist()) for export in (old, new)]
    with monkeypatch.context() as patch, pytest.raises(Crash):
        crash_at_step(patch, 2)  # both shards are staged, so that later runs have only the commit to do
        score(new, *night, "--output", tmp_path / "template")
    outcomes = set()
    for step_index in count():
        output = shutil.copytree(tmp_path / "template", tmp_path / str(step_index))
        with monkeypatch.context() as patch, suppress(Crash):
            crash_at_step(patch, step_index)
            assert score(new, *night, "--output", output) == 0
            break
        outcomes |= {expected.index(get_ids(read_rows(reader, output))) for reader in READERS}
        if (is_committing := any(output.rglob("INCOMPLETE.parquet"))) and night:
            assert (
                score(
                    write_jsonl(tmp_path / "a.jsonl"),
                    "--night",
                    "2027-01-03",
                    "--allow-empty",
                    "--output",
                    output,
                )
                == 0
            )
        if night or not is_committing:
            relation = duckdb.read_parquet(f"{output}/**/*.parquet", union_by_name=True)
            assert get_ids(pa.table(relation).to_pylist()) in expected
    assert outcomes == {0, 1}


def test_storage_without_rename_is_published_by_copying(tmp_path, monkeypatch):
    class FlatFileSystem(pa.fs.LocalFileSystem):
        def move(self, source, destination):
            raise pa.ArrowNotImplementedError("Move is not implemented without a hierarchical namespace")

    monkeypatch.setattr(Location, "filesystem", FlatFileSystem())
    for file_count in (3, 2):
        assert score(write_export(tmp_path / str(file_count), file_count), "--output", tmp_path / "out") == 0
        assert pq.read_table(tmp_path / "out")["id"] == pq.read_table(tmp_path / str(file_count))["id"]


def test_no_text_keeps_every_column_that_cannot_hold_text(tmp_path):
    columns = {
        "price": pa.array([Decimal("12.50")]),
        "votes": pa.array([[1, 2]]),
        "unknown": pa.nulls(1),
        "uuid": pa.array([bytes(16)], pa.uuid()),
    }
    texts = {"source": ["Thanks"], "target": ["Merci"], "tags": [["secret"]], "by": [{"secret": 1}]}
    pq.write_table(pa.table(columns | texts), tmp_path / "a.parquet")
    assert score(tmp_path / "a.parquet", "--no-text", "--output", tmp_path / "out") == 0
    table = pq.read_table(tmp_path / "out")
    assert table.select([name for name in table.column_names if "qe_" not in name]) == pa.table(columns)


def test_no_text_keeps_urls_without_words(tmp_path):
    urls = {
        "https://forum.example/p/12": "https://forum.example/p/12",
        "https://forum.example/t/my-divorce/12/3": "https://forum.example/t/-/12/3",
        "https://forum.example/t/12/3": "https://forum.example/t/12/3",
        "http://forum.example:81/viewtopic.php?p=5#p5": "http://forum.example:81/viewtopic.php?p=5#p5",
        "https://forum.example/threads/my-divorce.12/": None,
        "https://name:password@forum.example/p/12": None,
    }
    export = write_jsonl(tmp_path / "a.jsonl", *({"url": url} for url in urls))
    for options, expected in (([], urls.values()), (["--keep", "url"], urls)):
        assert score(export, "--no-text", *options, "--output", tmp_path / "out") == 0
        assert pq.read_table(tmp_path / "out")["url"].to_pylist() == list(expected)


def write_timestamps(path):
    posted = pa.array([datetime(2027, 1, 1, 0, 0, 0, 123456)], pa.timestamp("ns"))
    pq.write_table(pa.table({"source": ["Thanks"], "target": ["Merci"], "posted": posted}), path)
    return path


def test_timestamps_are_stored_in_microseconds(tmp_path):
    assert score(write_timestamps(tmp_path / "a.parquet"), "--output", tmp_path / "out") == 0
    posted = open_result(tmp_path / "out").dataset().to_table()["posted"]
    assert (posted.type, posted[0].as_py().microsecond) == (pa.timestamp("us"), 123456)


@pytest.mark.soak
def test_spark_reads_results(changing_nights, tmp_path, monkeypatch):
    require_program("java")
    sql = pytest.importorskip("pyspark.sql", reason="needs the extra `spark`")
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    monkeypatch.setenv("SPARK_LOCAL_DIRS", os.fspath(tmp_path / "spark"))
    monkeypatch.chdir(tmp_path)
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": False,
    }
    with sql.SparkSession.builder.master("local[1]").config(map=settings).getOrCreate() as spark:
        assert_changing_nights(read_rows("Spark", changing_nights, spark=spark))
        assert len(read_rows("Spark", STORED_NIGHTS, spark=spark)) == 240

        spark.sql("select 'Thanks' source, 'Merci' target, timestamp'9999-12-31' expires").write.parquet("in")
        assert score("in", write_timestamps(tmp_path / "a.parquet"), "--output", "out") == 0
        rows = read_rows("Spark", tmp_path / "out", spark=spark)
        first, second = sorted(rows, key=lambda row: row["expires"] is None)  # Spark orders files by size
        assert (first["expires"].year, second["posted"].microsecond) == (9999, 123456)

        new = write_export(tmp_path / "new", 2, 3)
        row_counts = set()
        for step_index in count():
            output = shutil.copytree("out", tmp_path / str(step_index))
            with monkeypatch.context() as patch, suppress(Crash):
                crash_at_step(patch, step_index)
                assert score(new, "--output", output) == 0
                break
            row_counts.add(len(read_rows("Spark", output, spark=spark)))
        assert row_counts == {2, 6}
