import shlex
import shutil
import time

import pyarrow as pa
import pytest

from qe_core.base.errors import QEError
from qe_core.clients import translation_command
from qe_core.data.back_translation import add_back_translations


def back_translate(targets, command, **columns):
    return add_back_translations(pa.table({"target": targets, **columns}), command)[
        "back_translations"
    ].to_pylist()


def test_line_breaks_are_kept_across_batches(monkeypatch):
    monkeypatch.setattr(translation_command, "LINE_BATCH_SIZE", 2)
    targets = ["un\r\n\r\ndeux", "", None, "$(trois); été", "un", "quatre\u2028cinq"]
    expected = [["UN\n\nDEUX"], [""], [""], ["$(TROIS); éTé"], ["UN"], ["QUATRE\nCINQ"]]
    assert back_translate(targets, "tr a-z A-Z") == expected


def test_command_may_drop_blank_lines():
    assert back_translate(["a", "b"], "grep .") == [["a"], ["b"]]


def test_existing_back_translations_are_kept():
    existing = [["kept", "too"], None, [], [None]]
    assert back_translate(list("abcd"), "cat", back_translations=existing) == [
        ["kept", "too"],
        ["b"],
        ["c"],
        ["d"],
    ]
    assert back_translate(["a"], "false", back_translations=["kept"]) == [["kept"]]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("no-such-engine", "Cannot run no-such-engine"),
        ("false", "exit code 1"),
        ("true", "wrote nothing"),
        ("head -n 2", "given 5 lines and wrote 2"),
        ("tr a '\\377'", "UTF-8"),
        ("cat 'unclosed", "quotes"),
        (" ", "blank"),
    ],
)
def test_failing_command_raises_error(command, message):
    with pytest.raises(QEError, match=message):
        back_translate(["a", "b", "c"], command)


def test_timeout_kills_process_group(monkeypatch, tmp_path):
    monkeypatch.setattr(translation_command, "TIMEOUT_SECONDS", 0.1)
    marker_file = tmp_path / "late"
    with pytest.raises(QEError, match="was stopped"):
        back_translate(["a"], shlex.join(["sh", "-c", f"(sleep 0.8; touch {marker_file}) & wait"]))
    time.sleep(1)
    assert not marker_file.exists()


@pytest.mark.skipif(not shutil.which("apertium"), reason="needs apertium-eng-spa")
def test_apertium_keeps_posts_separate():
    translations = back_translate(["la casa", "roja", "El perro come."], "apertium -u spa-eng")
    assert [text.lower() for [text] in translations] == ["the house", "red", "the dog eats."]
