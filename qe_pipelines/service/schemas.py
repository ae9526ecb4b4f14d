"""The JSON bodies of the API, which also define its OpenAPI schema."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import AliasChoices, AliasPath, BaseModel, ConfigDict, Field, create_model, model_validator

from qe_core.base.schema import SIDES
from qe_pipelines.readers.columns import LIST_COLUMNS, canonicalize_names

_OPTIONAL_TEXT_FIELDS = ("source_lang", "target_lang", "system")


class Finding(BaseModel):
    code: str
    severity: Literal["note", "review", "fail"]
    side: Literal["source", "target"]
    start: int = Field(description="An offset in Unicode code points.")
    end: int
    message: str


class ScoredRow(BaseModel, extra="allow"):
    """The fields of the request's row, and the result columns."""

    qe_score: float | None = Field(description="0 to 1, higher is better; null if the row is unscored.")
    qe_verdict: Literal["pass", "review", "fail", "unscored"]
    qe_flags: list[str]
    qe_findings: list[Finding]
    qe_pair: str
    qe_model: str
    qe_policy: str


class ScoreResponse(BaseModel):
    rows: list[ScoredRow]


class ErrorResponse(BaseModel):
    detail: str


def make_request_model(column_mapping: Mapping[str, str]) -> type[BaseModel]:
    """Return the model of a request whose fields are named as in `column_mapping`."""

    def make_field(name: str, default: Any) -> Any:
        input_name = column_mapping.get(name, name)
        first, *rest = input_name.split(".")
        with_indices = AliasPath(first, *(int(part) if part.isdecimal() else part for part in rest))
        choices = AliasChoices(input_name, AliasPath(first, *rest), with_indices)
        return Field(default, validation_alias=choices)

    fields: dict[str, Any] = {name: (str | None, make_field(name, ...)) for name in SIDES}
    fields |= {name: (str | int | None, make_field(name, None)) for name in _OPTIONAL_TEXT_FIELDS}
    fields |= {name: (list[str | None] | str | None, make_field(name, None)) for name in LIST_COLUMNS}
    input_names = [column_mapping.get(name, name) for name in fields]

    def normalize_field_names(row: object) -> object:
        """Ignore case and spacing, as in a file's column names."""
        if not isinstance(row, dict):
            return row
        return dict(zip(canonicalize_names(list(row), input_names), row.values(), strict=True))

    validators: dict[str, Any] = {"normalize": model_validator(mode="before")(normalize_field_names)}
    row = create_model("Row", __config__=ConfigDict(extra="allow"), __validators__=validators, **fields)
    return create_model("ScoreRequest", rows=(list[row], ...))  # type: ignore[valid-type]
