"""Steps transform a task before its head is fitted, for example by selecting features or adding rows."""

from typing import TYPE_CHECKING, Protocol

from qe_core.base.registry import Registry
from qe_core.training.task import TrainingTask


class TrainingStep(Protocol):
    """A module. The keyword-only parameters of its `apply` are the keys of a recipe's `[steps.NAME]`."""

    def apply(self, task: TrainingTask) -> TrainingTask:
        """Return the transformed task. Messages to `task.progress.log` are stored in the manifest."""


STEPS = Registry[TrainingStep](
    "training step", {"augmentation": f"{__name__}.augmentation.step", "selection": f"{__name__}.selection"}
)

if TYPE_CHECKING:
    from qe_core.training.steps import selection
    from qe_core.training.steps.augmentation import step

    _: list[TrainingStep] = [step, selection]
