"""Tables 1 to 6 and Figure 1 of LORIA's WMT13 paper, beside the same on rows that the search never saw."""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

import qe_core
from experiments import loria_report as report
from qe_core.base.languages import LanguagePair
from qe_core.base.serialization import get_default_cache_directory
from qe_core.config.recipe import load_recipe
from qe_core.evaluation.folds import assign_cv_groups, make_group_folds
from qe_core.evaluation.metrics import resample_groups
from qe_core.resources import PARALLEL
from qe_core.training.job import TrainingJob, train_model
from qe_core.training.learners.cross_validation import fit_predictor, run_grid_search
from qe_core.training.progress import ProgressReporter
from qe_core.training.steps.augmentation import pseudo_labeling
from qe_core.training.steps.augmentation.random_search import RandomSearch, SearchSettings, run_searches
from qe_core.training.training_data import TrainingData
from qe_pipelines.cli.training_display import show_training_progress
from qe_pipelines.readers.training_data import read_corpora

PAPER_ITERATIONS = 22_248
CROSS_VALIDATED_ITERATIONS = 5000
AUGMENTATION_COLUMNS = ("post_edit", "reference")


def load_training_data(data):
    corpora = read_corpora({PARALLEL: {"en-es": sorted(map(str, data.glob("corpora/en-es/*/*.tsv.gz")))}})
    table = pq.read_table(data / "labelled" / "wmt13_en-es" / "train.parquet")
    return TrainingData(corpora, table, ["hter"], LanguagePair("en", "es"))


def load_task_and_dev_set(data, temporary_directory):
    """The 66 features of the training rows and of dev. Resources are written under `scratch`."""
    job = TrainingJob(
        load_recipe("loria"),
        load_training_data(data),
        temporary_directory / "job",
        get_default_cache_directory(),
        ProgressReporter(),
    )
    task = next(job.make_label_trainers()).make_task(job.infer_labels()[0], get_default_cache_directory())
    table = pq.read_table(data / "labelled" / "wmt13_en-es" / "dev.parquet")
    # Features are computed as for a training group; here every group has the same resources.
    dev = task.extract_features(table, table["hter"].to_numpy(), np.zeros(len(table), int))
    return task, replace(dev, groups=assign_cv_groups(table) + len(task.examples))


def compute_errors(task, test_examples):
    """In points of HTER, after a fresh fit by libsvm."""
    y_pred = task.label.clip(
        fit_predictor(task).predict(test_examples.select_features(task.examples.feature_names).features)
    )
    return 100 * np.abs(y_pred - test_examples.values)


def use_official_features(examples):
    names = tuple(f"baseline_{number:02}" for number in range(1, 18))
    return replace(
        examples, feature_names=names, features=np.column_stack([examples.table[name] for name in names])
    )


def compare_feature_sets(task, dev):
    """Dev MAE for each set, with C chosen on the training rows."""
    official = replace(task, examples=use_official_features(task.examples))
    values = {"official": compute_errors(run_grid_search(official)[0], use_official_features(dev)).mean()}
    for name, prefix in (("baseline", "baseline."), ("loria", "loria."), ("both", "")):
        examples = task.examples.select_features(
            [feature for feature in dev.feature_names if feature.startswith(prefix)]
        )
        values[name] = compute_errors(run_grid_search(replace(task, examples=examples))[0], dev).mean()
    return values


def run_search(task, scored, validation_sets, iterations, progress):
    search = RandomSearch(task, scored, validation_sets, SearchSettings())
    if run_searches([search], progress, iterations, patience=iterations, seconds=np.inf) == "interrupted":
        raise SystemExit("Interrupted. Run the same command to go on.")
    return search


def compute_error_curve(search, test_examples):
    """The total error of these rows after each iteration, in points of HTER."""
    totals = np.empty(search.iteration_count + 1)
    for state in search.replay_history():
        totals[state.iteration :] = (
            100 * search.folds[0].compute_errors(state.solutions[0], test_examples).sum()
        )
    return totals


def format_difference(after, before, groups):
    """The paired difference in MAE, with its 95% interval."""
    differences = after - before
    low, high = np.quantile(
        [differences[sample].mean() for sample in resample_groups(groups)], [0.025, 0.975]
    )
    return f"{differences.mean():+.2f} ({low:+.2f} to {high:+.2f})"


def evaluate_default_recipe(data, dev, temporary_directory, progress):
    train_model(
        load_recipe("loria"),
        load_training_data(data),
        temporary_directory / "model",
        get_default_cache_directory(),
        progress,
    )
    scored = qe_core.load(temporary_directory / "model").score(dev.table.select(["source", "target"]))
    return 100 * np.abs(scored["qe_hter"].to_numpy() - dev.values)


def reproduce(data, output, iterations, temporary_directory, progress):
    task, dev = load_task_and_dev_set(data, temporary_directory)
    maes = compare_feature_sets(task, dev)
    task = run_grid_search(task)[0]
    parts = [
        pseudo_labeling.pseudo_label_examples(task, pseudo_labeling.make_unlabelled_examples(task, [name]))
        for name in AUGMENTATION_COLUMNS
    ]
    scored = pseudo_labeling.concatenate_datasets(parts)

    def evaluate_augmented(added, test_examples=dev):
        return compute_errors(pseudo_labeling.add_examples(task, added), test_examples)

    # The paper's search sees all of dev. Two more each see one half, and are measured on the other.
    search = run_search(task, scored, [dev], iterations, progress)
    halves = [dev.take(half) for half in np.array_split(np.arange(len(dev)), 2)]
    searches = [run_search(task, scored, [half], iterations, progress) for half in halves]
    seen, unseen = (list(zip(searches, order, strict=True)) for order in (halves, halves[::-1]))

    def evaluate_held_out(clip):
        return np.concatenate(
            [evaluate_augmented(search.get_tuned_examples(clip), half) for search, half in unseen[::-1]]
        )

    folds = [task.examples.take(fold) for _, fold in make_group_folds(task.examples.groups, 3)]
    fold_search = run_search(task, scored, folds, min(iterations, CROSS_VALIDATED_ITERATIONS), progress)
    unseen_errors = {
        "No added rows": compute_errors(task, dev),
        "Scored post-edits and references": evaluate_augmented(scored),
        "Tuned on the other half of dev": evaluate_held_out(clip=False),
        "The same, scores clipped": evaluate_held_out(clip=True),
        f"Tuned by cross-validation on train, {fold_search.iteration_count:,} iterations": evaluate_augmented(
            fold_search.get_tuned_examples()
        ),
        "Partial edits": evaluate_augmented(
            pseudo_labeling.make_partial_edit_examples(task, copies=1, seed=0)
        ),
        "Recipe `loria`, default settings": evaluate_default_recipe(data, dev, temporary_directory, progress),
    }
    maes |= {
        "added": evaluate_augmented(scored).mean(),
        "tuned": evaluate_augmented(search.get_tuned_examples()).mean(),
        "tuned, held out": evaluate_held_out(clip=False).mean(),
        "clipped": evaluate_augmented(search.get_tuned_examples(clip=True)).mean(),
        "clipped, held out": evaluate_held_out(clip=True).mean(),
    }
    first = dict(zip(("syst", "post", "ref"), (part.values for part in (task.examples, *parts)), strict=True))
    tuned = dict(zip(("post", "ref"), np.split(search.best.scores, [len(parts[0])]), strict=True))
    unaugmented = unseen_errors["No added rows"]
    comparison = [
        (
            name,
            f"{values.mean():.2f}",
            "" if values is unaugmented else format_difference(values, unaugmented, dev.groups),
        )
        for name, values in unseen_errors.items()
    ]
    curves = {
        "Tuned on all of dev, as in the paper": compute_error_curve(search, dev) / len(dev),
        "Tuned on half of dev: that half": sum(compute_error_curve(*pair) for pair in seen) / len(dev),
        "Tuned on half of dev: the held-out half": sum(compute_error_curve(*pair) for pair in unseen)
        / len(dev),
    }
    report.plot_curves(curves, output / "loria-figure-1.png")
    accepted = len(search.best.accepted)
    return "\n\n".join(
        [
            report.PREFACE,
            *report.format_paper_tables(maes, first, tuned),
            f"The search, with C = {task.learner['C']} and epsilon = {task.learner['epsilon']}, accepted "
            f"{accepted:,} of {search.iteration_count:,} iterations "
            f"({accepted / search.iteration_count:.1%}; the paper: 1.2%). "
            f"Its own solver ended at dev MAE {100 * search.best.error:.3f}, and a fresh fit by scikit-learn "
            f"gives {maes['tuned']:.3f}.",
            report.format_table(
                "On dev rows that nothing was tuned on", ("", "MAE", "Change (95%)"), comparison
            ),
        ]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--output", type=Path, default=Path("build/reproduce"))
    parser.add_argument("--iterations", type=int, default=PAPER_ITERATIONS)
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as temporary_directory, show_training_progress() as progress:
        text = reproduce(
            arguments.data, arguments.output, arguments.iterations, Path(temporary_directory), progress
        )
    (arguments.output / "loria.md").write_text(text + "\n")
    print(f"{text}\n\nFigure 1 is {arguments.output / 'loria-figure-1.png'}")


if __name__ == "__main__":
    main()
