"""Trains the heads that serve any pair, on several pairs at once, and tries them on pairs they never saw."""

import argparse
import shutil
from dataclasses import replace
from pathlib import Path
from random import Random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import qe_core
from qe_core.base.languages import LanguagePair
from qe_core.base.serialization import get_default_cache_directory
from qe_core.config.recipe import load_recipe
from qe_core.data.corpora import Corpus
from qe_core.evaluation.metrics import compute_pearson
from qe_core.model.persistence import save_model, stage_model_directory
from qe_core.resources import PARALLEL
from qe_core.training.job import TrainingJob
from qe_core.training.synthetic.sentence_corruption import (
    NegativeSampler,
    apply_corruption,
    table_to_translations,
)
from qe_core.training.training_data import TrainingData
from qe_pipelines.cli.training_display import show_training_progress
from qe_pipelines.readers import read_parallel

# From the encoder's model card, with `no` for its `nb`.
LANGUAGES = """ar bg ca cs da de el en es et fa fi fr gl gu he hi hr hu hy id it ja ka ko ku lt lv mk mn mr
ms my nb nl no pl pt ro ru sk sl sq sr sv th tr uk ur vi zh"""
MIXED = LanguagePair("mul", "mis")  # stands for all pairs while training
LABELLED_SETS = ("mlqepe_en-de", "mlqepe_ro-en", "mlqepe_et-en")
PARALLEL_PAIRS = ("en-de", "en-es", "ro-en", "et-en")
ROWS_PER_CORPUS = 1900


def sample_rows(table, rows):
    return table.take(np.random.default_rng(0).permutation(len(table))[:rows])


def load_training_data(data):
    """No French or Russian, so that those show how the heads do on a new language."""
    columns = ["source", "target", "doc_id", "da", "target_tok", "word_tags"]
    labelled = [
        pq.read_table(data / "labelled" / name / "train.parquet", columns=columns) for name in LABELLED_SETS
    ]
    parallel = []
    for pair in PARALLEL_PAIRS:
        for name in ("ntrex", "tatoeba"):
            rows = read_parallel(
                [str(data / "corpora" / pair / "open" / f"{name}.tsv.gz")], LanguagePair.parse(pair)
            )
            rows = sample_rows(rows.select(columns[:2]), ROWS_PER_CORPUS)
            parallel += [rows, rows.rename_columns(columns[1::-1]).select(columns[:2])]
    corpora = {PARALLEL: Corpus({MIXED: pa.concat_tables(parallel)})}
    return TrainingData(corpora, pa.concat_tables(labelled), ["da"], MIXED)


def train_for_any_pair(recipe, inputs, output, cache, progress):
    with stage_model_directory(output) as directory:
        job = TrainingJob(recipe, inputs, directory, cache, progress)
        model, (label,) = job.model, job.infer_labels()
        job.add_damage_heads()
        model.label_heads = [
            replace(head, pair=None) for head in next(job.make_label_trainers()).train_heads(label, cache)
        ]
        model.damage_heads = [replace(head, pair=None) for head in model.damage_heads]
        model.training_metadata["languages"] = LANGUAGES.split()
        for resources in (directory / "resources").iterdir():
            if resources.name != "any":
                shutil.rmtree(resources)
        save_model(model)


def evaluate_unseen_pairs(data, directory):
    rows = pq.read_table(data / "labelled" / "mlqepe_ru-en" / "dev.parquet")
    y_pred = qe_core.load(directory, pair="ru-en").score(rows)["qe_da"].to_numpy()
    print(f"mlqepe_ru-en dev: Pearson {compute_pearson(rows['da_z'].to_numpy(), y_pred):.3f} with da_z")

    news = read_parallel(
        [str(data / "corpora/en-fr/research/newsdiscuss2015.tsv.gz")], LanguagePair("en", "fr")
    )
    pairs = table_to_translations(sample_rows(news, len(news)))
    good = [translation for translation in pairs if len(translation.source.split()) >= 6][:500]
    scorer, sampler, rng = qe_core.load(directory, pair="en-fr"), NegativeSampler(good), Random(0)
    for kind in (None, "unrelated", "cut_short", "sentence_added"):
        translations = (
            list(filter(None, (apply_corruption(item, kind, sampler, rng) for item in good)))
            if kind
            else good
        )
        scores = scorer.score(pa.Table.from_pylist([item._asdict() for item in translations]))[
            "qe_score"
        ].to_numpy()
        print(
            f"newsdiscuss2015, {kind or 'good'}: {(scores < 0.5).mean():.1%} of {len(translations)} below 0.5"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the directory that docs/data.md describes")
    parser.add_argument("--output", type=Path, required=True, help="the model's directory")
    arguments = parser.parse_args()
    with show_training_progress() as progress:
        recipe, inputs = load_recipe("semantic-starter"), load_training_data(arguments.data)
        train_for_any_pair(recipe, inputs, arguments.output, get_default_cache_directory(), progress)
    evaluate_unseen_pairs(arguments.data, arguments.output)


if __name__ == "__main__":
    main()
