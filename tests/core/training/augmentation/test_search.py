from dataclasses import replace

import numpy as np
import pytest

from qe_core.training.learners.cross_validation import fit_predictor
from qe_core.training.progress import ProgressReporter
from qe_core.training.steps.augmentation import pseudo_labeling
from qe_core.training.steps.augmentation.random_search import RandomSearch, SearchSettings, run_searches
from qe_core.training.steps.augmentation.solver import LinearSVR


@pytest.fixture
def search_inputs(make_task):
    full_task = make_task()
    task, dev = full_task.take(np.arange(90)), full_task.examples.take(np.arange(90, 120))
    return (
        task,
        pseudo_labeling.pseudo_label_examples(
            task, pseudo_labeling.make_unlabelled_examples(task, ["reference"])
        ),
        [dev],
    )


def run_search(
    task, scored, validation_sets, iterations=200, settings=None, progress=None, patience=1000, seconds=np.inf
):
    search = RandomSearch(task, scored, validation_sets, settings or SearchSettings())
    return search, run_searches([search], progress or ProgressReporter(), iterations, patience, seconds)


def test_error_decreases_and_matches_libsvm_refit(search_inputs):
    task, _, (dev,) = search_inputs
    search, reason = run_search(*search_inputs)
    errors = [state.error for state in search.replay_history()]
    assert reason == "at its limit"
    assert (np.diff(errors) < 0).all()
    # The decrease must far exceed the tolerance, or the untuned scores would pass too.
    tolerance = 1e-4
    assert errors[-1] == search.best.error < errors[0] - 10 * tolerance
    fresh = fit_predictor(pseudo_labeling.add_examples(task, search.get_tuned_examples())).predict(
        dev.features
    )
    assert np.abs(fresh.clip(0, 1) - dev.values).mean() == pytest.approx(search.best.error, abs=tolerance)


def test_shifts_follow_pdisturb_and_disturb(search_inputs):
    states = list(run_search(*search_inputs)[0].replay_history())
    shifts = np.diff([state.scores for state in states], axis=0)
    assert 0.009 < np.abs(shifts).max() <= 0.01
    assert (shifts != 0).mean() == pytest.approx(0.1, abs=0.03)


def test_resumed_search_equals_uninterrupted_search(search_inputs, tmp_path, monkeypatch):
    task, scored, validation_sets = search_inputs
    uninterrupted, _ = run_search(replace(task, cache_directory=tmp_path / "other"), scored, validation_sets)
    run_iteration, calls = LinearSVR.run_iteration, []

    def interrupt_iteration(*arguments):
        calls.append(1)
        if len(calls) == 180:
            raise KeyboardInterrupt
        return run_iteration(*arguments)

    monkeypatch.setattr(LinearSVR, "run_iteration", interrupt_iteration)
    first, reason = run_search(*search_inputs)
    assert reason == "interrupted"
    assert first.best.error < first.initial.error
    second, _ = run_search(*search_inputs)
    assert 0 < second.resumed_iteration_count == first.iteration_count < 200
    assert np.array_equal(second.best.scores, uninterrupted.best.scores)


def test_checkpoint_is_keyed_on_inputs_and_respects_iteration_limit(search_inputs):
    task, scored, validation_sets = search_inputs
    long, _ = run_search(*search_inputs)
    short, _ = run_search(*search_inputs, iterations=50)
    assert short.best.accepted == tuple(number for number in long.best.accepted if number <= 50)
    assert RandomSearch(*search_inputs, SearchSettings()).resumed_iteration_count == 200
    other, _ = run_search(*search_inputs, iterations=50, settings=SearchSettings(seed=1))
    assert other.resumed_iteration_count == 0
    assert other.best.accepted != short.best.accepted
    assert (
        RandomSearch(
            task, replace(scored, values=scored.values + 0.01), validation_sets, SearchSettings()
        ).resumed_iteration_count
        == 0
    )


def test_search_stops_on_timeout_and_convergence(search_inputs):
    search, reason = run_search(*search_inputs, seconds=0)
    assert (reason, search.iteration_count) == ("out of time", 25)
    search, reason = run_search(*search_inputs, patience=3)
    assert (reason, search.iteration_count) == ("converged", search.best.iteration + 3)


def test_clipping_limits_scores_to_label_range(search_inputs):
    task, scored, validation_sets = search_inputs
    search = RandomSearch(
        task, replace(scored, values=np.linspace(-1, 2, len(scored))), validation_sets, SearchSettings()
    )
    assert np.ptp(search.get_tuned_examples().values) == 3
    assert (
        search.get_tuned_examples(clip=True).values.min(),
        search.get_tuned_examples(clip=True).values.max(),
    ) == (0, 1)
