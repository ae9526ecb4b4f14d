import csv
import io
import json

import pytest

from tests.support.cli import run_cli
from tests.support.results import make_scored_post, write_scored_posts


@pytest.fixture
def scores(tmp_path):
    rows = [
        make_scored_post("good", views=1),
        make_scored_post("formula", 0.3, "omission", "addition", source="=1+1", target='é, "a"\nb', views=-2),
        make_scored_post("link", 0.01, "link_mismatch"),
    ]
    return write_scored_posts(tmp_path / "scores", rows, rows_per_part=1)


@pytest.mark.parametrize(
    ("options", "ids"), [([], ["formula", "link"]), (["--flag", "link_mismatch"], ["link"])]
)
def test_json_lines_have_flagged_rows(scores, options, ids, capsys):
    assert run_cli("flagged", scores, *options) == 0
    assert [json.loads(line)["id"] for line in capsys.readouterr().out.splitlines()] == ids


def test_csv_cells_are_text(scores, capsys):
    assert run_cli("flagged", scores, "--format", "csv") == 0
    first, _ = csv.DictReader(io.StringIO(capsys.readouterr().out.removeprefix("\ufeff")))
    assert [first[name] for name in ("id", "source", "target", "views", "qe_flags")] == [
        "formula",
        "'=1+1",
        'é, "a"\nb',
        "-2",
        "omission | addition",
    ]
