"""The interface of a destination for scored rows."""

from typing import Protocol

import pyarrow as pa


class Sink(Protocol):
    def write_batch(self, table: pa.Table, /) -> None:
        """Append the rows of `table`, which may be empty. They are delivered when the call returns."""
