"""What the batch job and the stream compute and output for each row."""

from dataclasses import dataclass

import pyarrow as pa

from qe_core.base.errors import QEError, format_suggestion
from qe_pipelines.outputs.redaction import redact_text
from qe_pipelines.runtime.scorer_cache import ModelSettings


@dataclass(frozen=True)
class ScoringOptions:
    model: ModelSettings  # with pinned signatures
    features_only: bool = False  # output features instead of scores
    include_text: bool = True
    kept_columns: tuple[str, ...] = ()  # exempt from redaction
    renamed_columns: tuple[tuple[str, str], ...] = ()  # old and new names in the output

    @property
    def content_type(self) -> str:
        return "features" if self.features_only else "scores"

    @property
    def cache_key(self) -> tuple:
        return (
            self.model.cache_key,
            self.features_only,
            self.include_text,
            self.kept_columns,
            self.renamed_columns,
        )

    def validate_kept_columns(self, schema: pa.Schema) -> None:
        for name in self.kept_columns:
            if name not in schema.names:
                raise QEError(f"There is no column {name!r} to keep. {format_suggestion(name, schema.names)}")

    def prepare_output(self, scored: pa.Table) -> pa.Table:
        if new_names := dict(self.renamed_columns):
            scored = scored.rename_columns([new_names.get(name, name) for name in scored.column_names])
        if self.include_text:
            return scored
        kept_columns = (*self.kept_columns, *self.model.get_scorer().result_types)
        return redact_text(scored, [new_names.get(name, name) for name in kept_columns])
