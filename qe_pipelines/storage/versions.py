"""Format version check, so that no release misreads what a later one stored."""

from collections.abc import Mapping
from typing import Any

from qe_core.base.errors import QEError


def validate_format_version(document: Mapping[str, Any], max_version: int, description: object) -> None:
    if document["format"] > max_version:
        raise QEError(
            f"{description} was written by a later release, in format {document['format']}, "
            f"and this one reads up to {max_version}. Upgrade forum-qe."
        )
