"""Standard input and named pipes, which can be read only once."""

import shutil
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from qe_core.base.errors import QEError
from qe_pipelines.readers.formats import FORMATS
from qe_pipelines.readers.formats.detection import detect_format
from qe_pipelines.readers.source import ReadOptions
from qe_pipelines.readers.splits import SourcePlan
from qe_pipelines.readers.spool import get_temporary_path, make_temporary_file, spool_tables
from qe_pipelines.storage.locations import Location


@dataclass(frozen=True)
class _PipeCopy(Location):
    """A temporary file that error messages call by the name of the pipe that it was copied from."""

    pipe_name: str = ""

    def __str__(self) -> str:
        return self.pipe_name

    @property
    def name(self) -> str:
        return self.pipe_name


@dataclass(frozen=True)
class PipeSource:
    path: str

    def __str__(self) -> str:
        return "standard input" if self.path == "-" else self.path

    def plan_splits(self, options: ReadOptions) -> SourcePlan:
        if self.path == "-" and (sys.stdin is None or sys.stdin.isatty()):
            raise QEError("The input - reads standard input. Pipe JSON Lines or CSV into the command.")
        stream = nullcontext(sys.stdin.buffer) if self.path == "-" else Path(self.path).open("rb")  # noqa: SIM115
        with stream as pipe, make_temporary_file() as copy:
            shutil.copyfileobj(pipe, copy)
            copy.flush()
            file = _PipeCopy(get_temporary_path(copy), pipe_name=str(self))
            plan = FORMATS.get(detect_format(file, options, default="delimited") or "").plan_splits(
                file, options
            )
            return SourcePlan(plan.schema, spool_tables(split.read() for split in plan.splits).splits)


def make_sources(uris: Sequence[str], options: ReadOptions) -> list[PipeSource]:
    return list(map(PipeSource, uris))
