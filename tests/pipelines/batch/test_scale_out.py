import gzip
import os
import sys
from contextlib import ExitStack
from pathlib import Path
from subprocess import DEVNULL, PIPE

import pyarrow.parquet as pq
import pytest

from qe_core.model.persistence import get_builtin_path
from qe_pipelines.outputs import open_result
from qe_pipelines.storage.locations import Location
from tests.support.cli import QE_EXECUTABLE, assert_same_results, run_cli, start_process, write_export
from tests.support.servers import find_free_port, wait_until

STARTER = "--model", "starter"
DASK = Path(sys.executable).with_name("dask")


@pytest.fixture
def cluster(tmp_path):
    """A scheduler's address and its two worker processes, all on loopback."""
    distributed = pytest.importorskip("distributed", reason="needs the dask extra")
    port = find_free_port()
    address = f"tcp://127.0.0.1:{port}"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = [DASK, "worker", address, *local, "--nthreads", 1, "--no-nanny", "--local-directory", tmp_path]
    with ExitStack() as stack:
        stack.enter_context(start_process(DASK, "scheduler", *local, "--port", port, stderr=DEVNULL))
        workers = [stack.enter_context(start_process(*worker, stderr=DEVNULL)) for _ in range(2)]
        with distributed.Client(address, timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
        yield address, workers


def upload_directory(directory, address):
    for file in filter(Path.is_file, directory.rglob("*")):
        Location.from_uri(address).child(str(file.relative_to(directory))).write_bytes(file.read_bytes())


def test_dask_on_object_storage_equals_the_local_runner(bucket, cluster, tmp_path, capsys):
    upload_directory(write_export(tmp_path / "in", files=5), f"{bucket}/in")
    upload_directory(get_builtin_path() / "starter", f"{bucket}/model")
    dask_options = ["--runner", "dask", "--scheduler", cluster[0], "--model", f"{bucket}/model"]
    assert run_cli("score", f"{bucket}/in/*.parquet", "--output", f"{bucket}/out", *dask_options) == 0
    assert run_cli("score", *STARTER, tmp_path / "in", "--output", tmp_path / "out") == 0

    remote, local = open_result(f"{bucket}/out"), open_result(tmp_path / "out")
    assert pq.read_table(f"{bucket}/out") == pq.read_table(tmp_path / "out")
    assert remote.manifest["flags"] == local.manifest["flags"]
    side_files = [remote.location.child(name).read_bytes() for name in remote.manifest["side_files"]]
    outputs = [capsys.readouterr(), remote.manifest, *side_files]
    for secret in (os.environ["AWS_ACCESS_KEY_ID"], os.environ["AWS_SECRET_ACCESS_KEY"], "neighbour"):
        assert secret not in str(outputs)


def test_nights_of_compressed_text_on_object_storage(bucket, s3_server):
    content = gzip.compress("source,target\nThank you very much,Merci à vous\n".encode())
    Location.from_uri(f"{bucket}/2027-01-01.csv.gz").write_bytes(content)
    output = f"{bucket}/out?endpoint_override={s3_server}"
    for _ in range(2):
        assert (
            run_cli(
                "score", *STARTER, bucket + "/{night}.csv.gz", "--night", "2027-01-01", "--output", output
            )
            == 0
        )
    assert open_result(f"{bucket}/out/qe_night=2027-01-01").manifest["reused_rows"] == 1


def test_beam_options_reach_the_runner(tmp_path, monkeypatch):
    from apache_beam.options.pipeline_options import GoogleCloudOptions
    from apache_beam.runners import runner
    from apache_beam.runners.portability.fn_api_runner import FnApiRunner

    projects = []

    class Recording(FnApiRunner):
        def run_pipeline(self, pipeline, options):
            projects.append(options.view_as(GoogleCloudOptions).project)
            return super().run_pipeline(pipeline, options)

    monkeypatch.setattr(runner, "Recording", Recording, raising=False)
    runner_options = ["--runner", "apache_beam.runners.runner.Recording", "--beam", "project=forum"]
    assert (
        run_cli(
            "score", *STARTER, write_export(tmp_path / "in"), "--output", tmp_path / "out", *runner_options
        )
        == 0
    )
    assert (projects, len(pq.read_table(tmp_path / "out"))) == (["forum"], 60)


@pytest.mark.soak
def test_killed_dask_worker_loses_no_row(cluster, tmp_path, starter):
    address, workers = cluster
    source, output = write_export(tmp_path / "in", files=40, rows=1_000), tmp_path / "out"
    with start_process(
        QE_EXECUTABLE,
        "score",
        *STARTER,
        source,
        "--output",
        output,
        "--runner",
        "dask",
        "--scheduler",
        address,
        stdout=PIPE,
    ) as run:
        wait_until(lambda: len(list(output.glob("_work/*.shard"))) >= 4)
        workers[0].kill()
        assert len(list(output.glob("_work/*.shard"))) in range(4, 40)
        assert run.wait(300) == 0
    assert_same_results(pq.read_table(output), starter.score(pq.read_table(source)))
