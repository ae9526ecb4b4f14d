"""Registries of extension points, and validation of the options that a recipe passes to them."""

import annotationlib
import inspect
import pkgutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any, get_args

import msgspec

from qe_core.base.errors import QEError, format_suggestion


@dataclass(frozen=True)
class Registry[T]:
    """The implementations of the Protocol `T` by name. Each is imported on first use.

    mypy does not follow import paths, so the module that defines a registry also assigns the
    implementations to a `list[T]` under `TYPE_CHECKING`.

    Attributes:
        kind: What an entry is called in an error message, such as "learner".
        import_paths: For each name, `package.module` or `package.module:attribute`.
    """

    kind: str
    import_paths: Mapping[str, str]

    def get(self, name: str) -> T:
        """Import the implementation `name`, or raise `QEError` if none is registered under it."""
        validate_names([name], self.import_paths, f"There is no {self.kind} called")
        module, _, attribute = self.import_paths[name].partition(":")
        return pkgutil.resolve_name(f"{module}:{attribute}")


def validate_names(names: Iterable[str], known_names: Iterable[str], message: str) -> None:
    """Raise `QEError` for the first unknown name: `message`, then the name, then the closest known one."""
    choices = list(known_names)
    for name in names:
        if name not in choices:
            raise QEError(
                f"{message} {name!r}. {format_suggestion(name, choices) if choices else 'It takes none.'}"
            )


def validate_values(values: Mapping[str, Any], types: Mapping[str, Any], location: str) -> None:
    """Raise `QEError` unless every key of `values` is in `types` and its value has that type.

    Args:
        values: A table of a TOML file.
        types: A type that msgspec supports for each key. `Annotated[int, msgspec.Meta(ge=1)]` gives a range.
        location: The table's name in an error message, such as "The recipe's [damage]".
    """
    validate_names(values, types, f"{location} has an unknown setting")
    for key, value in values.items():
        try:
            msgspec.convert(value, types[key])
        except msgspec.ValidationError as error:
            choices, items = _get_choices(types[key]), value if isinstance(value, list) else [value]
            unknown = [item for item in items if choices and item not in choices]
            hint = format_suggestion(str(unknown[0]), choices) if unknown else f"{error}."
            raise QEError(f"{location} has an invalid value, {key} = {value!r}. {hint}") from None


def _get_choices(annotation: Any) -> list[str]:
    """Return the strings of every `Literal` within `annotation`."""
    return [annotation] if isinstance(annotation, str) else [*chain(*map(_get_choices, get_args(annotation)))]


def validate_options(function: Callable, options: Mapping[str, Any], section: str) -> None:
    """Validate the recipe's table `[section]` against the keyword-only parameters of `function`."""
    signature = inspect.signature(function, annotation_format=annotationlib.Format.FORWARDREF)
    types = {
        name: parameter.annotation
        for name, parameter in signature.parameters.items()
        if parameter.kind is parameter.KEYWORD_ONLY
    }
    validate_values(options, types, f"The recipe's [{section}]")
