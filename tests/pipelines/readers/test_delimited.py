"""CSV dialects, rows whose cells are shifted, and properties of the parser."""

import csv
import io
import json
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from qe_core.base.errors import QEError
from qe_core.base.schema import READ_ERROR
from qe_pipelines.readers import ReadOptions, plan_inputs, splits
from tests.support.workbooks import make_workbook

HEADER = "id,source,target,system"
SHIFTED_ROWS = [
    "2,Sorry, my address is 9 Quarry Lane,Désolé mon adresse est 9 Quarry Lane,",
    "2,Sorry, Bob,Quarry",
    "2,Hello\nQuarry, Lane,Bonjour,deepl",
    "2,Hello,Bonjour,Quarry\nLane,deepl",
    "2,Hello, Bob, Quarry\n\nLane, Leeds,Bonjour,deepl",
    "2,Call me\n0113Quarry, thanks,Merci,deepl",
    "2,Hello,Bonjour\nQuarry\nLane,deepl",
]


def get_identifiers(rows):
    return {(name, row[name]) for row in rows for name in ("id", "system") if row.get(name)}


@pytest.mark.parametrize("shifted", SHIFTED_ROWS)
@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
@pytest.mark.parametrize("has_neighbors", [False, True])
def test_shifted_post_text_reaches_no_identifier(read_file, shifted, name, has_neighbors):
    lines = ["1,Yes,Oui,deepl", shifted, "3,No,Non,google"] if has_neighbors else [shifted]
    text = "\n".join([HEADER, *lines])
    rows = read_file(name, text if name == "a.csv" else make_workbook(csv.reader(io.StringIO(text))))
    assert {value for _, value in get_identifiers(rows)} <= {"1", "2", "3", "deepl", "google"}
    assert any(row[READ_ERROR] for row in rows)
    if has_neighbors:
        assert [(row["system"], row[READ_ERROR]) for row in (rows[0], rows[-1])] == [
            ("deepl", None),
            ("google", None),
        ]


def test_shifted_empty_last_cell_is_not_taken_for_a_trailing_delimiter(read_file):
    rows = read_file("a.csv", "id,source,target,note\n1,Yes,Oui,\n2,It costs 3,50,Cela coûte 3.50,\n")
    assert [bool(row[READ_ERROR]) for row in rows] == [False, True]


def test_empty_targets_in_a_workbook_are_not_broken_rows(read_file):
    rows = read_file("a.xlsx", make_workbook([HEADER.split(","), [1, "Yes"], [2, "No"]]))
    assert [(row["id"], row["target"]) for row in rows] == [("1", ""), ("2", "")]


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.parquet"])
@pytest.mark.parametrize("column", ["id", "thread_id", "url", "system", "source_lang", "target_lang"])
@pytest.mark.parametrize(
    "text", ["mon adresse est 9 Quarry Lane", "Quarry\nLane", "Je vis ici.", "住所はここです。"]
)
def test_sentence_in_identifier_is_a_read_error_in_typed_formats(read_file, name, column, text):
    rows = [{"source": "a", "target": "b", column: "fr"}, {"source": "c", "target": "d", column: text}]
    parquet = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_pylist(rows), parquet)
    contents = {"a.jsonl": "\n".join(map(json.dumps, rows)), "a.json": json.dumps(rows)}
    valid, invalid = read_file(name, contents.get(name, parquet.getvalue().to_pybytes()))
    assert (valid[column], valid[READ_ERROR], invalid[column]) == ("fr", None, None)
    assert invalid[READ_ERROR].startswith(f"Row 2 of {name} has a sentence in its {column} column")


@pytest.mark.parametrize(
    "lines",
    [
        ["welcome page,Yes,Oui,Google Translate v3", "2,No,Non,GPT-4.1 mini"],
        ["1,Yes,Oui,the big model with the new prompt", "2,No,Non,the big model with the new prompt"],
        ["1,Yes,Oui,deepl,", "2,No,Non,google,"],
        ["1, Yes, Oui, deepl", "2, No, Non, deepl"],
        ["1,Yes,Oui", "2,No,Non,deepl", "3,Hi,Salut", "4,Bye,Ciao,deepl", "5,Ok,Ok"],
        ["first,Yes,Oui", "second,No,Non"],
    ],
    ids=["short names", "shared long name", "trailing commas", "typed", "trimmed", "trimmed without keys"],
)
def test_valid_identifiers_are_kept(read_file, lines):
    rows = read_file("a.csv", "\n".join([HEADER, *lines]))
    assert [(row["id"], row["system"]) for row in rows] == [
        (cells[0], [*cells, None][3]) for cells in csv.reader(lines, skipinitialspace=True)
    ]


def test_copy_text_is_unescaped(read_file):
    rows = read_file("a.tsv", 'id\tsource\ttarget\tsystem\n1\t"a"\\n\\nb\\tc\tC:\\\\new\\\\N\t\\N\n\\.\n')
    assert rows == [{"id": "1", "source": '"a"\n\nb\tc', "target": "C:\\new\\N", "system": None}]


@pytest.mark.parametrize(
    ("line", "source"),
    [
        ("Open C:\\new\tb", "Open C:\\new"),
        ("Match \\d and \\n\tb", "Match \\d and \\n"),
        ("print(\\n)\tb\r", "print(\\n)"),
        ('"print(""\\n"")"\tb', 'print("\\n")'),
        ("One.\\nTwo.\tb", "One.\nTwo."),
    ],
)
def test_tsv_is_copy_text_only_if_nothing_contradicts_it(read_file, line, source):
    assert read_file("a.tsv", f"source\ttarget\n{line}\n")[0]["source"] == source


def test_escapes_option_overrides_detection(read_file):
    assert (
        read_file("a.tsv", "source\ttarget\na\\nb\tc\n", ReadOptions(escapes="none"))[0]["source"] == "a\\nb"
    )


@pytest.mark.parametrize(
    ("name", "line", "expected"),
    [
        ("a.csv", r'"He said \"hi\", ok",C:\new', ('He said "hi", ok', r"C:\new")),
        ("a.csv", '"\\"a\\\\\n\\"",a\\\\b', ('"a\\\n"', r"a\\b")),
        ("part-00000-1a2b-c000.csv", r'"C:\\a, b",c', (r"C:\a, b", "c")),
        ("a.csv", r'"C:\\a, b",c', (r"C:\\a, b", "c")),
        ("a.csv", r'"a, C:\","say \""hi\"""', ("a, C:\\", r"say \"hi\"")),
    ],
)
def test_spark_quotes_are_told_from_standard_ones(read_file, name, line, expected):
    assert read_file(name, f"source,target\n{line}\n") == [
        dict(zip(("source", "target"), expected, strict=True))
    ]


TOKENS = [
    '"',
    '""',
    ",",
    ";",
    "\t",
    "|",
    "\n",
    "\r\n",
    "\r",
    "\\",
    "\\n",
    '\\"',
    "\\N",
    " ",
    "a",
    "é",
    "7",
    "\ufeff",
]
TEXTS = (st.lists(st.sampled_from(TOKENS), max_size=8).map("".join) | st.text(max_size=10)).map("x{}".format)
PAIRS = st.lists(st.tuples(TEXTS, TEXTS), min_size=1, max_size=6)
POSTS = st.lists(
    st.sampled_from([", Secret", ",Secret", "\nSecret", "\n\nSecret", " Secret"]), max_size=3
).map(lambda parts: "Secret" + "".join(parts))


def read_bytes(directory, content, options):
    """Read in small splits, and verify that each has the row count that was planned."""
    (directory / "any.csv").write_bytes(content)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(splits, "SPLIT_ROWS", 4)
        plan = plan_inputs([str(directory / "any.csv")], options)
    if plan.errors:
        raise plan.errors[0]
    tables = [split.read() for split in plan.splits]
    assert list(map(len, tables)) == [split.row_count for split in plan.splits]
    return [row for table in tables for row in table.to_pylist()]


def test_split_that_holds_only_fragments_has_no_identifiers(tmp_path):
    content = f"{HEADER}\n0,a,b,\n1,Secret\n\n\nSecret,Secret, Secret\nSecret, Secret,deepl"
    assert get_identifiers(read_bytes(tmp_path, content.encode(), ReadOptions())) == {
        ("id", "0"),
        ("id", "1"),
    }


def check_standard_round_trip(directory, data):
    pairs, text = data.draw(PAIRS), io.StringIO()
    delimiter, quoting = (
        data.draw(st.sampled_from(",;|")),
        data.draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])),
    )
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows([("source", "target"), *pairs])
    rows = read_bytes(
        directory, text.getvalue().encode(data.draw(st.sampled_from(["utf-8", "utf-16"]))), ReadOptions()
    )
    assert [(row["source"], row["target"]) for row in rows] == pairs


def check_copy_round_trip(directory, data):
    pairs, table = data.draw(PAIRS), str.maketrans({"\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"})
    lines = [f"{source.translate(table)}\t{target.translate(table)}\t\\N\n" for source, target in pairs]
    rows = read_bytes(directory, "".join(["source\ttarget\tsystem\n", *lines]).encode(), ReadOptions())
    assert [(row["source"], row["target"], row["system"]) for row in rows] == [
        (*pair, None) for pair in pairs
    ]


def check_spark_round_trip(directory, data):
    def quote(text):
        return '"{}"'.format(re.sub(r'["\\]', r"\\\g<0>", text)) if re.search('[",\r\n]', text) else text

    pairs = data.draw(PAIRS)
    content = "".join(",".join(map(quote, cells)) + "\n" for cells in [("source", "target"), *pairs]).encode()
    rows = read_bytes(directory, content, ReadOptions(escapes="spark"))
    assert [(row["source"], row["target"]) for row in rows] == pairs


def check_arbitrary_bytes_lose_no_text(directory, data):
    """Each marker is in some row, whether that is valid or not, unless the whole file is refused."""
    tokens = data.draw(
        st.lists(st.sampled_from([*map(str.encode, TOKENS), b"\xff", b"\0", None]), max_size=30)
    )
    body = b"".join(token or b"<%d>" % index for index, token in enumerate(tokens))
    header = HEADER.replace(",", data.draw(st.sampled_from(",\t")))
    try:
        rows = read_bytes(directory, f"{header}\n".encode() + body, ReadOptions(encoding="utf-8"))
    except QEError as error:
        assert "opens a quote" in str(error)
        return
    if not any("has a sentence" in (row[READ_ERROR] or "") for row in rows):  # which is dropped on purpose
        assert re.findall(r"<\d+>", str(rows)) == re.findall(r"<\d+>", body.decode("latin-1"))


def check_unquoted_posts_reach_no_identifier(directory, data):
    """The rows are written as `",".join(cells)` writes them. One has fewer or more cells than the header."""
    posts = data.draw(
        st.lists(st.tuples(POSTS, POSTS, st.sampled_from(["deepl", ""])), min_size=1, max_size=5)
    )
    lines = [",".join([str(number), *cells]) for number, cells in enumerate([("a", "b\nSecret", ""), *posts])]
    rows = read_bytes(directory, "\n".join([HEADER, *lines]).encode(), ReadOptions())
    assert "Secret" not in str(get_identifiers(rows))


@pytest.mark.parametrize("example_count", [40, pytest.param(3_000, marks=pytest.mark.soak)])
@pytest.mark.parametrize(
    "check",
    [
        check_standard_round_trip,
        check_copy_round_trip,
        check_spark_round_trip,
        check_arbitrary_bytes_lose_no_text,
        check_unquoted_posts_reach_no_identifier,
    ],
)
def test_parser_property(tmp_path, check, example_count):
    @seed(20270108)
    @settings(max_examples=example_count, deadline=None, database=None, derandomize=False)
    @given(st.data())
    def run_check(data):
        check(tmp_path, data)

    run_check()
