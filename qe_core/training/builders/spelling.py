"""Copies a Hunspell dictionary into a model."""

import os
import shutil
from pathlib import Path

from qe_core.base.errors import QEError, find_missing_extra
from qe_core.base.languages import get_base_language
from qe_core.base.serialization import compute_checksum
from qe_core.training.builders import BuildInputs

_DICTIONARY_DIRECTORIES = (
    "/usr/share/hunspell",
    "/usr/share/myspell",
    "/usr/local/share/hunspell",
    "/Library/Spelling",
)
_SUFFIXES = (".dic", ".aff")


def build_spelling(inputs: BuildInputs, directory: Path, *, file: str | None = None) -> None:
    """`file` is a .dic with its .aff beside it. The default is the system's for the language."""
    for path in _get_dictionary_files(inputs.languages[0], file):
        shutil.copyfile(path, directory / f"dictionary{path.suffix}")


def find_missing_dictionary(languages: tuple[str, ...], *, file: str | None = None) -> str | None:
    if extra := find_missing_extra("spelling", "hunspell"):
        return extra
    if not file and not _find_system_dictionary(languages[0]):
        return f"a Hunspell dictionary: install one, or set resources.spelling.{languages[0]}.file"
    return None


def get_dictionary_fingerprint(languages: tuple[str, ...], *, file: str | None = None) -> list[str]:
    return [compute_checksum(path) for path in _get_dictionary_files(languages[0], file)]


def _get_dictionary_files(language: str, file: str | None) -> list[Path]:
    paths = [
        Path(file or _find_system_dictionary(language) or language).with_suffix(suffix)
        for suffix in _SUFFIXES
    ]
    for path in paths:
        if not path.is_file():
            raise QEError(f"There is no file {path}. A Hunspell dictionary is a .dic with an .aff beside it.")
    return paths


def _find_system_dictionary(language: str) -> Path | None:
    directories = [
        Path(name)
        for name in (*os.environ.get("DICPATH", "").split(os.pathsep), *_DICTIONARY_DIRECTORIES)
        if name
    ]
    code = get_base_language(language)
    patterns = (language, code, f"{code}_{code.upper()}", f"{code}_US", f"{code}_*")
    paths = (
        path
        for name in patterns
        for directory in directories
        for path in sorted(directory.glob(f"{name}.dic"))
    )
    return next(paths, None)
