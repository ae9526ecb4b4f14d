"""Segments: the unit that features are computed for and estimators score."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa

from qe_core.arrays import ragged
from qe_core.data.posts import Posts
from qe_core.text.alignment import Beads, align_sentences
from qe_core.text.tokens import Tokens


@dataclass(frozen=True)
class Segments:
    """Aligned spans of source and target, in order. Every row has at least one."""

    table: pa.Table  # the rows, with every input column
    offsets: np.ndarray  # row `i` has segments `offsets[i]:offsets[i + 1]`
    source: Tokens  # one group for each segment
    target: Tokens
    beads: Beads | None = None  # how the sentences were aligned, if they were
    # Results that several feature groups share, such as word links.
    cache: dict = field(default_factory=dict, repr=False, compare=False)

    def __len__(self) -> int:
        return len(self.source)

    @cached_property
    def row_indices(self) -> np.ndarray:
        """The row of each segment."""
        return ragged.get_parent_indices(self.offsets)

    def get_side(self, name: str) -> Tokens:
        return self.source if name == "source" else self.target

    def pool(self, values: np.ndarray) -> np.ndarray:
        """Pool `values` of shape (segments, n) to (rows, n), by means weighted by length."""
        if len(self) == self.table.num_rows:
            return values
        lengths = self.source.lengths + self.target.lengths + 1
        weights = lengths / ragged.segment_sum(lengths, self.offsets)[self.row_indices]
        return np.add.reduceat(values * weights[:, None], self.offsets[:-1])

    def take(self, rows: np.ndarray) -> Segments:
        """Return the segments of the row indices `rows`."""
        indices, offsets = ragged.concatenate_ranges(self.offsets[rows], self.offsets[rows + 1])
        return Segments(self.table.take(rows), offsets, self.source.take(indices), self.target.take(indices))


def make_row_segments(posts: Posts) -> Segments:
    return Segments(posts.table, np.arange(len(posts) + 1), posts.source.tokens, posts.target.tokens)


def make_sentence_segments(
    posts: Posts, candidate_stems: list[np.ndarray] | None = None, length_ratio: float = 1.0
) -> Segments:
    """Return one segment for each bead of the sentence alignment. See `align_sentences` for the options.

    An unaligned sentence joins a neighbor. The aligner cannot tell an omitted sentence from a free
    translation of two sentences, but a model that sees them together can.
    """
    source, target = posts.source.tokens, posts.target.tokens
    beads = align_sentences(source, target, candidate_stems or [], length_ratio)

    rows = ragged.get_parent_indices(beads.offsets)
    first_beads = _find_first_beads(beads, rows)
    bounds = np.append(first_beads, len(rows))
    return Segments(
        posts.table,
        np.searchsorted(first_beads, beads.offsets),
        source.regroup(beads.source[bounds], rows[first_beads]),
        target.regroup(beads.target[bounds], rows[first_beads]),
        beads,
    )


def _find_first_beads(beads: Beads, rows: np.ndarray) -> np.ndarray:
    """Return each segment's first bead. An unpaired bead joins the neighbor whose lengths it balances."""
    paired = np.flatnonzero((np.diff(beads.source) > 0) & (np.diff(beads.target) > 0))
    is_same_row = rows[paired[:-1]] == rows[paired[1:]]
    before, after = paired[:-1][is_same_row], paired[1:][is_same_row]
    offset_difference = beads.source - beads.target
    length_difference = np.diff(offset_difference)
    unpaired_difference = offset_difference[after] - offset_difference[before + 1]
    joins_next = (
        unpaired_difference * length_difference[after] < unpaired_difference * length_difference[before]
    )
    return np.sort(np.concatenate([beads.offsets[:-1], np.where(joins_next, before + 1, after)]))
