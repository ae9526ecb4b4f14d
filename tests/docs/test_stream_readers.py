"""The examples that read a stream's directory."""

import shutil

from tests.docs.pages import ROOT, parametrize_examples
from tests.docs.shell import run_example


@parametrize_examples(r'(?s)import duckdb\n.*"live"')
def test_stream_directory_is_read(code, tmp_path):
    shutil.copytree(ROOT / "tests/formats/stream-1", tmp_path / "live")
    run_example(code, tmp_path, language="python")
