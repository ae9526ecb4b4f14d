"""Simulates a crash between two storage operations."""

from itertools import count

from qe_pipelines.storage.locations import Location


class Crash(BaseException):
    pass


def crash_at_step(monkeypatch, step_index):
    """Make the write, move or delete with this index, and every later one, raise `Crash`."""
    steps = count(-step_index)

    def wrap(method):
        def run_step(*args):
            if next(steps) >= 0:
                raise Crash
            return method(*args)

        return run_step

    for name in ("write_bytes", "move_to", "delete"):
        monkeypatch.setattr(Location, name, wrap(getattr(Location, name)))
