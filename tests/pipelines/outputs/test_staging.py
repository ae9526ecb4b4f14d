from contextlib import suppress
from itertools import count

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from qe_core.base.errors import QEError
from qe_pipelines.outputs import open_result
from qe_pipelines.outputs.staging import SHARD_SUFFIX, StagedOutput
from qe_pipelines.storage import lock
from qe_pipelines.storage.locations import Location
from qe_pipelines.storage.parts import write_part
from tests.support.crashes import Crash, crash_at_step

OLD, NEW = ["a" * 16, "b" * 16, "c" * 16], ["a" * 16, "d" * 16]


def publish_shards(directory, shards):
    with StagedOutput.open(directory, shards, dated=False) as staging:
        for shard in set(shards) - set(staging.completed_shards):
            write_part(
                staging.staging_directory.child(shard + SHARD_SUFFIX), pa.table({"shard": [shard]}), dict
            )
        staging.scan_completed_shards()
        staging.commit({}, {"_side.txt": " ".join(shards).encode()})


def read_directory(directory):
    with suppress(pa.ArrowInvalid):
        return pq.read_table(directory.path, filesystem=directory.filesystem)["shard"].to_pylist()


def test_crash_at_any_step_gives_complete_result_or_read_error(tmp_path, monkeypatch):
    outcomes = []
    for step_count in count():
        directory = Location.from_uri(tmp_path / str(step_count))
        publish_shards(directory, OLD)
        with monkeypatch.context() as patch, suppress(Crash):
            crash_at_step(patch, step_count)
            publish_shards(directory, NEW)
            break
        outcomes.append(read_directory(directory))
        assert outcomes[-1] in (OLD, NEW, None)
        assert open_result(directory).dataset().to_table()["shard"].to_pylist() in (OLD, NEW)

        with StagedOutput.open(
            directory, ["e" * 16], dated=False
        ):  # a run that replays the journal, then fails
            pass
        assert (
            " ".join(read_directory(directory)).encode()
            == open_result(directory).location.child("_side.txt").read_bytes()
        )
    assert all(outcome in outcomes for outcome in (OLD, None, NEW))


def test_unfinished_first_run_is_unreadable(tmp_path):
    directory = Location.from_uri(tmp_path)
    with StagedOutput.open(directory, OLD, dated=False):
        pass
    assert read_directory(directory) is None
    with pytest.raises(QEError, match="no finished result"):
        open_result(directory)


@pytest.fixture(params=["disk", "s3"])
def directory(request, tmp_path):
    return Location.from_uri(
        tmp_path if request.param == "disk" else f"{request.getfixturevalue('bucket')}/out"
    )


def test_lock_excludes_second_writer(directory):
    publish_shards(directory, OLD)
    with StagedOutput.open(directory, OLD, dated=False), pytest.raises(lock.LockedError):
        publish_shards(directory, NEW)
    assert read_directory(directory) == OLD
    publish_shards(directory, NEW)
    assert read_directory(directory) == NEW


def test_expired_lease_can_be_acquired(bucket, monkeypatch):
    directory = Location.from_uri(f"{bucket}/out")
    with lock.lock_directory(directory) as check:
        check()
        monkeypatch.setattr(lock, "LEASE_SECONDS", 0)
        with lock.lock_directory(directory), pytest.raises(lock.LockedError, match="lost its lease"):
            check()
