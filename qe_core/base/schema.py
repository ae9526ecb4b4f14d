"""The result schema: fault codes, verdicts and the columns that hold them."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

FAULTS = (
    "empty_target",
    "untranslated",
    "wrong_language",
    "omission",
    "addition",
    "repetition",
    "unrelated",
    "llm_artifact",
    "number_mismatch",
    "link_mismatch",
    "code_changed",
    "markup_broken",
    "negation_mismatch",
    "garbled_text",
    "term_mismatch",
    "profanity_added",
    "mistranslation",
    "low_quality",
)
# The faults that a model reports, and that so depend on `qe_score`.
MODEL_FAULTS = ("mistranslation", "unrelated", "omission", "addition", "repetition", "low_quality")
NOTES = ("noisy_source", "nothing_to_translate", "wrong_source_language", "link_localized")
UNSCORED_REASONS = ("unsupported_pair", "bad_row", "too_long")
CODES = FAULTS + NOTES + UNSCORED_REASONS

VERDICTS = ("pass", "review", "fail", "unscored")
FLAGGED = ("review", "fail")
ERROR_PROBABILITY = "qe_error_probability"
RESULT_COLUMNS = (
    "qe_score", "qe_verdict", "qe_flags", "qe_findings", "qe_segments", "qe_pair", "qe_model", "qe_policy",
    ERROR_PROBABILITY,
    "qe_local_verdict", "qe_local_flags", "qe_judge", "qe_judge_status", "qe_judge_score", "qe_metricx",
)  # fmt: skip
SEVERITIES = ("note", "review", "fail")

# A reader that cannot parse a row gives the cause in this column, and the row becomes a `bad_row`.
READ_ERROR = "qe_read_error"

_TEXT, _OFFSET = pa.string(), pa.int32()
FINDING = pa.struct(
    {"code": _TEXT, "severity": _TEXT, "side": _TEXT, "start": _OFFSET, "end": _OFFSET, "message": _TEXT}
)
SEGMENT = pa.struct(
    {
        "source_start": _OFFSET,
        "source_end": _OFFSET,
        "target_start": _OFFSET,
        "target_end": _OFFSET,
        "score": pa.float64(),
    }
)

type SideName = Literal["source", "target"]
SIDES: tuple[SideName, SideName] = ("source", "target")


class Finding(NamedTuple):
    """A fault or note in one row. `start` and `end` are character offsets in that side's original text."""

    row: int
    code: str
    side: SideName
    start: int
    end: int
    message: str


@dataclass(frozen=True)
class ScoringResult:
    """Scored rows with the statistics that monitoring reads. Each array has one entry for each row."""

    table: pa.Table
    pairs: pa.Array  # such as "en-fr": the model's pair if it has one, else the row's
    input_statistics: dict[str, np.ndarray]  # of the source: "tokens", and the rates "noise" and "unknown"
    is_swapped: np.ndarray  # the source is in the target language, and the target in the source language
    stage_seconds: dict[str, float]
    judge_counts: dict[str, int] = field(default_factory=dict)  # see `SecondOpinion.judge_rows`


def find_result_columns(schema: pa.Schema) -> list[str]:
    """Return the columns that an earlier run added. A user's own columns may also start with `qe_`."""
    names = set(schema.names) if "qe_model" in schema.names else set()
    result_names = set(RESULT_COLUMNS)
    for suffixes in (("", "_low", "_high"), ("", "_probabilities")):  # those of a label
        groups = ({name + suffix for suffix in suffixes} for name in names if name.startswith("qe_"))
        result_names.update(*(group for group in groups if group <= names))
    return sorted(names & result_names)
