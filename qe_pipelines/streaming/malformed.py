"""Distinguishes an occasional malformed message from a format mismatch that affects all of them."""

from collections.abc import Sequence
from itertools import takewhile

from qe_core.base.errors import QEError


class MalformedMessageGuard:
    """Stops the stream after more than `max_count` malformed messages in a row. None disables it."""

    def __init__(self, max_count: int | None) -> None:
        self._max_count = max_count
        self._has_valid_message = False
        self._written_count = 0  # consecutive malformed messages that have become bad rows
        self._trailing_count = 0
        self._last_error: str | None = None

    def count_writable(self, errors: Sequence[str | None]) -> int:
        """Return how many leading messages to write. The caller holds the rest, and passes them again.

        Malformed messages are held until the first valid one shows that the field names are right.

        Args:
            errors: For each message of a batch, the reason that it is malformed, or None.
        """
        if self._max_count is None:
            return len(errors)
        malformed_count = sum(1 for _ in takewhile(bool, reversed(errors)))
        if malformed_count < len(errors):
            self._has_valid_message, self._written_count = True, 0
        self._trailing_count, self._last_error = self._written_count + malformed_count, errors[-1]
        if not self._has_valid_message or self._trailing_count > self._max_count:
            return len(errors) - malformed_count
        self._written_count = self._trailing_count
        return len(errors)

    def validate(self, *, is_final: bool) -> None:
        """Raise `QEError` if the limit is exceeded or, with `is_final`, if a message is still held."""
        held_count = self._trailing_count - self._written_count
        if held_count and (is_final or self._trailing_count > (self._max_count or 0)):
            raise QEError(
                f"The last {self._trailing_count:,} messages are malformed. {self._last_error} "
                f"{held_count:,} of them stay in the queue. Name the fields with --column source=NAME and "
                "--column target=NAME, or pass --keep-going to write such messages as bad rows."
            )
