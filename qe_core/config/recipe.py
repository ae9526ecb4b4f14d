"""Recipes: TOML files that list a model's features, resources and learners."""

import tomllib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from qe_core.base.errors import QEError, format_suggestion
from qe_core.base.languages import LanguagePair
from qe_core.base.registry import validate_values
from qe_core.base.serialization import get_builtin_path, read_toml

Settings = dict[str, Any]  # not a `type` statement: msgspec validates values against it


@dataclass(frozen=True)
class Recipe:
    """The field names are the keys of a recipe file and of a stored manifest; see docs/training.md."""

    name: str
    unit: Literal["row", "sentence"] = "row"
    features: dict[str, Settings] = field(default_factory=dict)  # of the label heads, by feature module
    resources: dict[str, Settings] = field(default_factory=dict)  # by `ResourceSpec.name`
    learners: dict[str, Settings] = field(default_factory=dict)  # by task
    labels: dict[str, Settings] = field(default_factory=dict)
    steps: dict[str, Settings] = field(default_factory=dict)  # run in order before a label head is fitted
    damage: Settings = field(default_factory=dict)  # empty for no damage head
    cross_encoder: Settings = field(default_factory=dict)  # empty unless the recipe fine-tunes one
    adaptation: Settings = field(default_factory=dict)  # empty unless the recipe adapts another model
    cascade: Annotated[float, Meta(ge=0, lt=1)] = 0.0  # the fraction of rows sent to the encoder; 0 for all
    per_system: bool = False
    false_alarm_rate: Annotated[float, Meta(gt=0, lt=0.5)] = 0.02
    corpora: dict[str, Settings] = field(default_factory=dict)  # files by corpus, then by language or pair

    @property
    def damage_features(self) -> dict[str, Settings]:
        return self.damage.get("features", {})

    def get_damage_settings(self, pair: LanguagePair) -> Settings:
        """Return the settings of `[damage]`, overridden by the pair's, such as `[damage.en-fr]`."""
        general = {key: value for key, value in self.damage.items() if "-" not in key}
        return {"false_alarm_rate": self.false_alarm_rate} | general | self.damage.get(str(pair), {})


def load_recipe(name: str | Path, overrides: Iterable[str] = ()) -> Recipe:
    """Read and validate a recipe.

    Args:
        name: A built-in recipe or a TOML file.
        overrides: Each is `dotted.key=value`. Setting a table to `false` removes it.
    """
    settings = _read_settings(name, Path(), ())
    for override in overrides:
        settings = _merge_settings(
            settings, map_file_settings(_parse_override(override), lambda file: str(Path(file)))
        )
    validate_values(settings, Recipe.__annotations__, f"Recipe {name}")
    return Recipe(**settings)


def map_file_settings(settings: Settings, function: Callable[[str], str]) -> Settings:
    """Return `settings` with `function` applied to the value of every `file` key, at any depth."""
    mapped = {
        key: map_file_settings(value, function) for key, value in settings.items() if isinstance(value, dict)
    }
    return (
        settings
        | mapped
        | ({"file": function(settings["file"])} if isinstance(settings.get("file"), str) else {})
    )


def _read_settings(name: str | Path, directory: Path, descendants: tuple[Path, ...]) -> Settings:
    builtin = {path.stem: path for path in get_builtin_path("recipes").glob("*.toml")}
    path = builtin.get(str(name), directory / name).resolve()
    if not path.is_file():
        hint = format_suggestion(str(name), builtin)
        raise QEError(f"{name} is neither a recipe file nor a built-in recipe. {hint}")
    if path in descendants:
        raise QEError(f"Recipe {path} extends itself. Remove one `extends`.")
    settings = map_file_settings(read_toml(path, "recipe"), lambda file: str(path.parent / file))
    parent = settings.pop("extends", None)
    inherited = _read_settings(str(parent), path.parent, (*descendants, path)) if parent else {}
    return _merge_settings(inherited, {"name": path.stem} | settings)


def _merge_settings(base: Settings, changes: Mapping[str, Any]) -> Settings:
    merged = dict(base)
    for key, value in changes.items():
        inherited = merged.get(key)
        if isinstance(value, dict):
            # A learner of another kind has other options, so it inherits none.
            inherits = isinstance(inherited, dict) and value.get("kind") in (None, inherited.get("kind"))
            merged[key] = _merge_settings(merged[key] if inherits else {}, value)
        elif value is False and isinstance(inherited, dict):
            del merged[key]
        else:
            merged[key] = value
    return merged


def _parse_override(text: str) -> Settings:
    key, separator, literal = text.partition("=")
    if not separator:
        raise QEError(f"{text!r} sets nothing. Write key=value, such as false_alarm_rate=0.01.")
    try:
        value = tomllib.loads(f"value = {literal}")["value"]
    except tomllib.TOMLDecodeError:
        value = literal  # a string needs no quotes
    for part in reversed(key.strip().split(".")):
        value = {part: value}
    return value
