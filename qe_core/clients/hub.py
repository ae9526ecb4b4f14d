"""Downloads of model files from Hugging Face."""

from collections.abc import Sequence
from pathlib import Path

from qe_core.base.errors import QEError

_MAX_TIMEOUT_SECONDS = 24 * 3600  # a socket timeout above 2**31 milliseconds raises OverflowError


def download_snapshot(name: str, revision: str | None, files: Sequence[str]) -> Path:
    """Return the directory of the repository `name` in Hugging Face's cache, with `files` (globs) in it.

    The network is used only if the cache lacks a file. Any failure raises a one-line `QEError`.
    """
    from huggingface_hub import constants, snapshot_download

    # The library prefers these environment settings to any argument.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _MAX_TIMEOUT_SECONDS)
    constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, _MAX_TIMEOUT_SECONDS)
    for offline in (True, False):
        try:
            path = snapshot_download(
                name, revision=revision, allow_patterns=[*files], local_files_only=offline
            )
        except Exception as error:  # the library passes on the errors of its HTTP and Xet clients
            cause = type(error).__name__
            continue
        if all(any(Path(path).glob(pattern)) for pattern in files):
            return Path(path)
        cause = f"it lacks one of {', '.join(files)}"
    arguments = [name] if "*" in "".join(files) else [name, *files]
    arguments += ["--revision", revision] if revision else []
    raise QEError(
        f"The model {name} is not on this machine, and could not be fetched from Hugging Face ({cause}). "
        f"Check the name, the network and the disk, or run `hf download {' '.join(arguments)}` "
        "on another machine and copy its ~/.cache/huggingface here."
    )
