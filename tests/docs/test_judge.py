"""The judge's examples, against a stand-in endpoint and a tiny MetricX."""

import pyarrow.parquet as pq
import pytest

from tests.docs.pages import parametrize_examples
from tests.docs.shell import run_example
from tests.support import toy_metricx
from tests.support.judge import start_judge_server


def count_judged_rows(directory):
    return pq.read_table(directory)["qe_judge_status"].to_pylist().count("ok")


@parametrize_examples("qe score .* --judge https://")
def test_llm_judge(code, directory):
    pytest.importorskip("openai", reason="needs the extra `judge`")
    with start_judge_server() as server:
        run_example(code, directory, {"https://llm.example.org/v1": server.url})
    assert count_judged_rows(directory / "scores") == 6


@pytest.mark.soak
@parametrize_examples("qe score .* --judge metricx-24")
def test_metricx(code, directory):
    pytest.importorskip("torch", reason="needs the extra `metricx`")
    (checkpoint := directory / "checkpoint").mkdir()
    toy_metricx.save_checkpoint(checkpoint)
    replacements = {"--model metricx-24": f"--model {checkpoint}", "10%": f"10% --judge-model {checkpoint}"}
    run_example(code, directory, replacements)
    assert count_judged_rows(directory / "judged") == 12
    assert pq.read_table(directory / "scores")["qe_metricx"].null_count == 0
