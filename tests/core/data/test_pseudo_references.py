import pyarrow as pa

from qe_core.data.pseudo_references import fill_pseudo_references


def make_table(*rows, **columns):
    names = ("source", "system", "target")
    return pa.table(dict(zip(names, map(list, zip(*rows, strict=True)), strict=True)) | columns)


def test_each_row_gets_two_other_systems_sorted_by_name():
    rows = [("hi", name, name.upper()) for name in "dcba"] + [
        ("hi", "a", "again"),
        ("bye", "a", "X"),
        ("hi", None, "?"),
    ]
    filled = fill_pseudo_references(make_table(*rows))["pseudo_references"].to_pylist()
    assert filled == [["A", "B"], ["A", "B"], ["A", "C"], ["B", "C"], ["B", "C"], [], []]


def test_target_languages_are_separate_and_existing_entries_are_kept():
    rows = make_table(
        ("hi", "a", "salut"), ("hi", "b", "hallo"), ("hi", "c", "coucou"),
        target_lang=["fr", "de", "FR"], pseudo_references=[None, None, ["mine"]],
    )  # fmt: skip
    assert fill_pseudo_references(rows)["pseudo_references"].to_pylist() == [["coucou"], [], ["mine"]]


def test_same_system_gives_no_pseudo_reference():
    rows = make_table(("hi", "a", "salut"), ("hi", "a", "coucou"))
    for table in (rows, rows.drop_columns("system"), rows[:0]):
        assert fill_pseudo_references(table) == table
