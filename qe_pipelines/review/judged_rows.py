"""The answers of a judge in stored results, as model-labelled training rows."""

from collections.abc import Iterator

import pyarrow.compute as pc

from qe_core.base.errors import QEError
from qe_pipelines.outputs.formatting import format_value
from qe_pipelines.outputs.scored_dataset import JUDGE_SCORE_COLUMN, find_scored_datasets
from qe_pipelines.review.training import MODEL_LABELLED, make_labelled_row

_MAJOR_ERROR_BELOW = 0.5
_COLUMNS = ("id", "thread_id", "system", "source", "target", "qe_pair", JUDGE_SCORE_COLUMN)


def read_judged_rows(directory: str) -> Iterator[dict]:
    """Yield the judged rows of every night in `directory`, oldest first."""
    required = {"source", "target", JUDGE_SCORE_COLUMN}
    datasets = [
        scored for scored in find_scored_datasets(directory) if required <= set(scored.dataset.schema.names)
    ]
    if not datasets:
        raise QEError(f"{directory} has no judged rows with text. Score with --judge, and without --no-text.")
    for batch in (batch for scored in datasets for batch in scored.iter_batches(_COLUMNS)):
        for post in batch.filter(pc.is_valid(batch[JUDGE_SCORE_COLUMN])).to_pylist():
            post |= {side: format_value(post[side]) for side in ("source", "target")}
            yield make_labelled_row(post, post[JUDGE_SCORE_COLUMN] >= _MAJOR_ERROR_BELOW, MODEL_LABELLED)
