"""What readers get from a stream's directory, and the message's own fields in results."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from qe_pipelines.outputs.parquet_sink import ParquetSink
from qe_pipelines.outputs.stream_snapshot import open_stream
from qe_pipelines.storage.locations import Location
from tests.support.brokers import drain_queue
from tests.support.cli import make_posts

POSTS = make_posts(4).to_pylist()


def read_snapshot(directory, column):
    """Read `column` through `open_stream` with each library, as docs/streaming.md does."""
    rows = open_stream(directory)
    return [
        rows.to_table()[column].to_pylist(),
        rows.to_table().to_pandas()[column].tolist(),
        duckdb.sql(f"SELECT {column} FROM rows").to_arrow_table()[column].to_pylist(),
        pl.scan_pyarrow_dataset(rows).collect()[column].to_list(),
    ]


def read_files(directory, column):
    """Read `column` with each library's own Parquet reader, as docs/streaming.md does."""
    query = f"FROM read_parquet('{directory}/*.parquet', union_by_name = true)"
    return [
        pq.read_table(directory)[column].to_pylist(),
        pa.array(pd.read_parquet(directory)[column]).to_pylist(),
        duckdb.sql(query).to_arrow_table()[column].to_pylist(),
        pl.read_parquet(f"{directory}/*.parquet", missing_columns="insert")[column].to_list(),
    ]


def make_rows(*offsets, **fields):
    ids, extras = [f"posts/{offset}" for offset in offsets], [json.dumps(fields)] * len(offsets)
    return pa.table({"message_id": ids, "message_digest": offsets, "extra": extras})


def test_snapshot_is_complete_after_a_crash_at_any_step_of_compaction(tmp_path, monkeypatch):
    directory, copies = tmp_path / "live", []
    sink = ParquetSink(Location.from_uri(directory))
    for offset in range(3):
        sink.write_batch(make_rows(offset))

    def copy_after(operation):
        def run_and_copy(*arguments):
            operation(*arguments)
            copies.append(shutil.copytree(directory, tmp_path / str(len(copies))))

        return run_and_copy

    with monkeypatch.context() as patch:
        patch.setattr("qe_pipelines.storage.commit_journal.IO_THREAD_COUNT", 1)
        for name in ("write_bytes", "move_to", "delete"):
            patch.setattr(Location, name, copy_after(getattr(Location, name)))
        sink.compact_files()
    assert len(copies) >= 8
    for copy in copies:
        assert not list(copy.glob("*/*.parquet"))
        assert list(map(sorted, read_snapshot(copy, "message_digest"))) == [[0, 1, 2]] * 4
        ParquetSink(Location.from_uri(copy)).write_batch(make_rows(2, 3))
        assert list(map(sorted, read_files(copy, "message_digest"))) == [[0, 1, 2, 3]] * 4


def test_concurrent_writers_and_compaction_give_each_row_once(tmp_path):
    sinks, written = [ParquetSink(Location.from_uri(tmp_path)) for _ in range(2)], [0]
    sinks[0].write_batch(make_rows(0))

    def write_all(sink):
        for offset in range(1, 60):
            sink.write_batch(make_rows(offset))
            written.append(offset)
            if offset % 3 == 0:
                sink.compact_files()

    with ThreadPoolExecutor() as executor:
        futures = [executor.submit(write_all, sink) for sink in sinks]
        while not all(future.done() for future in futures):
            durable_count = max(written) + 1
            offsets = sorted(open_stream(tmp_path).to_table()["message_digest"].to_pylist())
            assert offsets == list(range(max(len(offsets), durable_count)))
    assert [future.result() for future in futures] == [None, None]
    assert sorted(pq.read_table(tmp_path)["message_digest"].to_pylist()) == list(range(60))


@pytest.mark.parametrize("read_column", [read_snapshot, read_files])
def test_field_of_later_message_is_a_column_in_a_format_1_directory(tmp_path, read_column):
    directory = shutil.copytree(Path(__file__).parents[2] / "formats/stream-1", tmp_path / "live")
    sink = ParquetSink(Location.from_uri(directory))
    for offset, version in enumerate([4, 4.4, "draft", None]):
        sink.write_batch(make_rows(100 + offset, post_version=version))
    for values in read_column(directory, "post_version"):
        assert len(values) == 10
        assert sorted(value for value in values if isinstance(value, str)) == ["4", "4.4", "draft"]


def test_column_count_is_bounded_and_extra_keeps_every_field(tmp_path):
    fields = {"Views": 1, "views": 2, "qe_score": 3, "a\nb": 4} | {
        f"key{index}": index for index in range(300)
    }
    ParquetSink(Location.from_uri(tmp_path)).write_batch(make_rows(0, **fields))
    [row] = pq.read_table(tmp_path).to_pylist()
    assert (len(row), row["Views"], json.loads(row["extra"])) == (200, "1", fields)
    assert not row.keys() & {"views", "qe_score", "a\nb"}


def test_own_fields_are_fields_of_results(redis, tmp_path):
    extra_fields = {
        "post_version": 3,
        "tags": ["a"],
        "ratio": float("nan"),
        "title": "\ud800",
        "message_id": "mine",
    }
    redis.send("posts", [json.dumps(POSTS[0] | extra_fields | {"qe_verdict": "mine"}), POSTS[1]])
    assert drain_queue(redis, "--output", tmp_path, "--output-queue", redis.get_url("scores")) == 0
    sent, stored = redis.read_results("scores")[0], pq.read_table(tmp_path).to_pylist()[0]
    assert (sent["post_version"], sent["tags"], sent["ratio"]) == (3, ["a"], None)
    assert (stored["post_version"], stored["tags"]) == ("3", '["a"]')
    assert "mine" not in [row[name] for row in (sent, stored) for name in ("message_id", "qe_verdict")]


def test_no_text_keeps_only_the_named_fields(redis, tmp_path):
    redis.send("posts", [json.dumps(POSTS[0] | {"post_version": 3, "title": "Zebedee", "Zebedee": 1})])
    outputs = "--output", tmp_path, "--output-queue", redis.get_url("scores")
    assert drain_queue(redis, *outputs, "--no-text", "--keep", "post_version") == 0
    rows = [*redis.read_results("scores"), *pq.read_table(tmp_path).to_pylist()]
    assert [row["post_version"] for row in rows] == [3, "3"]
    assert "Zebedee" not in str(rows)
