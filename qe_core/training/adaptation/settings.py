"""The `[adaptation]` table of a recipe."""

from dataclasses import dataclass

from qe_core.training.adaptation.fitting import HeldOutResult
from qe_core.training.option_types import PositiveFloat


@dataclass(frozen=True, kw_only=True)
class AdaptationSettings:
    base_model: str = "multilingual"  # a built-in model or a directory
    penalty: PositiveFloat = 1000  # L2, on each standardized input
    vector_penalty: PositiveFloat = 300  # the same for the cross-encoder's hidden units
    min_gain_z: float = -1  # the held-out gain that a correction must exceed, in standard errors

    def accepts(self, result: HeldOutResult) -> bool:
        return result.gain > self.min_gain_z * result.standard_error
