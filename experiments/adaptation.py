"""The learning curve of `qe train adapt`, by held-out document, and the choice of its settings.

Features are computed once for each slice, by the recipe's own job. The correction is then fitted, and
accepted or rejected, on samples of the training documents, as `qe train adapt` does it.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from qe_core.base.languages import LanguagePair
from qe_core.base.serialization import get_default_cache_directory
from qe_core.config.recipe import load_recipe
from qe_core.data.corpora import Corpus
from qe_core.evaluation.folds import make_group_folds
from qe_core.features.general.cross_encoder import VECTOR_FEATURES
from qe_core.training.adaptation.fitting import cross_validate_correction, predict_fold
from qe_core.training.adaptation.job import MIN_ROWS_PER_CLASS, AdaptationJob
from qe_core.training.finetuning.examples.rated_rows import read_rated_rows
from qe_core.training.finetuning.job import parse_settings
from qe_core.training.progress import ProgressReporter
from qe_core.training.training_data import TrainingData

ROW_COUNTS = (200, 1000, 3000)
SLICE_COUNT = 3  # the largest
FOLD_COUNT = 16  # so that a slice of 3,200 rows has 3,000 to train on
TUNING_GROUPS = ("wmt22_mqm:en-de", "wmt22_mqm:zh-en", "wmt22_mqm:en-ru", "wmt21ced_en-de:en-de")
MAX_TUNING_ROWS, MAX_CORPUS_ROWS = 1300, 20_000
PENALTIES, VECTOR_PENALTIES = (100, 300, 1000), (100, 300, 1000, 3000)
COLUMNS = ["source", "target", "source_lang", "target_lang", "doc_id", "is_bad"]


def compute_examples(table, other_rows, recipe):
    """The forum corpus is the text of `other_rows` in the two languages, without the slice's own sources."""
    pair = LanguagePair.parse(f"{table['source_lang'][0]}-{table['target_lang'][0]}")
    other_rows = other_rows.filter(pc.invert(pc.is_in(other_rows["source"], table["source"])))
    corpus = {}
    for language, code in zip(pair, (table["source_lang"][0], table["target_lang"][0]), strict=True):
        sides = [
            other_rows[side].filter(pc.equal(other_rows[f"{side}_lang"], code))
            for side in ("source", "target")
        ]
        corpus[language] = pa.concat_arrays([side.combine_chunks() for side in sides]).unique()[
            :MAX_CORPUS_ROWS
        ]
    data = TrainingData({"forum": Corpus(monolingual=corpus)}, table.select(COLUMNS), ["is_bad"], pair)
    with tempfile.TemporaryDirectory() as directory:
        job = AdaptationJob(recipe, data, Path(directory), get_default_cache_directory(), ProgressReporter())
        return job, job.compute_examples()


def evaluate_sample_size(examples, row_count, settings, penalties, fold_count):
    """Return the held-out AUC, the mean number of training rows, and the share of accepted corrections."""
    rng, logits, outcomes = np.random.default_rng(0), examples.base_logits.copy(), []
    for train_indices, test_indices in make_group_folds(examples.groups, fold_count):
        sample = examples.take(rng.permutation(train_indices)[:row_count])
        is_accepted = np.bincount(sample.is_bad, minlength=2).min() >= MIN_ROWS_PER_CLASS
        if is_accepted and settings:
            is_accepted = settings.accepts(cross_validate_correction(sample, penalties))
        if is_accepted:
            logits[test_indices] = predict_fold(sample, examples.take(test_indices), penalties)
        outcomes.append((len(sample.is_bad), is_accepted))
    return roc_auc_score(examples.is_bad, logits), *np.mean(outcomes, axis=0)


def report_learning_curve(data, recipe):
    table = pq.read_table(data / "labelled/ugc_benchmark/dev.parquet")
    keys = ["set", "source_lang", "target_lang"]
    slices = table.group_by(keys).aggregate([([], "count_all")]).sort_by([("count_all", "descending")])
    timings = []
    print("| Slice | Labelled rows | Base AUC | Adapted AUC | Gain | Corrections kept |")
    print("|---|--:|--:|--:|--:|--:|")
    for key in slices.select(keys)[:SLICE_COUNT].to_pylist():
        mask = np.all([table[name].to_numpy() == value for name, value in key.items()], axis=0)
        start = time.process_time()
        job, examples = compute_examples(table.filter(mask), table.filter(~mask), recipe)
        seconds, base_auc = time.process_time() - start, roc_auc_score(examples.is_bad, examples.base_logits)
        for row_count in ROW_COUNTS:
            auc, size, share = evaluate_sample_size(
                examples, row_count, job.settings, job.penalties, FOLD_COUNT
            )
            name = "{set} {source_lang}-{target_lang}".format(**key)
            print(
                f"| {name} | {size:,.0f} | {base_auc:.3f} | {auc:.3f} | {auc - base_auc:+.3f} | {share:.0%} |"
            )
        timings.append(f"Resources and features of {name}, {mask.sum():,} rows: {seconds:.0f} s of CPU.")
    print("", *timings, sep="\n")


def load_tuning_sets(data, recipe):
    """Yield rows of the multilingual model's training sets, from the documents that its network never saw."""
    settings = parse_settings(load_recipe("multilingual"))
    table = read_rated_rows(settings.rated, data, settings.held_out_share)
    table = table.append_column("is_bad", pc.greater_equal(table["major"], 0.5))
    table, rng = table.rename_columns({"document": "doc_id"}), np.random.default_rng(0)
    for group in TUNING_GROUPS:
        rows = table.filter(pc.equal(table["group"], group))
        held_out = rows.filter(rows["is_held_out"])
        yield compute_examples(
            held_out.take(rng.permutation(len(held_out))[:MAX_TUNING_ROWS]),
            rows.filter(pc.invert(rows["is_held_out"])),
            recipe,
        )


def report_tuning(tuning_sets):
    print("| penalty | vector_penalty | min_gain_z | Mean gain, 200 rows | Lowest | 1,000 rows | Lowest |")
    print("|--:|--:|--:|--:|--:|--:|--:|")
    recipe_settings = tuning_sets[0][0].settings
    grid = [(*penalties, None) for penalties in product(PENALTIES, VECTOR_PENALTIES)]
    grid += [(recipe_settings.penalty, recipe_settings.vector_penalty, z) for z in (-1, 0, 1)]
    for penalty, vector_penalty, min_gain_z in grid:
        settings = None if min_gain_z is None else replace(recipe_settings, min_gain_z=min_gain_z)
        gains = []
        for (job, examples), row_count in product(tuning_sets, ROW_COUNTS[:2]):
            penalties = np.where(np.isin(job.input_names, VECTOR_FEATURES), vector_penalty, penalty)
            auc, *_ = evaluate_sample_size(examples, row_count, settings, penalties, 5)
            gains.append(auc - roc_auc_score(examples.is_bad, examples.base_logits))
        cells = [
            f"{value:+.3f}"
            for column in np.reshape(gains, (-1, 2)).T
            for value in (column.mean(), column.min())
        ]
        print(f"| {penalty} | {vector_penalty} | {min_gain_z} | {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the directory that docs/data.md describes")
    parser.add_argument("--tuning", action="store_true", help="compare settings on the training sets")
    parser.add_argument("--set", nargs="*", default=[], metavar="KEY=VALUE", help="change the recipe")
    arguments = parser.parse_args()
    recipe = load_recipe("adapt", arguments.set)
    with threadpool_limits(1):
        if arguments.tuning:
            report_tuning(list(load_tuning_sets(arguments.data, recipe)))
        else:
            report_learning_curve(arguments.data, recipe)


if __name__ == "__main__":
    main()
