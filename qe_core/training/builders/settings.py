"""Validation and resolution of a recipe's `[resources.NAME]` tables."""

from collections.abc import Iterable
from typing import Any

from qe_core.base.errors import QEError
from qe_core.base.languages import UNKNOWN_LANGUAGE, LanguagePair, normalize_language
from qe_core.base.registry import validate_names, validate_options
from qe_core.features import FEATURE_MODULES, FeatureGroup, load_feature_groups
from qe_core.model.model import Model
from qe_core.resources import ResourceSpec
from qe_core.training.builders.registry import RESOURCE_BUILDERS


def validate_resource_settings(model: Model) -> None:
    """Raise `QEError` for an unknown resource, language or setting, or a value of the wrong type."""
    specs = _index_specs(model.feature_groups)
    if not model.recipe.resources.keys() <= specs.keys():
        # A recipe may inherit settings for features that it turns off.
        options: dict[str, dict] = {name: {} for name in FEATURE_MODULES.import_paths}
        options["semantic"] = {"probe": True, "network": True}
        specs = _index_specs(load_feature_groups(options)) | specs
    validate_names(model.recipe.resources, specs, "The recipe's [resources] has an unknown resource")
    for name, table in model.recipe.resources.items():
        build = RESOURCE_BUILDERS[specs[name][0].kind].build
        validate_options(build, _get_general_settings(table), f"resources.{name}")
        for key in (key for key, value in table.items() if isinstance(value, dict)):
            if not any(_parse_languages(key, spec) for spec in specs[name]):
                hints = {"any": "no language", "pair": "a pair such as en-fr", "both": "a pair such as en-fr"}
                hint = hints.get(specs[name][0].scope, "a language such as fr")
                raise QEError(
                    f"The recipe's [resources.{name}] has an unknown table {key!r}. It takes {hint}."
                )
            validate_options(build, table[key], f"resources.{name}.{key}")


def resolve_settings(table: dict[str, Any], spec: ResourceSpec, pair: LanguagePair) -> dict[str, Any]:
    """Merge the spec's settings, the recipe's `table`, and its subtable for this language or pair."""
    settings = dict(spec.settings) | _get_general_settings(table)
    for key, value in table.items():
        if isinstance(value, dict) and _parse_languages(key, spec) == spec.get_languages(pair):
            settings |= value
    return settings


def _get_general_settings(table: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in table.items() if not isinstance(value, dict)}


def _parse_languages(key: str, spec: ResourceSpec) -> tuple[str, ...]:
    """Return the languages that a subtable's `key` selects, or () if it does not fit the spec's scope."""
    if spec.scope in ("source", "target"):
        return () if (language := normalize_language(key)) == UNKNOWN_LANGUAGE else (language,)
    try:
        return spec.get_languages(LanguagePair.parse(key))
    except QEError:
        return ()


def _index_specs(groups: Iterable[FeatureGroup]) -> dict[str, list[ResourceSpec]]:
    specs: dict[str, list[ResourceSpec]] = {}
    for spec in (spec for group in groups for spec in group.required_resources):
        specs.setdefault(spec.name, []).append(spec)
    return specs
