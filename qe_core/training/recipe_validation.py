"""Validates the training sections of a recipe, before any long work starts."""

import inspect
from collections.abc import Mapping
from typing import Annotated, Any, Literal, get_type_hints

from msgspec import Meta

from qe_core.base.errors import QEError
from qe_core.base.labels import LabelSpec
from qe_core.base.languages import LanguagePair
from qe_core.base.registry import validate_names, validate_options, validate_values
from qe_core.base.schema import READ_ERROR, RESULT_COLUMNS
from qe_core.config.recipe import Recipe
from qe_core.training.adaptation.settings import AdaptationSettings
from qe_core.training.heads.damage_training import train_damage_head
from qe_core.training.learners import LEARNERS
from qe_core.training.steps import STEPS
from qe_core.training.training_data import TrainingData

_RESERVED_COLUMNS = (*RESULT_COLUMNS, READ_ERROR, "qe_night", "qe_primary_label")
_LABEL_TYPES = {
    key: value for key, value in get_type_hints(LabelSpec).items() if key not in ("name", "classes")
}
_SHARED_TYPES = {"search": dict[str, Annotated[list, Meta(min_length=1)]], "require_gain": bool}
# The keys of `[learners.TASK]` that configure the head, not the learner.
_HEAD_TYPES: dict[str, dict[str, Any]] = {
    "regression": _SHARED_TYPES | {"choose_by": Literal["mae", "rmse"]},
    "classification": _SHARED_TYPES
    | {"choose_by": Literal["mae", "rmse", "accuracy", "log_loss"], "decide_by": Literal["likeliest", "mcc"]},
}


def validate_recipe(recipe: Recipe, data: TrainingData) -> None:
    """Raise `QEError` for an unknown key or an invalid value. Of `data`, only names are read."""
    validate_names(recipe.learners, _HEAD_TYPES, "The recipe's [learners] has an unknown task")
    for task, learner in recipe.learners.items():
        _validate_learner(learner, task, f"learners.{task}", _HEAD_TYPES[task])
    for name, options in recipe.steps.items():
        validate_options(STEPS.get(name).apply, options, f"steps.{name}")
    for name, options in recipe.labels.items():
        validate_values(options, _LABEL_TYPES, f"The recipe's [labels.{name}]")
    validate_options(AdaptationSettings, recipe.adaptation, "adaptation")
    if recipe.damage:
        _validate_damage(recipe)
    if data.labelled is not None:
        columns = [*data.labels, *data.labelled.column_names]
        validate_names(recipe.labels, columns, "The recipe's [labels] has an unknown label")
        if recipe.per_system and "system" not in columns:
            raise QEError(
                "per_system needs a `system` column in the labelled rows. Add it, or unset per_system."
            )
    derived = [f"qe_{name}_{suffix}" for name in data.labels for suffix in ("low", "high", "probabilities")]
    for name in data.labels:
        if f"qe_{name}" in (*_RESERVED_COLUMNS, *derived):
            raise QEError(
                f"A label cannot be called {name!r}: qe_{name} is taken. Use --label quality={name}"
            )


def _validate_learner(
    learner: Mapping[str, Any], task: str, section: str, head_types: Mapping[str, Any]
) -> None:
    kinds = [kind for kind in LEARNERS.import_paths if task == LEARNERS.get(kind).TASK]
    validate_names(
        [str(learner.get("kind", ""))], kinds, f"The `kind` of [{section}] must be a {task} learner, got"
    )
    head_options = {key: value for key, value in learner.items() if key in head_types}
    validate_values(head_options, head_types, f"The recipe's [{section}]")
    fit = LEARNERS.get(learner["kind"]).fit
    validate_options(fit, {key: learner[key] for key in learner if key not in ("kind", *head_types)}, section)
    for key, values in learner.get("search", {}).items():
        for value in values:
            validate_options(fit, {key: value}, f"{section}.search")


def _validate_damage(recipe: Recipe) -> None:
    defaults = {key: value for key, value in recipe.damage.items() if "-" not in key}
    tables = {"damage": defaults}
    for key in recipe.damage.keys() - defaults:
        validate_values(
            {key: recipe.damage[key]}, {str(LanguagePair.parse(key)): dict}, "The recipe's [damage]"
        )
        tables[f"damage.{key}"] = defaults | recipe.damage[key]
    required = set(inspect.getfullargspec(train_damage_head).kwonlyargs) - {"false_alarm_rate"}
    for section, options in tables.items():
        validate_options(train_damage_head, options, section)
        if missing := required - options.keys():
            raise QEError(
                f"The recipe's [damage] lacks {', '.join(sorted(missing))}. Extend the recipe `damage`."
            )
        _validate_learner(options["learner"], "classification", f"{section}.learner", {})
