"""Sentences between a translation and its post-edit, whose HTER is known."""

from itertools import pairwise

import numpy as np
import pyarrow as pa
from scipy import sparse

from qe_core.arrays import ragged
from qe_core.text import characters, ter
from qe_core.text.tokens import Tokens, tokenize


def apply_partial_edits(
    targets: pa.ChunkedArray, post_edits: pa.ChunkedArray, rng: np.random.Generator
) -> list[str]:
    """Return each target with a random subset of its edits applied.

    An edit replaces everything between two kept tokens. Both ends of a shift are one edit, so a phrase is
    never lost or duplicated.
    """
    mt, edited = tokenize(targets), tokenize(post_edits)
    edits = ter.compute_edits(mt.hashes, mt.offsets, edited.hashes, edited.offsets)
    kept = edits.operations == ter.KEPT
    kept_in_edit = np.zeros(len(edited.starts), bool)
    kept_in_edit[edits.reference_indices[kept]] = True
    gaps, edited_gaps = np.cumsum(kept) + mt.group_indices, np.cumsum(kept_in_edit) + edited.group_indices

    rows = np.repeat(np.arange(len(mt)), mt.count(kept) + 1)
    is_shifted = edits.operations == ter.SHIFTED
    ends = (gaps[is_shifted], edited_gaps[edits.reference_indices[is_shifted]])
    links = sparse.coo_array((np.ones(is_shifted.sum()), ends), shape=(len(rows), len(rows)))
    count, edit_of_gap = sparse.csgraph.connected_components(links, directed=False)
    is_applied = rng.random(count)[edit_of_gap] < rng.random(len(mt))[rows]

    # A kept token opens the gap that follows it, and takes its spacing from the version before it.
    sides = ((mt, gaps, kept), (edited, edited_gaps, kept_in_edit))
    pieces = []
    for side, (tokens, gap, is_kept) in enumerate(sides):
        for token in np.flatnonzero(is_applied[gap - is_kept] == side).tolist():
            pieces.append((gap[token], not is_kept[token], token, _get_spaced_token(tokens, token)))
    words = [piece[-1] for piece in sorted(pieces)]
    offsets = ragged.lengths_to_offsets(np.bincount(rows[[piece[0] for piece in pieces]], minlength=len(mt)))
    return ["".join(words[start:end]).strip() for start, end in pairwise(offsets)]


def _get_spaced_token(tokens: Tokens, token: int) -> str:
    """Return the token with its preceding white space."""
    if token == tokens.offsets[tokens.group_indices[token]]:
        return " " + tokens.get_token_text(token)
    return characters.to_string(tokens.chars[tokens.ends[token - 1] : tokens.ends[token]])
