"""The interface through which training reports to its caller."""


class ProgressReporter:
    """The default discards every report. The CLI overrides both methods."""

    def update(self, description: str, done: int = 0, total: int | None = None) -> None:
        """Report the current activity; called again as `done` grows."""

    def log(self, message: str) -> None:
        """Report a decision or a result that the user should see."""
