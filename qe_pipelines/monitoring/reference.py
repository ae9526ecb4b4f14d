"""A pinned baseline: stored results that the user chose as the reference for drift detection."""

from collections.abc import Sequence

from qe_core.base.errors import QEError
from qe_pipelines.monitoring.baseline import Baseline
from qe_pipelines.monitoring.run_record import RunRecord, read_run_record
from qe_pipelines.storage.locations import Location


def read_reference(directories: Sequence[str]) -> list[RunRecord]:
    records = []
    for directory in map(Location.from_uri, directories):
        if (record := read_run_record(directory)) is None:
            raise QEError(f"--reference {directory} has no _summary.json. Give the directory of one night.")
        records.append(record)
    return records


def make_pinned_baseline(
    records: Sequence[RunRecord], model_signature: str, policy_signature: str
) -> Baseline:
    """Raise `QEError` unless all `records` have these signatures."""
    if any(record.signatures != (model_signature, policy_signature) for record in records):
        raise QEError(
            "The reference was scored with another model or policy, so recent results are used instead. "
            "Score its posts again to keep it."
        )
    return Baseline(tuple(record.summary for record in records))
