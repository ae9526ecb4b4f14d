import pyarrow.parquet as pq
import pytest

from tests.support.cli import run_cli
from tests.support.judge import start_judge_server

pytest.importorskip("openai", reason="needs the extra `judge`")


def test_stream_judges_rows_below_the_threshold(redis, tmp_path):
    targets = ["Mon imprimante ne fonctionne plus.", "Le chat dort dans le jardin."]
    redis.send("posts", [{"source": "My printer stopped working.", "target": target} for target in targets])
    with start_judge_server() as server:
        options = ("--judge", server.url, "--judge-model", "stand-in", "--judge-cache", tmp_path / "cache")
        options += ("--model", "starter", "--pair", "en-fr", "--until-empty", "--output", tmp_path / "output")
        assert run_cli("stream", redis.get_url("posts"), *options) == 0
    assert [item["translation"] for item in server.items] == targets[1:]
    rows = pq.read_table(tmp_path / "output").to_pydict()
    assert (rows["qe_judge_status"], rows["qe_verdict"]) == (["not_selected", "ok"], ["pass", "pass"])
