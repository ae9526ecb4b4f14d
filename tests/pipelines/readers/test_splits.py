import gc
import gzip
import json
import pickle
import subprocess
import sys
from unittest.mock import Mock

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from qe_core.base.errors import QEError
from qe_pipelines.readers import CorruptInputError, ReadOptions, plan_inputs, spool
from qe_pipelines.readers import splits as split_module
from qe_pipelines.readers.formats import text_file

TABLE = pa.table({"source": [f'post {n},\n"quoted"' for n in range(5_000)], "target": ["x"] * 5_000})


@pytest.fixture(autouse=True)
def use_small_splits(monkeypatch):
    monkeypatch.setattr(split_module, "SPLIT_ROWS", 700)
    monkeypatch.setattr(split_module, "SPLIT_BYTES", 30_000)


def plan_files(*files):
    return plan_inputs(list(map(str, files)), ReadOptions())


def write_and_plan(table, file):
    if file.suffix == ".parquet":
        pq.write_table(table, file, row_group_size=int(file.stem))
    elif file.stem == "utf-16":
        file.write_text("".join(json.dumps(row) + "\n" for row in table.to_pylist()), "utf-16")
    elif ".csv" in file.name:
        with pa.output_stream(file) as stream:
            pyarrow.csv.write_csv(table, stream)
    else:
        content = "".join(json.dumps(row) + "\n" for row in table.to_pylist()).encode()
        file.write_bytes(gzip.compress(content) if file.suffix == ".gz" else content)
    return plan_files(file).splits


@pytest.fixture(
    params=["5000.parquet", "90.parquet", "a.csv", "a.csv.gz", "a.jsonl", "a.jsonl.gz", "utf-16.jsonl"]
)
def file(request, tmp_path):
    return tmp_path / request.param


def test_large_file_has_splits_that_read_in_any_order(file):
    splits = pickle.loads(pickle.dumps(write_and_plan(TABLE, file)))
    assert max(split.row_count for split in splits) <= 700
    for order in (range(len(splits)), [5, 1, 3, 0, 7, 2, 6, 4, *range(8, len(splits))]):
        tables = {index: splits[index].read() for index in order}
        assert [len(tables[index]) for index in sorted(tables)] == [split.row_count for split in splits]
        assert pa.concat_tables(tables[index] for index in sorted(tables)).select([0, 1]) == TABLE


def test_modified_row_changes_fingerprint_and_fails_planned_read(file):
    before = write_and_plan(TABLE, file)
    assert [split.fingerprint for split in plan_files(file).splits] == [split.fingerprint for split in before]
    after = write_and_plan(TABLE.set_column(1, "target", pa.array(["y", *["x"] * 4_999])), file)
    assert after[0].fingerprint != before[0].fingerprint
    with pytest.raises(CorruptInputError, match="changed while"):
        before[0].read()


def test_gzip_file_is_decompressed_once_for_all_splits(tmp_path, monkeypatch):
    splits, opened, open_bytes = write_and_plan(TABLE, tmp_path / "a.jsonl.gz"), [], text_file.open_bytes
    monkeypatch.setattr(text_file, "open_bytes", lambda file: opened.append(file) or open_bytes(file))
    assert sum(len(split.read()) for split in splits[::2]) > 2_000
    assert len(opened) == 1


def test_late_field_is_in_schema_of_every_split(tmp_path):
    rows = [{"source": "a", "target": "b", "id": 1}] * 800 + [
        {"source": "a", "target": "b", "id": "x", "n": 2}
    ]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    first, last = (split.read() for split in plan_files(tmp_path / "a.jsonl").splits)
    assert first.schema == last.schema
    assert (first["id"][0].as_py(), last["n"][-1].as_py()) == ("1", 2)


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.jsonl.gz"])
def test_rows_appended_after_planning_are_detected(tmp_path, name):
    write_and_plan(TABLE[:10], tmp_path / name)
    plan = plan_files(tmp_path / name)
    assert len(plan.splits[0].read()) == 10
    plan.validate_unchanged()
    write_and_plan(TABLE[:50], tmp_path / name)
    with pytest.raises(CorruptInputError, match="changed while"):
        plan.validate_unchanged()


POST = "word " * 400


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"source": [POST] * 3_000}, {}),
        ({"source": pa.array([POST] * 3_000).dictionary_encode()}, {}),
        ({"source": [POST] * 3_000}, {"row_group_size": 100}),
        ({"source": [POST] * 3_000}, {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}),
        ({"source": [f"{row:020}" for row in range(40_000)] + [POST] * 2_048}, {}),
        ({"source": ["a"] * 3_000, "pseudo_references": [[POST]] * 3_000}, {}),
        ({"source": ["a"] * 3_000, "post": [{"id": 1, "raw": POST, "views": 2}] * 3_000}, {}),
    ],
    ids=["repeated", "arrow dictionary", "small groups", "prefix encoding", "skewed", "list", "struct"],
)
def test_parquet_splits_are_bounded_by_decoded_size(tmp_path, monkeypatch, columns, options):
    monkeypatch.setattr(split_module, "SPLIT_ROWS", 16_384)
    monkeypatch.setattr(split_module, "SPLIT_BYTES", 250_000)
    table = pa.table({**columns, "target": ["x"] * len(columns["source"])})
    pq.write_table(table, tmp_path / "a.parquet", **options)
    tables = [split.read() for split in plan_files(tmp_path / "a.parquet").splits]
    assert max(part.nbytes for part in tables) < 4 * 250_000
    assert pa.concat_tables(tables).select(table.schema.names).to_pylist() == table.to_pylist()


def test_many_small_files_are_merged_into_few_splits(tmp_path):
    for number in range(150):
        (tmp_path / f"{number:03}.csv").write_text("source,target\n" + f"{number},b\n" * 10)
    plan = plan_files(tmp_path)
    assert [split.row_count for split in plan.splits] == [700, 700, 100]
    table = pa.concat_tables(split.read() for split in plan.splits)
    assert table["source"].to_pylist() == [str(row // 10) for row in range(1_500)]
    (tmp_path / "149.csv").write_text("source,target\n" + "changed,b\n" * 10)
    unchanged = [
        a.fingerprint == b.fingerprint for a, b in zip(plan.splits, plan_files(tmp_path).splits, strict=True)
    ]
    assert unchanged == [True, True, False]


def test_wide_parquet_file_is_opened_a_fixed_number_of_times(tmp_path, monkeypatch):
    columns = dict.fromkeys(["source", "target", *map("c{}".format, range(50))], TABLE["source"][:100])
    pq.write_table(pa.table(columns), tmp_path / "a.parquet", row_group_size=50)
    open_file = Mock(wraps=pq.ParquetFile)
    monkeypatch.setattr(pq, "ParquetFile", open_file)
    assert plan_files(tmp_path / "a.parquet").splits
    assert open_file.call_count == 2


def test_column_count_is_limited(tmp_path):
    (tmp_path / "a.csv").write_text(",".join(["source", "target", *map("c{}".format, range(10_000))]))
    with pytest.raises(QEError, match="the limit is 10,000"):
        plan_files(tmp_path / "a.csv")


def test_spooled_rows_are_readable_in_another_process_while_the_plan_is_alive(monkeypatch):
    monkeypatch.setattr(spool, "MAX_INLINE_BYTES", 0)
    plan = spool.spool_tables([TABLE])
    pickled = pickle.dumps(plan.splits)
    assert len(pickled) < 5_000
    script = "import pickle, sys; print(sum(len(split.read()) for split in pickle.load(sys.stdin.buffer)))"
    assert subprocess.check_output([sys.executable, "-c", script], input=pickled).strip() == b"5000"
    del plan
    gc.collect()
    with pytest.raises(CorruptInputError, match="a worker cannot read it"):
        pickle.loads(pickled)[0].read()
