"""Options that say how to read files and databases."""

import argparse
import codecs
from typing import get_args

import pyarrow as pa

from qe_pipelines.cli.commands.options import add_input_options, parse_column_mapping
from qe_pipelines.cli.terminal import print_warning
from qe_pipelines.outputs.formatting import format_count
from qe_pipelines.readers import get_read_errors, read_rows
from qe_pipelines.readers.source import Escapes, ReadOptions


def add_source_options(parser: argparse.ArgumentParser) -> None:
    add_input_options(parser)
    group = parser.add_argument_group("reading the input")
    group.add_argument("--query", metavar="FILE|discourse", help="the SQL to run on a database or forum")
    group.add_argument("--forum-url", metavar="URL", help="the forum's address, for links to its posts")
    group.add_argument(
        "--encoding", type=_parse_encoding, metavar="NAME", help="of text files (default: detected)"
    )
    group.add_argument(
        "--escapes",
        choices=get_args(Escapes.__value__),
        help="backslash escapes in CSV and TSV (default: detected)",
    )


def make_read_options(arguments: argparse.Namespace) -> ReadOptions:
    return ReadOptions(
        parse_column_mapping(arguments),
        encoding=arguments.encoding,
        escapes=arguments.escapes,
        query=arguments.query,
        forum_url=arguments.forum_url,
    )


def read_input_rows(arguments: argparse.Namespace) -> pa.Table:
    """Read all inputs into memory for evaluation, and warn about unreadable rows."""
    table = read_rows(arguments.inputs, options=make_read_options(arguments))
    if errors := get_read_errors(table):
        print_warning(f"Skipped {format_count(len(errors))} that cannot be read. {errors[0]}")
    return table


def _parse_encoding(name: str) -> str:
    try:
        b"test".decode(name, "replace")  # also rejects codecs that are not text encodings
    except LookupError, ValueError:
        raise argparse.ArgumentTypeError(
            f"{name!r} is not an encoding, such as cp1250 or shift_jis"
        ) from None
    return codecs.lookup(name).name
