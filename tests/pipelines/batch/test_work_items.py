import os
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from qe_pipelines.batch.executor import Executor
from qe_pipelines.batch.job import Job
from qe_pipelines.outputs import open_result
from qe_pipelines.runtime.scorer_cache import ModelSettings
from qe_pipelines.runtime.scoring_options import ScoringOptions
from tests.support.cli import run_cli, write_export

NEURAL_MODEL = Path(__file__).parents[2] / "formats" / "model-1-semantic"


@pytest.mark.parametrize(("model", "item_count", "worker_count"), [("starter", 1, 0), (NEURAL_MODEL, 16, 4)])
def test_work_is_divided_by_model_cost(tmp_path, monkeypatch, model, item_count, worker_count):
    pytest.importorskip("ctranslate2", reason="needs the neural runtime")
    monkeypatch.setattr(os, "process_cpu_count", lambda: 4)
    options = ScoringOptions(ModelSettings.from_options(model).pin_signatures())
    job = Job(options, [str(write_export(tmp_path, 1, 3000))])
    items = job.make_work_items(job.plan_inputs())
    assert len({item.shard_id for item in items}) == item_count
    assert [item.row_count for item in items] == [len(item.split.read()) for item in items]
    assert Executor().choose_worker_count(options, items) == worker_count


def test_sliced_splits_give_same_result_and_are_reused(tmp_path, monkeypatch, starter):
    monkeypatch.setattr("qe_pipelines.batch.job.get_relative_cost", lambda options: 3000)
    export, output = write_export(tmp_path / "in", 2, 20), tmp_path / "out"
    for reused_row_count in (0, 40):
        assert run_cli("score", export, "--model", "starter", "--workers", 1, "--output", output) == 0
        manifest = open_result(output).manifest
        assert (len(manifest["parts"]), manifest["reused_rows"]) == (6, reused_row_count)
        assert pq.read_table(output) == starter.score(pq.read_table(export))
