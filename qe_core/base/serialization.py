"""Plain arrays and settings on disk. Nothing here is pickled, so loading runs no code."""

import hashlib
import os
import tomllib
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from qe_core.base.errors import QEError


def get_default_cache_directory() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "forum-qe")


def save_arrays(path: Path, **arrays: np.ndarray) -> None:
    np.savez_compressed(path, allow_pickle=False, **arrays)


def load_arrays(path: Path) -> dict[str, np.ndarray]:
    with np.load(path, allow_pickle=False) as archive:
        return dict(archive)


def compute_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_toml(path: Path, description: str) -> dict[str, Any]:
    """Read a TOML file. `description` names it in an error message, such as "policy"."""
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise QEError(f"Cannot read the {description} {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise QEError(f"The {description} {path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise QEError(f"The {description} {path} is not valid TOML: {error}. Correct that line.") from None


def get_builtin_path(*parts: str) -> Path:
    return Path(str(files("qe_models"))).joinpath(*parts)
