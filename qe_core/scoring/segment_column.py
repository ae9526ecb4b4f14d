"""The column `qe_segments`: the span and the score of each aligned sentence."""

from itertools import pairwise

import numpy as np
import pyarrow as pa

from qe_core.base.schema import SEGMENT
from qe_core.data.segments import Segments
from qe_core.text.tokens import Tokens


def make_segment_column(segments: Segments, scores: np.ndarray) -> pa.Array:
    """Return one entry for each bead. An omitted or added sentence has one span, and its segment's score."""
    source, target = segments.source, segments.target
    offsets, source_offsets, target_offsets = segments.beads or (
        segments.offsets,
        source.offsets,
        target.offsets,
    )
    rows = []
    for row, beads in enumerate(pairwise(offsets)):
        segment, entries = segments.offsets[row], []
        for bead in range(*beads):
            while (
                segment + 1 < segments.offsets[row + 1]
                and source_offsets[bead] >= source.offsets[segment + 1]
                and target_offsets[bead] >= target.offsets[segment + 1]
            ):
                segment += 1
            source_span = _get_span(source, segment, source_offsets[bead], source_offsets[bead + 1])
            target_span = _get_span(target, segment, target_offsets[bead], target_offsets[bead + 1])
            entries.append(
                (*source_span, *target_span, None if np.isnan(scores[segment]) else scores[segment])
            )
        rows.append(entries)
    return pa.array(rows, pa.list_(SEGMENT))


def _get_span(tokens: Tokens, group: int, start: int, stop: int) -> tuple[int | None, int | None]:
    return tokens.get_span(group, start, stop - 1) if start < stop else (None, None)
