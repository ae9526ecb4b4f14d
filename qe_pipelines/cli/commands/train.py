"""`qe train`."""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

from qe_core.base.errors import QEError
from qe_core.base.languages import LanguagePair
from qe_core.base.serialization import get_default_cache_directory
from qe_core.config.recipe import Recipe, load_recipe
from qe_core.data.back_translation import add_back_translations
from qe_core.model.routing import group_rows_by_pair
from qe_core.resources import PARALLEL
from qe_core.training.adaptation.job import adapt_model
from qe_core.training.finetuning.job import train_cross_encoder_model
from qe_core.training.job import train_model
from qe_core.training.recipe_validation import validate_recipe
from qe_core.training.training_data import TYPICAL, TrainingData
from qe_pipelines.cli.commands.source_options import add_source_options, make_read_options
from qe_pipelines.cli.training_display import show_training_progress
from qe_pipelines.readers import read_valid_rows
from qe_pipelines.readers.training_data import (
    CorpusEntry,
    read_corpora,
    rename_label_columns,
    resolve_corpus_paths,
)
from qe_pipelines.runtime.process import EXIT_SUCCESS


def _parse_local_path(text: str) -> Path:
    if "://" in text:
        raise argparse.ArgumentTypeError("expected a local directory; upload it to object storage afterwards")
    return Path(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_files = partial(add, nargs="+", action="extend", default=[], metavar="FILE")
    add_repeated = partial(add, action="append", default=[])
    add_directory = partial(add, type=_parse_local_path, metavar="DIR")
    add("recipe", metavar="RECIPE", help="adapt, fast, semantic, baseline, loria, forum, or a TOML file")
    add_directory("--output", required=True, help="the model's directory")
    add("--pair", metavar="en-es", help="the languages of the files")
    add_files("--parallel", help="good translations, which resources are built from")
    add_files("--typical", help="good translations like your own posts, which set the threshold")
    add_files("--labelled", help="machine translations with labels")
    add_repeated("--label", metavar="[NAME=]COLUMN", help="a label to learn; the first gives qe_score")
    add_repeated("--corpus", metavar="NAME[:LANG]=FILE", help="another corpus, parallel or of one language")
    add_repeated("--set", metavar="KEY=VALUE", help="change a setting of the recipe")
    add("--back-translate", metavar="COMMAND", help="a command that translates targets back")
    add("--data", type=Path, default=Path(), metavar="DIR", help="where the recipe's corpora are")
    add_directory("--cache", help="for work that reruns reuse (~/.cache/forum-qe)")
    add_source_options(parser)


def run(arguments: argparse.Namespace) -> int:
    recipe = load_recipe(arguments.recipe, arguments.set)
    pair = LanguagePair.parse(arguments.pair) if arguments.pair else None
    cache = arguments.cache or get_default_cache_directory()
    with show_training_progress() as progress:
        if recipe.cross_encoder:
            if arguments.labelled or arguments.parallel or arguments.typical or arguments.corpus:
                raise QEError(
                    f"The recipe {recipe.name} reads only the files in its [cross_encoder], from --data."
                )
            model = train_cross_encoder_model(recipe, arguments.data, arguments.output, cache, progress)
        else:
            data = _read_labelled_rows(arguments, recipe, pair)
            data = replace(data, corpora=read_corpora(_collect_corpus_files(arguments, recipe, pair)))
            train = adapt_model if recipe.adaptation else train_model
            model = train(recipe, data, arguments.output, cache, progress)
    pairs = ", ".join(str(pair or "any pair") for pair in model.pairs)
    print(f"Wrote {model.signature} for {pairs} to {arguments.output}")
    return EXIT_SUCCESS


def _collect_corpus_files(
    arguments: argparse.Namespace, recipe: Recipe, pair: LanguagePair | None
) -> dict[str, dict[str, list[CorpusEntry]]]:
    files = resolve_corpus_paths(arguments.data, recipe.corpora)
    specs = [f"{PARALLEL}={file}" for file in arguments.parallel] + [
        f"{TYPICAL}={file}" for file in arguments.typical
    ]
    for text in specs + arguments.corpus:
        corpus, _, file = text.partition("=")
        name, _, language = corpus.partition(":")
        if not file:
            raise QEError(
                f"--corpus {text} names no file. Write it like memory=tm.tmx or forum:fr=posts.txt."
            )
        if not language and not pair:
            raise QEError(f"The languages of {file} are not known. Give --pair, such as --pair en-fr.")
        files.setdefault(name, {}).setdefault(language or str(pair), []).append(file)
    return files


def _read_labelled_rows(
    arguments: argparse.Namespace, recipe: Recipe, pair: LanguagePair | None
) -> TrainingData:
    """Also validate `recipe`, before back-translation and the corpora take their time."""
    data = TrainingData(labels=arguments.label, pair=pair)
    if not arguments.labelled:
        validate_recipe(recipe, data)
        return data
    table = read_valid_rows(arguments.labelled, options=make_read_options(arguments))
    table, labels = rename_label_columns(table, arguments.label)
    validate_recipe(recipe, TrainingData({}, table, labels))
    if arguments.back_translate:
        if len(group_rows_by_pair(table, pair)) > 1:
            raise QEError(
                "--back-translate serves one pair, and the rows have several. Train each separately."
            )
        table = add_back_translations(table, arguments.back_translate)
    return replace(data, labelled=table, labels=labels)
