"""Runs an example as a reader would, but never against a server that the test did not start."""

import os
import re
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

PROGRAM_DIRECTORY = Path(sys.executable).parent
ADDRESS = re.compile(r"\w+://\S*|(?:localhost|\d+\.\d+\.\d+\.\d+):[1-9]\d*")
# Read before the tests' own cache is set, so that the encoder is downloaded only once.
DOWNLOADS = {"HF_HOME": str(Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "huggingface"))}


def replace_addresses(code, replacements):
    """Replace each key of `replacements` in `code` by the test's own address, path or name."""
    keys = re.compile("|".join(map(re.escape, replacements)) or "(?!)")
    rest = re.sub(rf"(\w+://)?({keys.pattern})", "", code)
    assert not ADDRESS.findall(rest), (
        "Start a server on loopback for each address, and give it as a replacement"
    )
    return keys.sub(lambda key: str(replacements[key[0]]), code)


def run_example(
    code, directory, replacements=None, *, language="sh", programs=PROGRAM_DIRECTORY, **variables
):
    """Returns what was printed. Whatever the example leaves running is stopped."""
    interpreter = [sys.executable] if language == "python" else ["bash", "-euo", "pipefail"]
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(
            [*interpreter, "-c", replace_addresses(code, replacements or {})],
            cwd=directory,
            env=DOWNLOADS | os.environ | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"} | variables,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            status = process.wait()
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        log.seek(0)
        stdout = log.read()
    assert status == 0, stdout
    return stdout
