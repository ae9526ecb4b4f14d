"""The cost of reading each format and database, and its growth on unusual inputs."""

import csv
import json
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from xml.sax.saxutils import escape

import pyarrow as pa
import pyarrow.parquet as pq
from adbc_driver_postgresql import dbapi

from qe_pipelines.readers import ReadOptions, plan_inputs
from tests.benchmarks import timing
from tests.support.postgresql import start_postgresql
from tests.support.workbooks import make_workbook

READ_SCRIPT = """
import sys
from qe_pipelines.readers import ReadOptions, plan_inputs
for split in plan_inputs([sys.argv[1]], ReadOptions(query=sys.argv[2])).splits:
    split.read()
"""
# Hashes hardly compress, so the spool is as large as it would be for real posts.
GENERATED_ROWS = """SELECT n AS id, md5(n::text) || ' ' || md5((-n)::text) || ' ' || md5(n || 'a') AS source,
    md5(n || 'b') || ' ' || md5(n || 'c') || ' ' || md5(n || 'd') AS target
    FROM generate_series(1, {}) AS n WHERE :night IS NOT NULL"""


def write_csv(path, rows, encoding="utf-8"):
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file).writerows([("id", "source", "target"), *rows])


def write_formats(directory, table):
    """Write `table` in each format, and return the paths by title."""
    rows = list(zip(*table.to_pydict().values(), strict=True))
    xml_rows = [[escape(" ".join(cell.split())) for cell in row] for row in rows]
    unit = '<trans-unit id="{}"><source>{}</source><target>{}</target></trans-unit>'
    variants = '<tu tuid="{}"><tuv lang="en"><seg>{}</seg></tuv><tuv lang="es"><seg>{}</seg></tuv></tu>'
    entry = "msgctxt {}\nmsgid {}\nmsgstr {}\n\n"
    texts = {
        "a.jsonl": "\n".join(map(json.dumps, table.to_pylist())),
        "a.json": json.dumps(table.to_pylist()),
        "a.xlf": f"<xliff><file>{''.join(unit.format(*row) for row in xml_rows)}</file></xliff>",
        "a.tmx": f"<tmx><body>{''.join(variants.format(*row) for row in xml_rows)}</body></tmx>",
        "a.po": "".join(
            entry.format(*(json.dumps(cell, ensure_ascii=False) for cell in row)) for row in rows
        ),
    }
    for name, text in texts.items():
        (directory / name).write_text(text, "utf-8")
    pq.write_table(table, directory / "a.parquet")
    write_csv(directory / "a.csv", rows)
    write_csv(directory / "utf-16.csv", rows, "utf-16")
    (directory / "a.xlsx").write_bytes(make_workbook([table.column_names, *xml_rows]))
    titles = ["Parquet", "CSV", "CSV, UTF-16", "Excel", "JSON Lines", "JSON array", "XLIFF", "TMX", "PO"]
    names = ["a.parquet", "a.csv", "utf-16.csv", "a.xlsx", *texts]
    return {title: str(directory / name) for title, name in zip(titles, names, strict=True)}


def write_databases(directory, table, server):
    with closing(sqlite3.connect(directory / "a.db")) as connection, connection:
        connection.execute("CREATE TABLE posts (id, source, target)")
        connection.executemany("INSERT INTO posts VALUES (:id, :source, :target)", table.to_pylist())
    with dbapi.connect(server.get_uri(), autocommit=True) as connection, connection.cursor() as cursor:
        cursor.adbc_ingest("posts", table)
    return {"SQLite": f"sqlite:///{directory}/a.db", "PostgreSQL, client only": server.get_uri()}


def measure_formats(directory, table, server):
    (directory / "all.sql").write_text("SELECT * FROM posts")
    baseline = timing.measure_baseline(table)
    timing.print_header(f"Planning and reading {len(table):,} rows", "Rows a second", "Y")
    for title, uri in (write_formats(directory, table) | write_databases(directory, table, server)).items():
        options = ReadOptions(query=str(directory / "all.sql") if "://" in uri else None)

        def read_input(uri=uri, options=options):
            assert sum(len(split.read()) for split in plan_inputs([uri], options).splits) == len(table)

        seconds = min(timing.measure_cpu_time(read_input) for _ in range(2))
        timing.print_row(title, f"{len(table) / seconds:,.0f}", f"{seconds / baseline:.2f}")


def measure_database_memory(directory, row_count, server):
    timing.print_header("Reading from PostgreSQL", "Peak MB")
    for count in (row_count, 3 * row_count, 10 * row_count):
        (directory / "generated.sql").write_text(GENERATED_ROWS.format(count))
        usage = timing.measure_command(
            sys.executable, "-c", READ_SCRIPT, server.get_uri(), directory / "generated.sql"
        )
        timing.print_row(f"{count:,} rows", f"{usage.peak_mb:.0f}")


def write_repeated_post(directory, table, count):
    sides = {
        side: pa.array([" ".join(table[side][:200].to_pylist())[:22_000]]) for side in ("source", "target")
    }
    columns = {side: pa.DictionaryArray.from_arrays([0] * count, post) for side, post in sides.items()}
    pq.write_table(pa.table(columns), directory / "a.parquet", store_schema=False)


def write_wide_table(directory, table, count):
    rows = table[:1_000].to_pydict()
    pq.write_table(
        pa.table(rows | {f"c{index}": rows["id"] for index in range(count)}), directory / "a.parquet"
    )


def write_one_row_files(directory, table, count):
    for row in range(count):
        pq.write_table(table.slice(row % len(table), 1), directory / f"{row:05}.parquet")


def measure_growth(directory, table):
    timing.print_header("`qe score --model starter`", "CPU seconds", "Peak MB", "Output parts")
    cases = [
        ("copies of a 22 kB post, dictionary-encoded", write_repeated_post, 0.016),
        ("columns", write_wide_table, 0.003),
        ("one-row files", write_one_row_files, 0.02),
    ]
    for title, write_input, share in cases:
        for count in (round(len(table) * share), round(len(table) * share * 10)):
            with tempfile.TemporaryDirectory(dir=directory) as name:
                source, output = Path(name, "input"), Path(name, "output")
                source.mkdir()
                write_input(source, table, count)
                flags = f"--model starter --pair {timing.PAIR} --workers 1".split()
                usage = timing.measure_command(
                    timing.QE_EXECUTABLE, "score", source, "--output", output, *flags
                )
                part_count = len(list(output.glob("*.parquet")))
            timing.print_row(
                f"{count:,} {title}", f"{usage.cpu_seconds:.1f}", f"{usage.peak_mb:.0f}", str(part_count)
            )


def main():
    arguments = timing.parse_arguments(__doc__)
    table = timing.make_sentence_pairs(arguments.data, arguments.rows)
    with tempfile.TemporaryDirectory() as name:
        with start_postgresql() as server:
            measure_formats(Path(name), table, server)
            measure_database_memory(Path(name), arguments.rows, server)
        measure_growth(Path(name), table)


if __name__ == "__main__":
    main()
