"""`--config FILE`: a TOML file that gives a command's flags their values. A flag overrides the file."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from qe_core.base.errors import QEError
from qe_core.base.registry import validate_names, validate_values
from qe_core.base.serialization import read_toml

CONFIG_VARIABLE = "QE_CONFIG"
# Each has its own section. A shared key applies to those of them that have the flag.
CONFIGURABLE_COMMANDS = ("score", "stream", "serve", "report")
_SHARED_KEYS = (
    "model", "pair", "policy", "glossary", "segments", "back_translate", "columns", "encoding",
    "no_text", "keep", "judge", "judge_model", "judge_cache", "judge_concurrency", "judge_timeout",
)  # fmt: skip
_PATH_METAVARS = {"FILE", "DIR", "INPUT"}


def _add_config_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", metavar="FILE", help=f"settings in TOML (default: ${CONFIG_VARIABLE})")


def parse_with_config(
    parser: argparse.ArgumentParser, command: str, argv: Sequence[str]
) -> argparse.Namespace:
    """Parse `argv` with the parser of `command`, and take each absent flag from the config file, if any."""
    if command not in CONFIGURABLE_COMMANDS:
        return parser.parse_args(argv)
    _add_config_option(parser)
    config_parser = argparse.ArgumentParser(prog=parser.prog, add_help=False)
    _add_config_option(config_parser)
    given_path = config_parser.parse_known_args(argv)[0].config
    path = os.environ.get(CONFIG_VARIABLE) if given_path is None else given_path
    if not path:
        return parser.parse_args(argv)

    actions = {
        action.dest: action for action in parser._actions if action.dest not in ("help", "config", "column")
    }
    settings = _read_settings(Path(path), command, actions)
    columns = settings.pop("columns", {})
    values = {key: _convert_value(actions[key], value, Path(path)) for key, value in settings.items()}
    defaults = {key: action.default for key, action in actions.items()}
    for key in values:
        action = actions[key]
        action.required, action.default = False, argparse.SUPPRESS
        if not action.option_strings:
            action.nargs = "*" if action.nargs in ("+", "*") else "?"
    arguments = parser.parse_args(argv)

    for group in parser._mutually_exclusive_groups:
        keys = [action.dest for action in group._group_actions]
        if any(getattr(arguments, key, defaults[key]) != defaults[key] for key in keys):
            values |= {key: defaults[key] for key in keys}
    for key in values.keys() - vars(arguments).keys():
        setattr(arguments, key, values[key])
    if hasattr(arguments, "column"):  # a later entry overrides an earlier one
        arguments.column = [
            *(f"{name}={input_name}" for name, input_name in columns.items()),
            *arguments.column,
        ]
    return arguments


def _read_settings(path: Path, command: str, actions: dict[str, argparse.Action]) -> dict[str, Any]:
    """Return the shared settings that `command` has, overridden by those of its section."""
    location, settings = f"The config {path}", _normalize_keys(read_toml(path, "config"))
    types = (
        dict.fromkeys(_SHARED_KEYS, Any)
        | dict.fromkeys(CONFIGURABLE_COMMANDS, dict)
        | {"columns": dict[str, str]}
    )
    for key in settings.keys() & actions.keys() - types.keys():
        raise QEError(f"{location} has {key} at the top level. Move it below a [{command}] line.")
    validate_values(settings, types, location)
    section = _normalize_keys(settings.get(command, {}))
    validate_names(section, [*actions, "columns"], f"{location}, in [{command}], has an unknown setting")
    validate_values({"columns": section.get("columns", {})}, types, location)
    shared = {key: value for key, value in settings.items() if key in actions and key in _SHARED_KEYS}
    return shared | section | {"columns": settings.get("columns", {}) | section.get("columns", {})}


def _normalize_keys(settings: dict[str, Any]) -> dict[str, Any]:
    return {key.replace("-", "_"): value for key, value in settings.items()}


def _convert_value(action: argparse.Action, value: Any, path: Path) -> Any:
    """Convert a TOML value as `action` converts its flag's."""
    error = f"The config {path} has an invalid value, {action.dest} = {value!r}."
    if action.nargs == 0:
        if not isinstance(value, bool):
            raise QEError(f"{error} Give true or false.")
        return value
    is_list = isinstance(action, argparse._AppendAction) or action.nargs in ("+", "*")
    items = value if is_list and isinstance(value, list) else [value]
    if any(isinstance(item, bool | list | dict) for item in items):
        raise QEError(f"{error} Give {'a list of strings' if is_list else 'one string or number'}.")
    texts = [_resolve_path(str(item), str(action.metavar), path.parent) for item in items]
    if action.choices:
        validate_names(texts, action.choices, f"{error} There is no choice")
    try:
        converted = list(map(action.type, texts)) if callable(action.type) else texts
    except (ValueError, argparse.ArgumentTypeError) as cause:
        raise QEError(f"{error} Correct it: {cause}.") from None
    return converted if is_list else converted[0]


def _resolve_path(text: str, metavar: str, directory: Path) -> str:
    """A path is relative to the config file. A value that may also be a name is a path if it exists."""
    kinds = set(metavar.split("|"))
    if "://" in text or text == "-" or not kinds & _PATH_METAVARS:
        return text
    path = directory / Path(text).expanduser()
    return str(path) if kinds <= _PATH_METAVARS or path.exists() else text
