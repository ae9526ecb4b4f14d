"""Beam jobs, readers and writers, monitoring and the command line."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from qe_pipelines.runtime.beam.transforms import ScoreTranslations

__all__ = ["ScoreTranslations"]


def __getattr__(name: str) -> object:
    """Beam takes half a second to import, and most commands do without it."""
    if name == "ScoreTranslations":
        from qe_pipelines.runtime.beam.transforms import ScoreTranslations

        return ScoreTranslations
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
