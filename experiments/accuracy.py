"""Accuracy of `fast`, `semantic` and the cascade, trained on a set's train split and evaluated on dev."""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import qe_core
from qe_core.base.languages import LanguagePair
from qe_core.base.serialization import get_default_cache_directory
from qe_core.config.recipe import load_recipe
from qe_core.data.corpora import Corpus
from qe_core.data.posts import read_posts
from qe_core.evaluation.folds import assign_cv_groups
from qe_core.evaluation.metrics import (
    bootstrap_metrics,
    compute_mcc,
    compute_spearman,
    evaluate_predictions,
    predict_baselines,
)
from qe_core.evaluation.predictions import predict_label
from qe_core.resources import PARALLEL, make_vocabulary_spec
from qe_core.resources.supervised.word_model import WORD_MODEL
from qe_core.text import scanner
from qe_core.training.heads.word_labels import extract_word_labels
from qe_core.training.job import TrainingJob, train_model
from qe_core.training.learners.cross_validation import cross_validate
from qe_core.training.progress import ProgressReporter
from qe_core.training.training_data import TrainingData
from qe_pipelines.readers import read_parallel

# Data set, label and metric.
TRIALS = (
    ("wmt13_en-es", "hter", "mae"),
    ("wmt13_en-es", "effort", "mae"),
    ("mlqepe_ro-en", "da_z", "pearson"),
    ("mlqepe_et-en", "da_z", "pearson"),
    ("mlqepe_en-de", "da_z", "pearson"),
    ("wmt23_en-de", "mqm", "spearman"),
    ("wmt21ced_en-de", "critical_error", "mcc"),
)
RECIPES = ("fast", "semantic", "semantic-cascade")
# The damage head never alters a label's prediction, so a minimal one suffices.
SMALL_DAMAGE_HEAD = ("damage.examples=2000", "damage.features=false", "damage.features.shape={}")
WORST_SHARE = 0.15


def read_split(data, name, split):
    return pq.read_table(data / "labelled" / name / f"{split}.parquet")


def load_training_data(data, name, labels):
    def read_bitext(pair):
        return read_parallel([str(data / "corpora" / str(pair) / "*" / "*.tsv.gz")], pair)

    pair = LanguagePair.parse(name.partition("_")[2])
    # The small corpora into English have too little English for a language model.
    english = (
        {"en": read_bitext(LanguagePair("en", "de"))["source"].combine_chunks()}
        if pair.target == "en"
        else {}
    )
    return TrainingData(
        {PARALLEL: Corpus({pair: read_bitext(pair)}, english)}, read_split(data, name, "train"), labels, pair
    )


def format_estimate(estimate):
    return "{:.4f} [{:.4f}, {:.4f}]".format(*estimate)


def evaluate_label(scorer, dev, label, metric):
    predictions = predict_label(scorer, dev, label)
    indices, head = predictions.complete_indices, scorer.models[0].label_heads[0]
    table, y_true, y_pred = (
        predictions.table.take(indices),
        predictions.y_true[indices],
        predictions.y_pred[indices],
    )
    estimates = evaluate_predictions(predictions.label, table, y_true, y_pred, [metric])
    results = {
        "cross-validated": head.results["cross_validated"][metric],
        "dev": format_estimate(estimates["model"][metric]),
        "length only": format_estimate(estimates["length only"][metric]),
    }
    if predictions.label.classes:
        y_pred = table[f"qe_{label}_probabilities"].combine_chunks().field(1).to_numpy()
        deciles = np.array_split(np.argsort(y_pred), 10)
        results["calibration error"] = (
            f"{np.mean([abs((y_true - y_pred)[part].mean()) for part in deciles]):.3f}"
        )
    else:
        low, high = (table[f"qe_{label}_{end}"].to_numpy() for end in ("low", "high"))
        results["90% intervals cover"] = f"{((low <= y_true) & (y_true <= high)).mean():.1%}"
    results["worst rows found"] = (
        f"{compute_worst_row_recall(y_true * predictions.label.sign, y_pred * predictions.label.sign):.3f}"
    )
    return results


def compute_worst_row_recall(y_true, y_pred):
    """The share of the worst rows that score below nearly all of the better half."""
    threshold = np.quantile(y_pred[y_true >= np.median(y_true)], 0.02)
    return (y_pred[y_true <= np.quantile(y_true, WORST_SHARE)] < threshold).mean()


def evaluate_word_model(model, dev, pair):
    segments, resources = model.segment_posts(read_posts(dev, pair), pair), model.get_resources(pair)
    labels, target, word_model = extract_word_labels(segments), segments.target, resources[WORD_MODEL]
    known = ~np.isnan(labels)
    wrong, suspect = (
        labels[known] == 1,
        (word_model.predict_error_probabilities(segments, resources) > word_model.threshold)[known],
    )
    unknown = (resources[make_vocabulary_spec("target")].get_ids(target) < 0) & (target.kinds == scanner.WORD)
    groups = assign_cv_groups(dev)[segments.row_indices[target.group_indices[known]]]
    return {
        "word MCC": format_estimate(bootstrap_metrics(["mcc"], wrong, suspect, groups)["mcc"]),
        "unknown words": f"{compute_mcc(wrong, unknown[known]):.3f}",
        "all OK": f"{compute_mcc(wrong, np.zeros_like(wrong)):.3f}",
    }


def compute_cascade_share(model, dev, pair):
    head, segments = model.label_heads[0], model.segment_posts(read_posts(dev, pair), pair)
    features = segments.pool(model.extract_features(segments, pair, head.cascade.predictor.features))
    return head.cascade.select_uncertain_rows(
        head.label, head.cascade.predictor.predict(features), np.diff(segments.offsets)
    ).mean()


def compute_pairwise_accuracy(sources, y_true, y_pred):
    """Among two translations of one source with different labels, how often the worse is put second."""
    agreements = []
    for source in np.unique(sources):
        true_order, predicted_order = (
            np.sign(np.subtract.outer(*[v[sources == source]] * 2)) for v in (y_true, y_pred)
        )
        agreements += list((true_order * predicted_order)[true_order != 0])
    return (np.mean(agreements) + 1) / 2


def rank_systems(data, temporary_directory, cache):
    """wmt23_en-de has few dev sources, so this cross-validates over both splits, grouped by document."""
    inputs, dev = load_training_data(data, "wmt23_en-de", ["mqm"]), read_split(data, "wmt23_en-de", "dev")
    inputs = replace(
        inputs, labelled=pa.concat_tables([inputs.labelled, dev.select(inputs.labelled.column_names)])
    )
    job = TrainingJob(
        load_recipe("semantic"), inputs, temporary_directory / "ranking", cache, ProgressReporter()
    )
    task = next(job.make_label_trainers()).make_task(job.infer_labels()[0], cache)
    examples = task.examples
    fast = examples.select_features(
        [name for name in examples.feature_names if not name.startswith("semantic.")]
    )
    predictions_by_model = {
        "length only": predict_baselines(task.label, examples.table, examples.values, examples.groups)[
            "length only"
        ],
        "fast": cross_validate(replace(task, examples=fast)).values,
        "semantic": cross_validate(task).values,
        "CometKiwi": -examples.table["pred_cometkiwi"].to_numpy(),
    }
    sources = examples.table["source"].to_numpy()
    for name, y_pred in predictions_by_model.items():
        print(
            f"wmt23_en-de, {len(examples):,} rows, {name}: "
            f"spearman {compute_spearman(examples.values, y_pred):.3f}; "
            f"pairwise accuracy per source {compute_pairwise_accuracy(sources, examples.values, y_pred):.1%}"
        )


def run_trial(data, name, label, metric, recipe, directory, cache, overrides=()):
    inputs, dev = load_training_data(data, name, [label]), read_split(data, name, "dev")
    train_model(
        load_recipe(recipe, [*SMALL_DAMAGE_HEAD, *overrides]), inputs, directory, cache, ProgressReporter()
    )
    scorer = qe_core.load(directory, pair=str(inputs.pair))
    results, model = evaluate_label(scorer, dev, label, metric), scorer.models[0]
    if recipe == "fast" and "word_tags" in dev.column_names:
        results |= evaluate_word_model(model, dev, inputs.pair)
    if model.label_heads[0].cascade:
        results["sent to the encoder"] = f"{compute_cascade_share(model, dev, inputs.pair):.1%}"
    print(
        f"{name}, {label}, {metric}, {recipe}:", "; ".join(f"{k} {v}" for k, v in results.items()), flush=True
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the directory that docs/data.md describes")
    parser.add_argument("--sets", nargs="*", default=[name for name, _, _ in TRIALS])
    parser.add_argument("--recipes", nargs="*", default=RECIPES)
    parser.add_argument("--models", type=Path, help="keep the trained models in this directory")
    parser.add_argument("--set", nargs="*", default=[], metavar="KEY=VALUE", help="change the recipes")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        for name, label, metric in (trial for trial in TRIALS if trial[0] in arguments.sets):
            for recipe in arguments.recipes:
                directory = (arguments.models or Path(temporary_directory)) / f"{name}-{label}-{recipe}"
                run_trial(
                    arguments.data,
                    name,
                    label,
                    metric,
                    recipe,
                    directory,
                    get_default_cache_directory(),
                    arguments.set,
                )
        if "wmt23_en-de" in arguments.sets and "semantic" in arguments.recipes:
            rank_systems(arguments.data, Path(temporary_directory), get_default_cache_directory())


if __name__ == "__main__":
    main()
