"""The exception for errors that the user can fix, and hints for its messages."""

import difflib
import re
from collections.abc import Iterable
from importlib.util import find_spec

_CONTROL_CHARS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class QEError(Exception):
    """An error that the user can fix. The message gives the cause, then the remedy."""

    def __str__(self) -> str:
        """Escape control characters: a message may quote a column or file name, and goes to a terminal."""
        return _CONTROL_CHARS.sub(lambda match: ascii(match[0])[1:-1], super().__str__())


def format_suggestion(name: str, known: Iterable[str]) -> str:
    """Return a hint for a `name` that is not in `known`.

    >>> format_suggestion("traget", ["source", "target"])
    "Did you mean 'target'?"
    """
    choices = sorted(known)
    close = difflib.get_close_matches(name, choices, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(choices)}."


def find_missing_extra(extra: str, *packages: str) -> str | None:
    """Return the extra's name and install command if one of its `packages` is missing, else None."""
    if all(map(find_spec, packages)):
        return None
    return f"the `{extra}` extra (in a clone of forum-qe: pip install '.[{extra}]')"


def require_extra(extra: str, *packages: str) -> None:
    if missing := find_missing_extra(extra, *packages):
        raise QEError(f"A package that this needs is not installed. Install {missing}.")
