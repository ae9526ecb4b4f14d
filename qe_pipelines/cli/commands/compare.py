"""`qe compare`."""

import argparse
import json
from dataclasses import replace

from rich.console import Console
from rich.markup import escape
from rich.table import Table

from qe_core.evaluation.comparison import compare_models, compare_systems
from qe_pipelines.cli.commands.options import (
    add_model_options,
    make_model_settings,
)
from qe_pipelines.cli.commands.source_options import add_source_options, read_input_rows
from qe_pipelines.readers.training_data import rename_label_columns
from qe_pipelines.runtime.process import EXIT_SUCCESS
from qe_pipelines.runtime.scorer_cache import DEFAULT_MODEL, ModelSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="rows that no model here was trained on")
    mode = parser.add_mutually_exclusive_group(required=True)
    mode.add_argument("--against", metavar="NAME|DIR", help="compare --model with this model, on a label")
    mode.add_argument("--systems", nargs=2, metavar="SYSTEM", help="compare two values of the system column")
    parser.add_argument(
        "--label",
        metavar="[NAME=]COLUMN",
        help="the label to compare by (default: the model's first for models, and qe_score for systems)",
    )
    parser.add_argument("--json", action="store_true", help="print JSON, not a table")
    add_source_options(parser)
    add_model_options(parser)


def run(arguments: argparse.Namespace) -> int:
    table, settings = read_input_rows(arguments), make_model_settings(arguments)
    table, labels = rename_label_columns(table, [arguments.label] if arguments.label else [])
    label = next(iter(labels), None)
    if arguments.systems:
        names = arguments.systems
        comparison = compare_systems(table, names, label, settings.load_scorer)
    else:
        names = ["+".join(arguments.model or [DEFAULT_MODEL]), arguments.against]
        other = replace(settings, models=ModelSettings.from_options(arguments.against).models)
        comparison = compare_models(table, [settings.load_scorer(), other.load_scorer()], label)
    metric, primary = next(iter(comparison.results.items()))
    winner = comparison.get_winner()
    better = None if winner is None else names[winner]
    metadata = {
        "label": comparison.label,
        "rows": comparison.row_count,
        "skipped": table.num_rows - comparison.row_count,
    }
    if arguments.json:
        names_by_role = {
            "first": names[0],
            "second": names[1],
            "better": better,
            "min_difference": comparison.min_difference,
        }
        results = {name: result._asdict() for name, result in comparison.results.items()}
        print(json.dumps(metadata | names_by_role | {"results": results}, indent=1))
        return EXIT_SUCCESS
    output = Table("", *map(escape, names), "difference", "95% interval", "p", box=None)
    for name, result in comparison.results.items():
        line = "{:.3f}|{:.3f}|{:+.3f}|{:+.3f} to {:+.3f}|{:.3f}".format(*result)
        output.add_row(escape(name), *line.split("|"))
    print(", ".join(f"{key}: {value}" for key, value in metadata.items()))
    Console(width=120).print(output)
    verdict = f"{better} is better" if better else "chance could explain the difference"
    if not better and primary.get_winner(comparison.lower_is_better) is not None:
        verdict = (
            f"the systems are too close to tell: below a difference of {comparison.min_difference:g}, "
            "people often disagree with the model. Rate a sample and give --label"
        )
    print(f"By {metric}, {verdict} (p = {primary.p_value:.3f}).")
    return EXIT_SUCCESS
