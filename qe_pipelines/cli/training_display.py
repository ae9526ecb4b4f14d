"""Shows training's progress: a bar on a terminal, and one line for each step in a log."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

from qe_core.training.progress import ProgressReporter


class _ConsoleReporter(ProgressReporter):
    def __init__(self, bar: bars.Progress) -> None:
        self._bar, self._description = bar, ""
        self._task = bar.add_task("Reading", total=None)

    def update(self, description: str, done: int = 0, total: int | None = None) -> None:
        if description != self._description:
            self._description = description
            self._bar.remove_task(self._task)
            self._task = self._bar.add_task(description, total=total)
            if not self._bar.console.is_terminal:
                self._bar.console.out(description, highlight=False)
        self._bar.update(self._task, completed=done, total=total)

    def log(self, message: str) -> None:
        self._bar.console.out(message, highlight=False)


@contextmanager
def show_training_progress() -> Iterator[ProgressReporter]:
    console = Console(stderr=True)
    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TimeElapsedColumn(),
    )
    with bars.Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        yield _ConsoleReporter(bar)
