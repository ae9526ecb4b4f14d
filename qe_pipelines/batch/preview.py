"""Scores in this process, without an output directory."""

from qe_core.base.errors import QEError
from qe_pipelines.batch.job import Job
from qe_pipelines.batch.judging import judge_batches
from qe_pipelines.monitoring import Summary
from qe_pipelines.outputs.sink import Sink
from qe_pipelines.runtime.table_batch import TableBatch


def run_preview(job: Job, sink: Sink) -> Summary:
    """Write the scored rows to `sink` in input order, and return their summary."""
    inputs, summary = job.plan_inputs(), Summary()
    if inputs.errors:
        raise QEError("\n".join(map(str, inputs.errors)))

    def write_batch(batch: TableBatch) -> None:
        nonlocal summary
        summary = Summary.merge([summary, batch.summary])
        sink.write_batch(job.options.prepare_output(batch.table))

    from qe_pipelines.batch.pipeline import make_scoring_transform
    from qe_pipelines.runtime.beam.in_process_runner import run_in_process

    items, transform = job.make_work_items(inputs), make_scoring_transform(job.options, None)
    if judge := job.options.model.get_scorer().second_opinion:  # its budget needs every score first
        judge.load_estimator()
        batches: list[TableBatch] = []
        run_in_process(items, transform, batches.append)
        for batch in judge_batches(judge, batches):
            write_batch(batch)
    else:
        run_in_process(items, transform, write_batch)
    inputs.validate_unchanged()
    return summary
