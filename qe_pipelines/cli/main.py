"""The `qe` command. Only the module of the command that runs is imported, so `qe --help` is instant.

A command is a module of `commands` with `add_arguments(parser)` and `run(arguments) -> exit code`.
"""

import argparse
import importlib
import io
import os
import re
import sys
from collections.abc import Sequence
from typing import NoReturn

from qe_core.base.errors import QEError
from qe_pipelines.runtime.process import EXIT_FAILURE, EXIT_INTERRUPTED, configure_gc, configure_logging

COMMANDS = {
    "score": "score translations and flag the bad ones",
    "stream": "score translations from a queue, until stopped",
    "serve": "score translations over HTTP, until stopped",
    "report": "write an HTML report of scored nights",
    "flagged": "print the flagged rows of a result as JSON Lines or CSV",
    "review": "export posts for people to check, and learn from their verdicts",
    "train": "train a model from parallel text, labels or both",
    "evaluate": "measure a model against labels",
    "compare": "test whether one model or MT system beats another",
    "features": "write the features of a model for each row",
    "demo": "score a few dozen sample posts",
}


class _ArgumentParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """argparse quotes a misplaced argument, which may be a URL with a password."""
        super().error(re.sub(r"(?<=://)\S*@|(?<=password=)\S*", "***", message))


def parse_arguments(args: Sequence[str]) -> argparse.Namespace:
    """Return the arguments of the command `args[0]`, with its `command` name and its `run` function."""
    parser = _ArgumentParser(
        prog="qe", description="Find the bad machine translations, and why.", suggest_on_error=True
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if args and args[0] == name:
            from qe_pipelines.cli.config_file import parse_with_config

            module = importlib.import_module(f"qe_pipelines.cli.commands.{name}")
            module.add_arguments(command)
            command.set_defaults(command=name, run=module.run)
            return parse_with_config(command, name, args[1:])
    return parser.parse_args(args or ["--help"])  # prints the help or an error, and exits


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:  # running as the entry point
        configure_gc()
    args = sys.argv[1:] if argv is None else argv
    configure_logging()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # cron's locale may be ASCII
    try:
        arguments = parse_arguments(args)
        return arguments.run(arguments)
    except BrokenPipeError:
        # The reader, such as head, closed the pipe. Python would try to flush again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return EXIT_FAILURE
    except (QEError, OSError) as error:
        print(f"qe {args[0]}: {error}", file=sys.stderr)
        return EXIT_FAILURE
    except KeyboardInterrupt:
        print(f"qe {args[0]}: interrupted.", file=sys.stderr)
        return EXIT_INTERRUPTED
