"""Score histograms, which give the number of posts that any threshold would flag."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qe_core.base.schema import FAULTS, MODEL_FAULTS
from qe_pipelines.outputs.scored_dataset import JUDGE_SCORE_COLUMN, is_flagged

THRESHOLD_STEPS = 100  # thresholds are tried in hundredths
ALWAYS_FLAGGED = -1
_CHECK_CODES = pa.array([code for code in FAULTS if code not in MODEL_FAULTS])


def compute_score_steps(rows: pa.Table) -> np.ndarray:
    """Quantize scores: a threshold above its step flags a row. Rows flagged by a check get ALWAYS_FLAGGED.

    The policy applies to the judge's score in the rows that have one, so that score is used for them.
    """
    deciding_scores = pc.coalesce(rows[JUDGE_SCORE_COLUMN].cast(pa.float64()), rows["qe_score"])
    scores = deciding_scores.fill_null(ALWAYS_FLAGGED / THRESHOLD_STEPS).to_numpy()
    steps = np.floor(scores * THRESHOLD_STEPS).astype(np.int64)
    flags = rows["qe_flags"].combine_chunks()
    check_rows = pc.list_parent_indices(flags).filter(pc.is_in(flags.flatten(), _CHECK_CODES)).to_numpy()
    steps[check_rows[is_flagged(rows)[check_rows]]] = ALWAYS_FLAGGED
    return steps


@dataclass
class ScoreHistogram:
    """For each pair, the row count at each step, starting from ALWAYS_FLAGGED."""

    flagged: dict[str, list[int]] = field(default_factory=dict)
    passed: dict[str, list[int]] = field(default_factory=dict)

    def add(self, pairs: pa.ChunkedArray, steps: np.ndarray, flagged: np.ndarray, passed: np.ndarray) -> None:
        encoded = pairs.combine_chunks().dictionary_encode()
        pair_indices = encoded.indices.to_numpy()
        for index in np.unique(pair_indices[flagged | passed]):
            pair = encoded.dictionary[index].as_py()
            for counts, row_mask in ((self.flagged, flagged), (self.passed, passed)):
                bins = steps[row_mask & (pair_indices == index)] - ALWAYS_FLAGGED
                counts[pair] = (
                    np.bincount(bins, minlength=THRESHOLD_STEPS + 2) + counts.get(pair, 0)
                ).tolist()

    def get_effective_step(self, pair: str, step: int, *, flagged: bool) -> int:
        """A flagged row that scores higher than one that passed was flagged by a check."""
        return ALWAYS_FLAGGED if flagged and any(self.passed[pair][: step - ALWAYS_FLAGGED]) else step

    def count_flagged_by_threshold(self, pair: str) -> np.ndarray:
        """Entry t is the number of rows flagged by the threshold t / THRESHOLD_STEPS."""
        counts = np.array(self.passed[pair])
        for step, row_count in enumerate(self.flagged[pair], ALWAYS_FLAGGED):
            counts[self.get_effective_step(pair, step, flagged=True) - ALWAYS_FLAGGED] += row_count
        return counts.cumsum()[:-1]
