from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pytest

import qe_core
from qe_core.evaluation.folds import make_group_folds
from qe_core.training.learners.cross_validation import cross_validate
from qe_core.training.steps import selection
from qe_core.training.steps.augmentation import pseudo_labeling
from qe_core.training.steps.augmentation.step import apply
from tests.support import toy


def replace_column(table, name, values):
    return table.set_column(table.schema.get_field_index(name), name, pa.array(values))


@pytest.mark.parametrize("tuning", ["cross-validated", "dev"])
def test_tuning_that_fits_noise_is_rejected(make_task, tuning):
    task = make_task(signal=0)
    assert apply(task, tuning=tuning, iterations=50) is task
    outcome, decision = task.progress.notes[-2:]
    assert "after 50 iterations" in outcome and "tuned on went from" in outcome
    assert decision.startswith("Left out the rows with tuned scores")


def make_augmentation_step(**options):
    return partial(apply, iterations=15, keep="always", **options)


SELECTION_STEP = partial(selection.apply, methods=["correlation"], scopes=["whole"])


@pytest.mark.parametrize(
    "steps",
    [
        [make_augmentation_step()],
        [make_augmentation_step(tuning="dev")],
        [make_augmentation_step(tuning="none")],
        [make_augmentation_step(), SELECTION_STEP],
        [SELECTION_STEP, make_augmentation_step()],
    ],
)
def test_held_out_labels_do_not_leak_into_their_predictions(make_task, steps):
    task = make_task()
    test_indices = make_group_folds(task.examples.groups)[0][1]
    values = task.examples.values.copy()
    values[test_indices] = 1 - values[test_indices]
    tasks = [task, replace(task, examples=replace(task.examples, values=values))]
    for step in steps:
        tasks = list(map(step, tasks))
    before, after = (cross_validate(item).values for item in tasks)
    assert not np.allclose(tasks[0].augmented_examples.values, tasks[1].augmented_examples.values)
    assert np.array_equal(before[test_indices], after[test_indices])


@pytest.mark.parametrize("tuning", ["cross-validated", "dev"])
@pytest.mark.parametrize("row", [0, 119])
def test_single_reference_barely_changes_predictions(make_task, tuning, row):
    task = make_task()
    texts = [
        text if index == row else None
        for index, text in enumerate(task.examples.table["reference"].to_pylist())
    ]
    examples = replace(task.examples, table=replace_column(task.examples.table, "reference", texts))
    kept = make_augmentation_step(tuning=tuning)(replace(task, examples=examples))
    assert cross_validate(kept).values == pytest.approx(cross_validate(task).values, abs=0.02)


def test_helpful_partial_edits_are_kept(make_task):
    # The label is the share of ones. Forty rows cannot fix thirty weights; partial edits can.
    task, rng = make_task(), np.random.default_rng(0)
    wrong = rng.random((40, 30)) < rng.uniform(0, 0.3, (40, 1))
    texts = [" ".join(str(10 * index + bad) for index, bad in enumerate(row)) for row in [*wrong, [0] * 30]]
    table = pa.table({"target": texts[:-1], "post_edit": texts[-1:] * 40})
    for scale in (1, 100):
        examples = task.extract_features(table, scale * wrong.mean(axis=1), np.arange(40))
        learner = task.learner | {"scale_targets": True, "C": 1}
        scaled = replace(task, examples=examples, learner=learner, label=replace(task.label, highest=scale))
        kept = apply(scaled, partial_edits=4, scored=[])
        assert task.progress.notes[-1].startswith("Kept 160 partly edited rows")
        assert kept.augmented_examples.values == pytest.approx(
            scale * (kept.augmented_examples.features % 10).mean(axis=1)
        )


def test_only_rows_with_valid_text_are_added(make_task):
    task = make_task(rows=4)
    table = replace_column(task.examples.table, "reference", [None, " ", "1 2 3 4 5 6 7 8", "1" * 300_000])
    task = replace(task, examples=replace(task.examples, table=table))
    assert pseudo_labeling.make_unlabelled_examples(task, ["post_edit", "reference"]).groups.tolist() == [2]


def test_logs_reason_for_adding_no_rows(make_task):
    few, task = make_task(rows=12), make_task()
    classes = replace(task, label=replace(task.label, classes=(0, 1)))
    for given, options, reason in (
        (few, {}, "30 different sources"),
        (task, {"scored": ["refrence"]}, "has a text in refrence"),
        (classes, {}, "a class"),
    ):
        assert apply(given, **options) is given
        assert reason in given.progress.notes[-1]


def test_logs_that_wide_epsilon_accepts_no_shift(make_task):
    task = make_task()
    apply(replace(task, learner=task.learner | {"epsilon": 0.1}), tuning="dev", iterations=10)
    assert "accepted none" in task.progress.notes[-2]


@pytest.mark.parametrize("recipe", ["loria", "baseline"])
def test_recipe_trains_from_incomplete_post_edits(train_toy, recipe):
    table = toy.labelled(80).drop_columns("hter")
    table = replace_column(table, "post_edit", [None, "", *table["post_edit"].to_pylist()[2:]])
    table = replace_column(table, "reference", [None] * 80)
    settings = ("steps.augmentation.iterations=10", "steps.augmentation.keep=always")
    directory, reporter = train_toy(recipe, *settings, labelled=table, labels=["hter"])
    assert any(message.startswith("Kept 78 rows scored") for message in reporter.notes)

    model, unseen = qe_core.load(directory, pair="en-fr"), toy.labelled(100, seed=7)
    y_pred = model.score(unseen.select(["source", "target"]))["qe_hter"].to_numpy()
    assert np.corrcoef(y_pred, unseen["hter"])[0, 1] > 0.7
    odd = pa.table({"source": ["Hello " * 500, "A customer"], "target": ["zut", "hier blorp " * 500]})
    assert all(0 <= value <= 1 for value in model.score(odd)["qe_hter"].to_pylist())
