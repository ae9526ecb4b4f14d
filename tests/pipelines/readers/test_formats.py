import gzip
import io
import json
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from qe_core.base.errors import QEError
from qe_core.base.schema import READ_ERROR
from qe_pipelines.readers import ReadOptions, read_rows
from tests.support.cli import run_cli
from tests.support.workbooks import make_workbook

ROWS = [
    {"id": "007", "source": "Hello, world", "target": "Bonjour à tous"},
    {"id": "8", "source": "It costs 3.50; is that right?", "target": "Ça coûte 3,50 ?"},
]
CSV = (
    'id,source,target\n007,"Hello, world",Bonjour à tous\n8,It costs 3.50; is that right?,"Ça coûte 3,50 ?"\n'
)
SEMICOLONS = (
    'id;source;target\n007;Hello, world;Bonjour à tous\n8;"It costs 3.50; is that right?";Ça coûte 3,50 ?'
)
TSV = "id\tsource\ttarget\n" + "".join("\t".join(row.values()) + "\n" for row in ROWS)
HEADER, CELLS = list(ROWS[0]), [list(row.values()) for row in ROWS]
DATA_EXPLORER_RESULT = {"success": True, "errors": [], "params": {}, "columns": HEADER, "rows": CELLS}
JSONL = "".join(json.dumps(row) + "\n" for row in ROWS)


SAVED_VARIANTS = {
    "clean.csv": CSV,
    "windows.CSV": "\ufeff" + CSV.replace("\n", "\r\n"),
    "semicolons.csv": SEMICOLONS,
    "declared.csv": "sep=;\n" + SEMICOLONS,
    "titled.csv": "Source and target of last night,,\n,,\n" + CSV,
    "capitals.csv": CSV.replace("id,source,target", "ID,Source ,TARGET"),
    "gaps.csv": CSV.replace("\n", "\n\n,,\n"),
    "trailing.csv": CSV.replace("\n", ",,\n"),
    "typed.csv": 'id, source, target\n007, "Hello, world", Bonjour à tous\n'
    '8, It costs 3.50; is that right?, "Ça coûte 3,50 ?"',
    "joined.csv": CSV.replace("\n8,", "\n\ufeffid,source,target\n8,"),
    "clean.tsv": TSV,
    "packed.tsv.gz": gzip.compress(TSV.encode(), mtime=0),
    "clean.jsonl": JSONL,
    "windows.jsonl": "\ufeff" + JSONL.replace("\n", "\r\n\r\n"),
    "packed.jsonl.gz": gzip.compress(JSONL.encode(), mtime=0),
    "windows-1252.csv": CSV.replace("\n", "\r\n").encode("cp1252"),
    "utf-16.csv": CSV.encode("utf-16"),
    "utf-16.csv.gz": gzip.compress(CSV.encode("utf-16"), mtime=0),
    "macintosh.csv": CSV.replace("\n", "\r"),
    "tab_delimited.txt": TSV.replace("\n", "\r\n"),
    "unicode_text.txt": TSV.replace("\n", "\r\n").encode("utf-16"),
    "padded.csv": CSV.replace("007", " 007 "),
    "no_suffix": CSV,
    "powershell.jsonl": JSONL.encode("utf-16"),
    "joined.jsonl": JSONL.replace("{", "\ufeff{"),
    "lines.txt": JSONL,
    "array.json": json.dumps(ROWS),
    "indented_array.json": json.dumps(ROWS, indent=2, ensure_ascii=False).encode("utf-8-sig"),
    "jq.json": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "wrapped.json": json.dumps({"count": 2, "data": ROWS}),
    "data_explorer.json": json.dumps(DATA_EXPLORER_RESULT),
    "indented_data_explorer.json": json.dumps(DATA_EXPLORER_RESULT, indent=1),
    "clean.xlsx": make_workbook([HEADER, *CELLS]),
    "titled.xlsx": make_workbook([["Last night"], [], HEADER, CELLS[0], [], [8, *CELLS[1][1:]]]),
    "sheets.xlsx": make_workbook([["Notes"]], [HEADER, CELLS[0]], [], [["ID", "Source", "Target"], CELLS[1]]),
}


@pytest.mark.parametrize("name", SAVED_VARIANTS)
def test_saved_variant_equals_clean_file(read_file, name):
    assert read_file(name, SAVED_VARIANTS[name]) == ROWS


UNREADABLE_FILES = {
    "misspelt.csv": (CSV.replace("target", "traget"), "no column 'target'. Did you mean 'traget'"),
    "unclosed.csv": (CSV + '9,"never closed,x\n10,a,b\n', "Line 4 .* opens a quote"),
    "twice.csv": ("source,target,source\na,b,c\n", "two columns called 'source'"),
    "cut.json": (json.dumps(ROWS, indent=2)[:-9], "not valid JSON .*line 10"),
    "page.xml": ('<?xml version="1.0"?><resources/>', "format of .* is not known"),
    "cut.xlf": ("<xliff><file>", "not valid XLIFF"),
    "other.xlf": ("<tmx/>", "not valid XLIFF"),
    "cut.po": ('msgid "a"\nmsgstr "b"\nhunter2', "not a valid PO file at line 3. Check"),
    "unquoted.po": ('msgid "a"\nmsgstr "b" c', "not a valid PO file at line 2"),
    "unnamed.xlsx": (make_workbook([["body", "target"], ["a", "b"]]), "no column 'source'"),
    "unnamed.csv": ("source_lang,body,target\nen,a,b\n", "no column 'source'. Choose from: body. "),
    "other.jsonl": ('{"body": "a", "target": "b"}', "--column source=NAME"),
    "cut.jsonl.gz": (gzip.compress(JSONL.encode() * 50, mtime=0)[:-20], "cut.jsonl.gz cannot be read"),
    "cut.parquet": (b"PAR1 and no more", "cut.parquet cannot be read"),
    "cut.xlsx": (b"PK", "not a valid xlsx"),
    "sheet.ods": (b"PK", "format of .* is not known"),
}


@pytest.mark.parametrize("name", UNREADABLE_FILES)
def test_unreadable_file_raises_error_with_cause(read_file, name):
    content, cause = UNREADABLE_FILES[name]
    with pytest.raises(QEError, match=cause):
        read_file(name, content)


def test_missing_header_error_contains_no_post_text(read_file):
    with pytest.raises(QEError, match="no column 'source'") as error:
        read_file("a.csv", "My password is hunter2,Mon mot de passe est hunter2\n")
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize(
    ("name", "head", "bad", "good", "cause"),
    [
        ("a.csv", "Exporté\nsource,target\n".encode(), b"caf\xe9,b", b"a,b", "Line 4 of a.csv is not UTF-8"),
        ("a.csv", b"source,target\n", b"a,b,c", b"a,b", "Line 3 of a.csv has more cells"),
        ("a.csv", b"source,target\n", b'"Hi" he said,b', b"a,b", "Line 3 of a.csv has a stray quote"),
        *(
            ("a.jsonl", b"", bad, b'{"source": "a", "target": "b"}', f"Line 2 of a.jsonl {cause}")
            for bad, cause in [
                (b'{"source": "a", "tar', "is not valid JSON"),
                (b"[1]", "is not a JSON object"),
                (b"[" * 5000, "is nested too deeply"),
                (b'{"source": "a", "x": %s}' % (b"[" * 600 + b"]" * 600), "is nested too deeply"),
                (b'{"source": 5, "target": "b"}', "has a source that is not text"),
                (b'{"source": "\\ud83d", "target": "b"}', "is not UTF-8"),
                (b'{"source": "a", "target": "b", "pseudo_references": [1]}', "has pseudo_references that"),
            ]
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_malformed_line_sets_read_error_on_that_row_only(read_file, name, head, bad, good, cause):
    before, invalid, after = read_file(name, head + b"\n".join([good, bad, good]))
    assert invalid[READ_ERROR].startswith(cause)
    assert invalid["source"]
    assert before == after
    assert (after["source"], after["target"], after[READ_ERROR]) == ("a", "b", None)


def test_brackets_in_strings_and_sibling_lists_do_not_count_as_nesting(read_file):
    post = '\\"' + "[{" * 600
    (row,) = read_file("a.jsonl", json.dumps({"source": post, "target": "b", "x": [[1]] * 600}))
    assert (row["source"], row.get(READ_ERROR)) == (post, None)


@pytest.mark.parametrize(
    "row", ["1\tHello\nZebedee\tBonjour\tx", "1\tHello\tBonjour\nZebedee\tx", "1\ta\nZebedee\nZebedee\tb\tx"]
)
def test_text_after_unquoted_line_break_is_not_an_id(read_file, row):
    *broken, trimmed, also_trimmed = read_file(
        "a.tsv", f"id\tsource\ttarget\tsystem\n{row}\n2\ta\tb\n3\ta\tb\n"
    )
    assert [item["id"] for item in broken] == ["1", *[None] * row.count("\n")]
    assert "looks like the rest of the row above" in broken[-1][READ_ERROR]
    assert [(row["id"], row[READ_ERROR]) for row in (trimmed, also_trimmed)] == [("2", None), ("3", None)]


@pytest.mark.parametrize("pairs", [[('"Hi," he said', "b"), ("c", "d")], [('"one', "a"), ('two"', "b")]])
def test_quotes_in_unquoted_tsv_are_literal(read_file, pairs):
    rows = read_file(
        "a.tsv", "source\ttarget\n" + "".join(f"{source}\t{target}\n" for source, target in pairs)
    )
    assert [(row["source"], row["target"]) for row in rows] == pairs


def test_json_values_pass_through_typed_or_as_json_text(read_file):
    fields = [
        {"day": "2027-01-02", "id": 1, "views": 3, "user": {"rank": 1}, "empty": {}, "huge": 2**70},
        {"day": "2027-01-03", "id": "007", "views": None, "user": {"name": "x"}, "late": True},
    ]
    first, second = read_file("a.jsonl", "\n".join(json.dumps(ROWS[0] | row) for row in fields))
    assert (first["day"], first["id"], first["views"], first["late"]) == ("2027-01-02", "1", 3, None)
    assert (first["user"], first["empty"], first["huge"]) == ({"rank": 1, "name": None}, "{}", str(2**70))
    assert (second["id"], second["late"]) == ("007", True)


def test_column_mapping_preserves_displaced_column(read_file):
    rows = read_file("a.csv", "Body,mt,source\nHello,Bonjour,web\n", source="body", target="mt")
    assert rows == [{"source": "Hello", "target": "Bonjour", "source_original": "web"}]
    assert read_file("a.csv", CSV, source="target", target="source")[0]["source"] == "Bonjour à tous"


def test_list_column_accepts_json_or_plain_text(read_file):
    rows = read_file("a.csv", 'source,target,Pseudo references\na,b,"[""c"", ""d""]"\na,b,[b]c[/b]\na,b,\n')
    assert [row["pseudo_references"] for row in rows] == [["c", "d"], ["[b]c[/b]"], None]


def test_only_line_feed_ends_an_aligned_line(tmp_path):
    (tmp_path / "a.en").write_bytes("one\u2028still\x85one\rand\x0cmore\r\n\nthree".encode())
    (tmp_path / "a.fr.gz").write_bytes(gzip.compress(b"un\ndeux\ntrois\n"))
    table = read_rows([str(tmp_path / "a.en"), str(tmp_path / "a.fr.gz")])
    assert table.to_pydict() == {
        "source": ["one\u2028still\x85one\rand\x0cmore", "", "three"],
        "target": ["un", "deux", "trois"],
    }


@pytest.mark.parametrize("counts", [(3, 2), (2, 3)])
def test_unequal_line_counts_are_reported(tmp_path, counts):
    for name, count in zip("ab", counts, strict=True):
        (tmp_path / name).write_text("line\n" * count)
    with pytest.raises(QEError, match=f"a has {counts[0]} lines and .*b has {counts[1]}"):
        read_rows([str(tmp_path / "a"), str(tmp_path / "b")])


@pytest.mark.parametrize("ends", [("\n\n \n", ""), ("\n", "\r\n\r\n")])
def test_trailing_blank_lines_are_ignored(tmp_path, ends):
    for name, end in zip("ab", ends, strict=True):
        (tmp_path / name).write_text(f"{name}1\n{name}2{end}")
    table = read_rows([str(tmp_path / "a"), str(tmp_path / "b")])
    assert table.to_pydict() == {"source": ["a1", "a2"], "target": ["b1", "b2"]}


def test_trailing_blank_lines_do_not_mask_a_missing_line(tmp_path):
    (tmp_path / "a").write_text("one\ntwo\nthree\n\n")
    (tmp_path / "b").write_text("un\ntrois\n\n")
    with pytest.raises(QEError, match=r"a has 3 lines and .*b has 2"):
        read_rows([str(tmp_path / "a"), str(tmp_path / "b")])


def test_parquet_string_types_are_unified(tmp_path):
    data_types = [pa.string(), pa.large_string(), pa.string_view(), pa.dictionary(pa.int32(), pa.string())]
    for number, data_type in enumerate(data_types):
        text = pa.array([f"text {number}"], data_type)
        table = pa.table({"source": text, "target": text, "id": [number or "007"]})
        pq.write_table(table, tmp_path / f"00000{number}_0")
    table = read_rows([str(tmp_path)])
    assert table["source"].to_pylist() == [f"text {number}" for number in range(4)]
    assert table["id"].to_pylist() == ["007", "1", "2", "3"]


@pytest.mark.parametrize("pattern", ["export", "export/*/*/*.parquet", "export/**/*.parquet", "exp*"])
def test_partition_directories_become_columns(tmp_path, monkeypatch, pattern):
    root = tmp_path / "job=1"
    for partition in ("target_lang=fr/site=007", "target_lang=pt%2DBR/site=__HIVE_DEFAULT_PARTITION__"):
        (root / "export" / partition).mkdir(parents=True)
        pq.write_table(
            pa.table({"source": ["a"], "target": ["b"]}), root / "export" / partition / "0.parquet"
        )
    (root / "export" / "_SUCCESS").touch()
    monkeypatch.chdir(root)
    assert read_rows([pattern, pattern]).drop_columns(["source", "target"]).to_pydict() == {
        "target_lang": ["fr", "pt-BR"],
        "site": ["007", None],
    }


def test_unknown_file_in_directory_raises_error(tmp_path):
    (tmp_path / "a.csv").write_text(CSV)
    (tmp_path / "b.dat").write_text("some notes")
    with pytest.raises(QEError, match=r"format of .*b\.dat"):
        read_rows([str(tmp_path)])


def test_encoding_option_overrides_detection(read_file):
    content = "source,target\nThe café,Le café".encode("cp850")
    assert read_file("a.csv", content)[0]["target"] != "Le café"
    assert read_file("a.csv", content, ReadOptions(encoding="cp850"))[0]["target"] == "Le café"


def test_aligned_files_are_decoded_separately(tmp_path):
    (tmp_path / "a.en").write_bytes("It’s done\r\nThanks\r\n".encode("utf-16"))
    (tmp_path / "a.fr").write_bytes("C'est réglé\rMerci à tous\r".encode("cp1252"))
    table = read_rows([str(tmp_path / "a.en"), str(tmp_path / "a.fr")])
    assert table.to_pydict() == {"source": ["It’s done", "Thanks"], "target": ["C'est réglé", "Merci à tous"]}


def test_two_tables_with_unknown_headings_are_not_line_aligned(tmp_path):
    for name in ("a.txt", "b.txt"):
        (tmp_path / name).write_text("body\ttranslation\nHello\tBonjour\n")
    with pytest.raises(QEError, match="--column source=NAME"):
        read_rows([str(tmp_path / "a.txt"), str(tmp_path / "b.txt")])


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.parquet"])
def test_nested_fields_are_mapped(read_file, name):
    rows = [{"post": {"raw": "Hello", "id": 7}, "mt": {"fr": {"Text": "Bonjour"}}}] * 2
    parquet = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_pylist(rows), parquet)
    content = {"a.jsonl": "\n".join(map(json.dumps, rows)), "a.json": json.dumps(rows)}.get(
        name, parquet.getvalue().to_pybytes()
    )
    actual = read_file(name, content, source="post.raw", target="mt.fr.text", id="post.id")
    assert actual == [row | {"source": "Hello", "target": "Bonjour", "id": 7} for row in rows]
    with pytest.raises(QEError, match=r"no column 'post\.body'"):
        read_file(name, content, source="post.body", target="mt.fr.text")


@pytest.mark.parametrize("name", ["clean.csv", "unicode_text.txt", "clean.jsonl", "array.json", "clean.xlsx"])
def test_standard_input_reads_like_a_file(monkeypatch, name):
    content = SAVED_VARIANTS[name]
    stream = io.BytesIO(content.encode() if isinstance(content, str) else content)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(stream))
    assert read_rows(["-"]).to_pylist() == ROWS


def test_standard_input_is_named_in_errors(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(f"{JSONL}oops".encode())))
    assert read_rows(["-"])[READ_ERROR][2].as_py().startswith("Line 3 of standard input is not valid JSON")


@pytest.mark.parametrize("key", ["\x1b[2Jbody", "my address is 9 Quarry Lane", "\x9b31m", "\u202ebody"])
def test_json_key_that_is_not_a_name_is_not_shown(read_file, key):
    with pytest.raises(QEError, match=r"no column 'source'\. Choose from: other\. "):
        read_file("a.jsonl", json.dumps({key: "a", "other": "b", "target": "c"}))


@pytest.mark.parametrize("command", ["evaluate --label absent", "score --no-text --keep absent"])
def test_json_key_puts_no_control_character_on_the_terminal(tmp_path, capsys, command):
    (tmp_path / "a.jsonl").write_text(json.dumps(ROWS[0] | {"\x1b[2Jkey": 1}))
    assert run_cli(*command.split(), tmp_path / "a.jsonl", "--model", "starter", "--pair", "en-fr") == 1
    assert "\\x1b[2Jkey" in capsys.readouterr().err


def test_int96_timestamps_are_instants_in_microseconds(tmp_path):
    times = pa.array([datetime(9999, 12, 31, tzinfo=UTC), datetime(2027, 1, 2, 3, 4, 5, 6, UTC)])
    table = pa.table({"source": ["a", "b"], "target": ["c", "d"], "time": times})
    pq.write_table(table, tmp_path / "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert read_rows([str(tmp_path / "a.parquet")]) == table
