"""Runs a machine translation command that reads lines of UTF-8 and writes one line for each."""

import os
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress

from qe_core.base.errors import QEError

LINE_BATCH_SIZE = 500
TIMEOUT_SECONDS = 300.0  # for one batch


def translate_lines(arguments: list[str], lines: Sequence[str]) -> Iterator[str]:
    """Yield the translation of each of `lines` by the command `arguments`."""
    for start in range(0, len(lines), LINE_BATCH_SIZE):
        batch = lines[start : start + LINE_BATCH_SIZE]
        # An engine may take a single line end for a space, and move words from one post to the next.
        text = "\n\n".join(batch).replace("\0", " ") + "\n"
        output_lines = _run_command(arguments, text).removesuffix("\n").split("\n")
        if len(output_lines) == 2 * len(batch) - 1:
            output_lines = output_lines[::2]
        if len(output_lines) != len(batch):
            raise QEError(
                f"{arguments[0]} was given {2 * len(batch) - 1} lines and wrote {len(output_lines)}. "
                "--back-translate needs a command that writes one line for each that it reads."
            )
        yield from (line.strip() for line in output_lines)


def _run_command(arguments: list[str], text: str) -> str:
    """Return the command's standard output. Its standard error is inherited."""
    try:
        process = subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=0)
    except OSError as error:
        raise QEError(f"Cannot run {arguments[0]}: {error.strerror}. Correct --back-translate.") from error
    with process:
        try:
            output, _ = process.communicate(text.encode(), TIMEOUT_SECONDS)
        except BaseException as error:
            # Engines are often shell pipelines, whose processes outlive their parent.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            if not isinstance(error, subprocess.TimeoutExpired):
                raise
            raise QEError(
                f"{arguments[0]} took over {TIMEOUT_SECONDS:g} s for a batch, and was stopped. "
                "Check that it reads standard input, or give its output in the column back_translations."
            ) from None
    if process.returncode:
        raise QEError(
            f"{arguments[0]} failed with exit code {process.returncode}. Try --back-translate by itself."
        )
    if not output.strip():
        raise QEError(
            f"{arguments[0]} wrote nothing. --back-translate needs a command that writes to its output."
        )
    try:
        return output.decode()
    except UnicodeDecodeError:
        raise QEError(f"{arguments[0]} did not write UTF-8. Set its encoding in --back-translate.") from None
