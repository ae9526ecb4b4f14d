"""`qe evaluate`."""

import argparse
import json

from rich.console import Console
from rich.table import Table
from rich.text import Text

from qe_core.base.errors import QEError
from qe_core.evaluation.metrics import evaluate_predictions
from qe_core.evaluation.predictions import predict_label
from qe_pipelines.cli.commands.options import (
    add_model_options,
    load_scorer,
)
from qe_pipelines.cli.commands.source_options import add_source_options, read_input_rows
from qe_pipelines.readers.training_data import rename_label_columns
from qe_pipelines.runtime.process import EXIT_SUCCESS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs", nargs="+", metavar="INPUT", help="labelled rows that the model was not trained on"
    )
    parser.add_argument(
        "--label", metavar="[NAME=]COLUMN", help="the label to compare with (default: the model's first)"
    )
    parser.add_argument("--json", action="store_true", help="print JSON, not a table")
    add_source_options(parser)
    add_model_options(parser)


def run(arguments: argparse.Namespace) -> int:
    scorer = load_scorer(arguments)
    table, labels = rename_label_columns(
        read_input_rows(arguments), [arguments.label] if arguments.label else []
    )
    predictions = predict_label(scorer, table, next(iter(labels), None))
    indices, name = predictions.complete_indices, predictions.label.name
    if len(indices) < 2:
        raise QEError(
            f"Only {len(indices)} rows have both a {name!r} label and a score. Check --label and --pair."
        )
    scored, y_true = predictions.table.take(indices), predictions.y_true[indices]
    results = evaluate_predictions(
        predictions.label, scored, y_true, predictions.y_pred[indices], predictions.metric_names
    )
    metadata = {
        "label": name,
        "model": scorer.signature,
        "rows": len(indices),
        "skipped": table.num_rows - len(indices),
    }
    if f"qe_{name}_low" in scored.column_names:
        low, high = (scored[f"qe_{name}_{end}"].to_numpy() for end in ("low", "high"))
        metadata["interval_coverage"] = round(float(((low <= y_true) & (y_true <= high)).mean()), 4)

    if arguments.json:
        nested = {
            model_name: {key: estimate._asdict() for key, estimate in estimates.items()}
            for model_name, estimates in results.items()
        }
        print(json.dumps(metadata | {"results": nested}, indent=1))
        return EXIT_SUCCESS
    output = Table(
        "", *results, box=None, caption="95% bootstrap intervals in brackets", caption_justify="left"
    )
    for metric in predictions.metric_names:
        output.add_row(
            metric, *(Text("{:.4f} [{:.3f}, {:.3f}]".format(*row[metric])) for row in results.values())
        )
    print(", ".join(f"{key.replace('_', ' ')}: {value}" for key, value in metadata.items()))
    Console(width=100).print(output)
    return EXIT_SUCCESS
