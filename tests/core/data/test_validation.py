import pyarrow as pa
import pytest

from qe_core.data.validation import find_incomplete_rows


@pytest.mark.parametrize(
    ("column", "entries"),
    [
        ([["a", "b"], ["a", None], None, ["a", "b", "c"]], 2),
        ([[b"a"], [b"caf\xe9"], [], [b"caf\xe9", b"b"]], 1),
        ([b"a", b"caf\xe9", None, b"b"], 1),
        ([0.5, float("nan"), None, 2.0], 1),
        ([1, None, None, 2], 1),
    ],
)
def test_row_with_too_few_valid_entries_is_incomplete(column, entries):
    assert list(find_incomplete_rows(pa.table({"extra": column}), {"extra": entries})) == [1, 2]
