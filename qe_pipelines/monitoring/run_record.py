"""`_summary.json`: the monitoring data of a run, read by the next run and by the report.

Each record includes its baseline, so the next run reads one small file and old results can be deleted.
"""

import json
from dataclasses import dataclass
from datetime import UTC, date, datetime
from itertools import starmap

from qe_core.base.errors import QEError
from qe_pipelines.monitoring.baseline import Baseline
from qe_pipelines.monitoring.drift import Drift, SignalChange
from qe_pipelines.monitoring.summary import Group, Summary
from qe_pipelines.storage.locations import Location
from qe_pipelines.storage.versions import validate_format_version

SUMMARY_FILE = "_summary.json"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class RunRecord:
    partition_date: date | None
    end_time: float
    model_signature: str
    policy_signature: str
    summary: Summary
    drifts: list[Drift]
    baseline: Baseline  # the rolling baseline before this run
    reference: Baseline | None = None  # the pinned baseline, which takes precedence

    @property
    def date(self) -> date:
        return self.partition_date or datetime.fromtimestamp(self.end_time, UTC).date()

    @property
    def signatures(self) -> tuple[str, str]:
        return self.model_signature, self.policy_signature

    def to_bytes(self) -> bytes:
        stored = {
            "format": FORMAT_VERSION,
            "night": self.partition_date and self.partition_date.isoformat(),
            "ended": self.end_time,
            "model": self.model_signature,
            "policy": self.policy_signature,
            "drifts": list(map(_serialize_drift, self.drifts)),
            "summary": self.summary.to_dict(),
            "baseline": [run.to_dict() for run in self.baseline.history],
            "pending": self.baseline.pending.to_dict(),
            "reference": self.reference and [run.to_dict() for run in self.reference.history],
        }
        return json.dumps(stored, separators=(",", ":")).encode()

    @classmethod
    def read(cls, file: Location) -> RunRecord:
        stored = json.loads(file.read_bytes())
        validate_format_version(stored, FORMAT_VERSION, file)
        return cls(
            stored["night"] and date.fromisoformat(stored["night"]),
            stored["ended"],
            stored["model"],
            stored["policy"],
            Summary.from_dict(stored["summary"]),
            list(map(_deserialize_drift, stored["drifts"])),
            Baseline(
                tuple(map(Summary.from_dict, stored["baseline"])),
                Summary.from_dict(stored.get("pending") or Summary().to_dict()),
            ),
            Baseline(tuple(map(Summary.from_dict, stored["reference"]))) if stored["reference"] else None,
        )


def read_run_record(location: str | Location) -> RunRecord | None:
    """Return the record in the directory `location`, or None if it has no finished run."""
    path = Location.from_uri(location).child(SUMMARY_FILE)
    try:
        return RunRecord.read(path)
    except FileNotFoundError, NotADirectoryError:
        return None
    except OSError as error:
        raise QEError(f"Cannot read {path}: {error}") from error
    except (ValueError, LookupError, TypeError) as error:
        raise QEError(f"{path} is corrupt. Score that night again to rewrite it.") from error


def _serialize_drift(drift: Drift) -> dict:
    return {
        "group": drift.group,  # named tuples are stored as arrays, in field order
        "state": drift.state,
        "quality": drift.quality,
        "traffic": drift.traffic,
        "expected_flagged": drift.expected_flagged_ratio,
        "new_system": drift.is_new_system,
        "pooled": drift.is_pooled,
        "silent": drift.is_silent,
        "message": str(drift),
    }


def _deserialize_drift(stored: dict) -> Drift:
    quality, traffic = (tuple(starmap(SignalChange, stored[kind])) for kind in ("quality", "traffic"))
    group = Group(*stored["group"])
    flags = stored["new_system"], stored.get("pooled", False), stored.get("silent", False)
    return Drift(group, stored["state"], quality, traffic, stored["expected_flagged"], *flags)
