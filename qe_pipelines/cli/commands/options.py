"""Options that several commands share."""

import argparse
from typing import TYPE_CHECKING

from qe_core.base.errors import QEError, format_suggestion
from qe_pipelines.cli.commands.judge_options import parse_judge_options
from qe_pipelines.readers.columns import KNOWN_COLUMNS
from qe_pipelines.runtime.scorer_cache import DEFAULT_MODEL, ModelSettings

if TYPE_CHECKING:
    from qe_core.scoring.scorer import Scorer


def parse_positive_int(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive integer")
    return int(text)


def add_input_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--column",
        action="append",
        default=[],
        metavar="NAME=INPUT_NAME",
        help="use a column of another name, such as source=body; may be repeated",
    )


def parse_column_mapping(arguments: argparse.Namespace) -> dict[str, str]:
    """Return the input column name for each canonical name in `--column`."""
    columns = {}
    for argument in arguments.column:
        name, _, input_name = argument.partition("=")
        if not input_name:
            raise QEError(f"--column {argument} names one column. Write it like --column source=body.")
        if name not in KNOWN_COLUMNS:
            hint = format_suggestion(name, KNOWN_COLUMNS)
            raise QEError(f"--column {argument}: {name!r} is not a column that forum-qe reads. {hint}")
        columns[name] = input_name
    return columns


def add_model_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("model")
    group.add_argument(
        "--model",
        action="append",
        metavar="NAME|DIR",
        help=f"default: {DEFAULT_MODEL}; if repeated, the first model that has a row's pair scores it",
    )
    group.add_argument("--pair", metavar="en-fr", help="the language pair of rows that name none")
    group.add_argument("--policy", metavar="FILE", help="thresholds and severities, in TOML")
    group.add_argument("--glossary", metavar="FILE", help="required terms, and names not to translate")
    group.add_argument("--segments", action="store_true", help="add each sentence's spans and score")
    group.add_argument("--back-translate", metavar="COMMAND", help="a command that translates targets back")


def make_model_settings(arguments: argparse.Namespace) -> ModelSettings:
    return ModelSettings.from_options(
        arguments.model or DEFAULT_MODEL,
        pair=arguments.pair,
        policy=arguments.policy,
        glossary=arguments.glossary,
        segments=arguments.segments,
        back_translate=arguments.back_translate,
        judge=parse_judge_options(arguments),
    )


def load_scorer(arguments: argparse.Namespace) -> Scorer:
    return make_model_settings(arguments).load_scorer()
