"""Augmented examples: other translations of a task's sources."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qe_core.base.text_columns import cast_to_text
from qe_core.data import validation
from qe_core.text.ter import compute_hter
from qe_core.training.learners.cross_validation import fit_predictor
from qe_core.training.steps.augmentation.partial_edits import apply_partial_edits
from qe_core.training.task import Dataset, TrainingTask


def make_unlabelled_examples(task: TrainingTask, columns: Sequence[str]) -> Dataset | None:
    """Return an example, with a NaN value, for each text in `columns`."""
    parts = []
    for column in columns:
        indices, texts = _find_texts(task, column)
        if len(indices):
            parts.append(_extract_features(task, indices, texts, np.full(len(indices), np.nan)))
    return concatenate_datasets(parts) if parts else None


def pseudo_label_examples(task: TrainingTask, unlabelled: Dataset) -> Dataset:
    """Label the examples in the task's groups with the unclipped predictions of its model."""
    examples = unlabelled.take(np.flatnonzero(np.isin(unlabelled.groups, task.examples.groups)))
    model = fit_predictor(task)
    return replace_targets(task, examples, model.predict(examples.select_features(model.features).features))


def replace_targets(task: TrainingTask, examples: Dataset, targets: np.ndarray) -> Dataset:
    return replace(
        examples, values=targets * examples.sentence_counts if task.label.pooling == "sum" else targets
    )


def make_partial_edit_examples(task: TrainingTask, copies: int, seed: int) -> Dataset | None:
    """Return `copies` partial edits of each row that has a post-edit, labelled with their true HTER."""
    indices, post_edits = _find_texts(task, "post_edit")
    if not len(indices):
        return None
    targets = task.examples.table["target"].take(indices)
    is_percentage = (
        task.examples.values[indices].sum() > 10 * np.nansum(compute_hter(targets, post_edits)) > 0
    )
    rng, parts = np.random.default_rng(seed), []
    for _ in range(copies):
        texts = pa.chunked_array([apply_partial_edits(targets, post_edits, rng)], pa.large_string())
        part = _extract_features(
            task, indices, texts, compute_hter(texts, post_edits) * (100 if is_percentage else 1)
        )
        parts.append(part.take(np.flatnonzero(~np.isnan(part.values))))
    return concatenate_datasets(parts)


def add_examples(task: TrainingTask, examples: Dataset) -> TrainingTask:
    """Return `task` augmented with those of `examples` that belong to its groups."""
    examples = examples.take(np.flatnonzero(np.isin(examples.groups, task.examples.groups)))
    return replace(
        task, augmented_examples=concatenate_datasets([*task.get_training_datasets()[1:], examples])
    )


def concatenate_datasets(parts: Sequence[Dataset]) -> Dataset:
    columns = zip(
        *((part.features, part.sentence_counts, part.values, part.groups) for part in parts), strict=True
    )
    table = pa.concat_tables([part.table for part in parts], promote_options="permissive")
    return Dataset(table, parts[0].feature_names, *map(np.concatenate, columns))


def _find_texts(task: TrainingTask, column: str) -> tuple[np.ndarray, pa.ChunkedArray]:
    """Return the indices of the rows with a valid text in `column`, and those texts."""
    table = task.examples.table
    texts = cast_to_text(table[column]) if column in table.column_names else pa.array([], pa.large_string())
    usable = pc.and_(
        pc.not_equal(pc.utf8_trim_whitespace(texts), ""),
        pc.less_equal(pc.utf8_length(texts), validation.MAX_TEXT_CHARS),
    )
    indices = np.flatnonzero(usable.fill_null(False))
    return indices, pa.chunked_array([texts.take(indices)])


def _extract_features(
    task: TrainingTask, indices: np.ndarray, texts: pa.ChunkedArray, values: np.ndarray
) -> Dataset:
    table = task.examples.table.take(indices)
    table = table.set_column(table.schema.get_field_index("target"), "target", texts)
    return task.extract_features(table, values, task.examples.groups[indices]).select_features(
        task.examples.feature_names
    )
