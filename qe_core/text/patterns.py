"""RE2 screening of a text column."""

from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# Arrow compiles a pattern on every call, which costs more than matching this many rows from Python.
_MAX_PYTHON_ROWS = 128


def match_rows(texts: pa.Array, pattern: str) -> np.ndarray:
    """Mark the `texts`, none of them null, that contain a match of the RE2 `pattern`."""
    if len(texts) > _MAX_PYTHON_ROWS:
        return pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)
    search = _compile_pattern(pattern).search
    return np.array([search(text.encode()) is not None for text in texts.to_pylist()], bool)


@lru_cache(maxsize=256)
def _compile_pattern(pattern: str) -> Any:
    import re2

    options = re2.Options()
    options.never_capture = True
    return re2.compile(pattern.encode(), options)
