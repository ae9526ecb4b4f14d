"""The specification of a label: its task, direction, range and pooling over sentences."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from qe_core.base.errors import QEError


@dataclass(frozen=True)
class LabelSpec:
    name: str
    task: Literal["regression", "classification"] = "regression"
    better: Literal["higher", "lower"] = "higher"
    pooling: Literal["mean", "sum"] = "mean"
    lowest: float | None = None
    highest: float | None = None
    classes: tuple[float, ...] = ()  # ascending; empty for regression

    @property
    def sign(self) -> int:
        """1 or -1, such that a higher `value * sign` is better."""
        return 1 if self.better == "higher" else -1

    def clip(self, values: np.ndarray) -> np.ndarray:
        return np.clip(values, self.lowest, self.highest)


_KNOWN_LABELS: dict[str, dict[str, Any]] = {
    "hter": {"better": "lower", "lowest": 0, "highest": 1},
    "mqm": {"better": "lower", "pooling": "sum", "lowest": 0},
    "doc_mqm": {"better": "higher"},
    "effort": {"better": "higher", "lowest": 1, "highest": 5},
    "da": {"lowest": 0, "highest": 100},
    "esa": {"lowest": 0, "highest": 100},
    "comprehensibility": {"task": "classification"},
    "fidelity": {"task": "classification"},
}
_LOWER_IS_BETTER_PATTERN = re.compile(
    r"(?<![a-z])(h?ter|errors?|edits?|mqm|penalty|bad|wrong|faults?|faulty|cost|time)(?![a-z])"
)
MAX_CLASSES = 20


def infer_label_spec(name: str, values: np.ndarray, settings: Mapping[str, Any]) -> LabelSpec:
    """Infer a spec from `values`, overridden by `_KNOWN_LABELS` and then by the recipe's `settings`."""
    distinct = np.unique(values)
    if len(distinct) < 2:
        raise QEError(f"Every {name!r} label is the same. Label both good and bad rows.")
    inferred: dict[str, Any] = {
        "task": "classification" if set(distinct) == {0, 1} else "regression",
        "better": "lower" if _LOWER_IS_BETTER_PATTERN.search(name.lower()) else "higher",
    }
    attributes = inferred | _KNOWN_LABELS.get(name, {}) | dict(settings)
    if attributes["task"] == "classification":
        if len(distinct) > MAX_CLASSES:
            raise QEError(
                f"{name!r} has {len(distinct)} values, too many classes. Set labels.{name}.task=regression."
            )
        attributes["classes"] = tuple(distinct.tolist())
    # Data on another scale than the usual one, such as HTER in per cent, keeps its own range.
    lowest, highest = attributes.pop("lowest", distinct[0]), attributes.pop("highest", distinct[-1])
    upper_bound = None if attributes.get("pooling") == "sum" else float(max(highest, distinct[-1]))
    return LabelSpec(name, lowest=float(min(lowest, distinct[0])), highest=upper_bound, **attributes)
