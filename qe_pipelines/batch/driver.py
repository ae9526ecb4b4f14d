"""Runs a job up to the point where its result can be committed."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from importlib.metadata import version

from qe_core.base.errors import QEError
from qe_pipelines.batch.date_partitions import get_usual_row_count
from qe_pipelines.batch.executor import Executor
from qe_pipelines.batch.job import Job, WorkItem
from qe_pipelines.batch.judging import judge_shards
from qe_pipelines.batch.unscored import explain_unscored_rows, is_mostly_unscored
from qe_pipelines.monitoring import Summary
from qe_pipelines.outputs import get_partition_directory, partitions
from qe_pipelines.outputs.formatting import format_count
from qe_pipelines.outputs.staging import ERROR_SUFFIX, StagedOutput
from qe_pipelines.readers import InputPlan
from qe_pipelines.storage.locations import Location, wrap_write_errors
from qe_pipelines.storage.lock import LOCK_FILE

logger = logging.getLogger(__name__)

# Takes the total and the completed row count, and yields a callback for each further count.
type ProgressFactory = Callable[[int, int], AbstractContextManager[Callable[[int], object]]]


@dataclass(frozen=True)
class PendingCommit:
    """A run whose shards are all staged. The output directory is still locked."""

    job: Job
    inputs: InputPlan
    staging: StagedOutput
    runner: str
    summary: Summary
    reused_row_count: int
    usual_row_count: int  # 0 if unknown
    start_time: float

    def __str__(self) -> str:
        rows, seconds = format_count(self.staging.row_count), time.time() - self.start_time
        reused = f" ({self.reused_row_count:,} done by an earlier run)" if self.reused_row_count else ""
        return f"Wrote {rows}{reused} to {self.staging.directory} in {seconds:.1f} s."

    def commit(self, sidecar_files: Mapping[str, bytes]) -> None:
        """Replace the previous result with the staged shards, a manifest and `sidecar_files`."""
        options, end_time = self.job.options, time.time()
        scorer = options.model.get_scorer()
        metadata = {
            "version": version("forum-qe"),
            "content": options.content_type,
            "succeeded": not is_mostly_unscored(self.summary),
            "night": self.job.partition_date and self.job.partition_date.isoformat(),
            "inputs": self.inputs.row_counts,
            "columns": dict(self.job.read_options.columns),
            "model": scorer.signature,
            "policy": scorer.policy.signature,
            "pair": options.model.pair,
            "text": options.include_text,
            "runner": self.runner,
            "started": datetime.fromtimestamp(self.start_time, UTC).isoformat(timespec="seconds"),
            "finished": datetime.fromtimestamp(end_time, UTC).isoformat(timespec="seconds"),
            "seconds": round(end_time - self.start_time, 3),
            "rows": self.staging.row_count,
            "reused_rows": self.reused_row_count,
        }
        if not options.features_only:
            metadata |= {"verdicts": self.summary.verdict_counts, "flags": self.summary.flag_counts}
        if self.job.partition_date:
            root, shard_ids = self.staging.directory.parent, self.staging.completed_shards
            with wrap_write_errors(root):
                partitions.update_schema_file(root, list(map(self.staging.get_shard_file, shard_ids)))
                self.staging.commit(metadata, sidecar_files)
                partitions.update_schema_file(root)
        else:
            self.staging.commit(metadata, sidecar_files)


@contextmanager
def run_batch_job(
    job: Job, executor: Executor, output: Location, track_progress: ProgressFactory
) -> Iterator[PendingCommit]:
    """Stage the shards that earlier runs did not complete. The previous result stays until the commit."""
    start_time, partition_date = time.time(), job.partition_date
    if judge := job.options.model.get_scorer().second_opinion:
        judge.load_estimator()  # fails before any row is scored
    inputs = job.plan_inputs()
    job.validate_no_overlap(output, inputs)
    if partition_date and output.is_directory():
        job = _prepare_partitions(job, output, partition_date, inputs)
    usual_row_count = get_usual_row_count(output, partition_date)
    if usual_row_count and not job.allow_empty and not any(split.row_count for split in inputs.splits):
        raise QEError(
            f"The input has no rows, and earlier results in {output} have {usual_row_count:,}. Nothing was "
            "published. Check the export, or add --allow-empty if a night may have no translations."
        )
    items = job.make_work_items(inputs)
    shard_ids, content_type = [item.shard_id for item in items], job.options.content_type
    directory = get_partition_directory(output, partition_date) if partition_date else output

    with StagedOutput.open(directory, shard_ids, dated=partition_date is not None) as staging:
        previous = staging.previous_result.manifest if staging.previous_result else None
        if previous and previous["content"] != content_type:
            raise QEError(f"{directory} contains {previous['content']}. Write the {content_type} elsewhere.")
        pending = [item for item in items if item.shard_id not in staging.completed_shards]
        reused_row_count = staging.row_count
        with track_progress(sum(item.row_count for item in items), reused_row_count) as on_progress:
            executor.run(job.options, pending, staging.staging_directory, on_progress)
        staging.scan_completed_shards()
        if errors := [*map(str, inputs.errors), *_read_shard_errors(pending, staging)]:
            raise QEError("\n".join([*errors, "Nothing was published. A rerun reuses completed shards."]))
        inputs.validate_unchanged()
        if judge:
            judge_shards(judge, job.options, items, staging, track_progress)
        shards = (staging.completed_shards[shard_id] for shard_id in shard_ids)
        summary = Summary.merge(Summary.from_dict(shard.metadata) for shard in shards)
        if is_mostly_unscored(summary) and previous and previous["succeeded"]:
            raise QEError(f"{explain_unscored_rows(summary)} The earlier result in {directory} is unchanged.")
        yield PendingCommit(
            job, inputs, staging, executor.runner, summary, reused_row_count, usual_row_count, start_time
        )


def _prepare_partitions(job: Job, output: Location, partition_date: date, inputs: InputPlan) -> Job:
    """Recover the partitions in `output`, and return `job` with columns that are compatible with theirs."""
    if output.child(LOCK_FILE).exists():
        raise QEError(f"{output} contains undated output. Choose another --output for runs with --night.")
    with wrap_write_errors(output):
        partitions.recover_partitions(output)
    new_names = partitions.rename_conflicting_columns(output, partition_date, inputs.schema)
    for name, new_name in new_names.items():
        logger.warning(
            "Column %r has an incompatible type in other nights. It is stored as %r.", name, new_name
        )
    return replace(job, options=replace(job.options, renamed_columns=tuple(new_names.items())))


def _read_shard_errors(items: list[WorkItem], staging: StagedOutput) -> list[str]:
    """Return the distinct causes of the shards that are still missing."""
    missing = (item.shard_id for item in items if item.shard_id not in staging.completed_shards)
    files = [staging.staging_directory.child(shard_id + ERROR_SUFFIX) for shard_id in missing]
    default = f"Shards are missing from {staging.directory}. Every worker must see the same storage."
    return list(dict.fromkeys(file.read_bytes().decode() if file.exists() else default for file in files))
