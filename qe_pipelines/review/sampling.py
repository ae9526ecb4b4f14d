"""Sampling for review: the worst posts, and a stratified random sample of all the others."""

import hashlib
import logging
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qe_core.base.errors import QEError, format_suggestion
from qe_pipelines.outputs.formatting import format_value
from qe_pipelines.outputs.scored_dataset import (
    JUDGE_SCORE_COLUMN,
    POST_COLUMNS,
    VERDICT_COLUMNS,
    ScoredDataset,
    compute_priority,
    is_flagged,
)
from qe_pipelines.review.row_selection import SIGNATURE_COLUMNS, select_current_rows
from qe_pipelines.review.score_histogram import ScoreHistogram, compute_score_steps

# Misses are likeliest just above the threshold, so those posts are sampled apart from the clear passes.
CLEAR_PASS_SCORE = 0.75
_LOGGER = logging.getLogger(__name__)
FLAGGED_STRATA, PASSED_STRATA = ("top", "flagged"), ("near", "clear")
_COLUMNS = tuple(dict.fromkeys((*VERDICT_COLUMNS, *POST_COLUMNS, *SIGNATURE_COLUMNS, "url")))


@dataclass(frozen=True)
class ReviewSample:
    posts: list[dict]  # each with its `item` and its `stratum`
    stratum_sizes: dict[str, int]  # scored rows per stratum
    score_histogram: ScoreHistogram

    @property
    def signature(self) -> tuple[str, str] | None:
        """The model and policy of the posts, or None if a stored sample has several."""
        signatures = {(post["qe_model"], post["qe_policy"]) for post in self.posts}
        return signatures.pop() if len(signatures) == 1 else None


class _BottomK:
    """The rows with the lowest keys so far."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.keys = np.empty(0)
        self.posts: list[dict] = []

    def add(self, rows: pa.Table, keys: np.ndarray, row_mask: np.ndarray) -> None:
        indices = np.flatnonzero(row_mask)
        merged = np.concatenate([self.keys, keys[indices]])
        kept = np.sort(np.argsort(merged, kind="stable")[: self.limit])
        old, new = kept[kept < len(self.keys)], kept[kept >= len(self.keys)] - len(self.keys)
        self.posts = [self.posts[index] for index in old] + rows.take(indices[new]).to_pylist()
        self.keys = merged[kept]

    def get_sorted_posts(self) -> list[dict]:
        return [self.posts[index] for index in np.argsort(self.keys, kind="stable")]


def sample_posts(
    scored: ScoredDataset, *, top_count: int, sample_size: int, weight: str | None = None, seed: int = 0
) -> ReviewSample:
    """Draw the sample. The numeric column `weight` scales the priority by which the top posts are chosen."""
    names = scored.dataset.schema.names
    if not {"source", "target"} <= set(names):
        raise QEError(f"{scored.location} has no text to review. Score again without --no-text.")
    if weight is not None and weight not in names:
        raise QEError(
            f"{scored.location} has no column {weight!r} to weigh by. {format_suggestion(weight, names)}"
        )

    selection = select_current_rows(scored)
    if count := selection.other_signature_count:
        _LOGGER.warning("Left out %d rows of another model or policy than the newest row's.", count)
    if count := selection.duplicate_count:
        _LOGGER.warning("Left out %d rows that repeat a message.", count)
    rng = np.random.default_rng(seed)
    # The flagged stratum is oversampled, because its rows may also be among the top posts.
    heaps = {"top": _BottomK(top_count), "flagged": _BottomK(top_count + sample_size)}
    heaps |= {stratum: _BottomK(sample_size) for stratum in PASSED_STRATA}
    sizes, score_histogram, row_count = Counter[str](), ScoreHistogram(), 0
    columns = dict.fromkeys(filter(None, (*_COLUMNS, JUDGE_SCORE_COLUMN, weight)))
    for rows in scored.iter_batches(list(columns)):
        weights = _parse_weights(rows[weight], weight) if weight else np.zeros(len(rows))
        steps = compute_score_steps(rows)
        extras = {"row": np.arange(row_count, row_count + len(rows)), "step": steps, "weight": weights}
        rows = pa.table({name: rows[name] for name in _COLUMNS} | extras)
        is_selected = selection.mask[row_count : row_count + len(rows)]
        row_count += len(rows)
        rows, steps, weights = rows.filter(is_selected), steps[is_selected], weights[is_selected]
        flagged, passed = is_flagged(rows), pc.equal(rows["qe_verdict"], "pass").to_numpy()
        score_histogram.add(rows["qe_pair"], steps, flagged, passed)
        clear = rows["qe_score"].fill_null(1.0).to_numpy() >= CLEAR_PASS_SCORE
        heaps["top"].add(rows, -compute_priority(rows) * (1 + weights), flagged)
        random_keys = rng.random(len(rows))
        row_masks = {"flagged": flagged, "near": passed & ~clear, "clear": passed & clear}
        for stratum, row_mask in row_masks.items():
            heaps[stratum].add(rows, random_keys, row_mask)
            sizes[stratum] += int(row_mask.sum())

    top_posts = heaps.pop("top").get_sorted_posts()
    sizes.update(top=len(top_posts), flagged=-len(top_posts))
    top_rows = {post["row"] for post in top_posts}
    sampled = [
        post | {"stratum": stratum}
        for stratum, quota in _allocate_quotas({name: sizes[name] for name in heaps}, sample_size).items()
        for post in [post for post in heaps[stratum].get_sorted_posts() if post["row"] not in top_rows][
            :quota
        ]
    ]
    # Shuffled, so that a reader who stops halfway has still read a random sample of each stratum.
    posts = [post | {"stratum": "top"} for post in top_posts] + [
        sampled[index] for index in rng.permutation(len(sampled))
    ]
    if not posts:
        raise QEError(f"There is nothing to review in {scored.location}: no post was flagged or sampled.")
    return ReviewSample(_assign_item_ids(posts), dict(sizes), score_histogram)


def _parse_weights(column: pa.ChunkedArray, name: str) -> np.ndarray:
    try:
        weights = column.cast(pa.float64(), safe=False).fill_null(0).to_numpy()
    except pa.ArrowException:
        raise QEError(f"--weight {name!r} must be a column of plain numbers, like 1200.") from None
    if (weights < 0).any():
        raise QEError(f"The column {name!r} has negative values. Weigh by a count, such as views.")
    return np.nan_to_num(weights, posinf=0)


def _allocate_quotas(sizes: dict[str, int], sample_size: int) -> dict[str, int]:
    """Allocate equally. The quota that a small stratum cannot fill goes to the larger ones."""
    quotas: dict[str, int] = {}
    for stratum in sorted(sizes, key=sizes.__getitem__):
        quotas[stratum] = min(
            sizes[stratum], (sample_size - sum(quotas.values())) // (len(sizes) - len(quotas))
        )
    return quotas


def _assign_item_ids(posts: list[dict]) -> list[dict]:
    """An item id includes a digest of the sample, and no spreadsheet parses it as a number or date."""
    for post in posts:
        for name in ("id", "thread_id", "system", "source", "target", "url"):
            post[name] = format_value(post[name])
    digest = hashlib.sha256(repr(posts).encode()).hexdigest()[:8]
    return [post | {"item": f"q{digest}-{number:04}"} for number, post in enumerate(posts, 1)]
