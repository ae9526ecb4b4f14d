"""Token masks and row accessors that several checks share. Masks are cached for the life of the batch."""

import numpy as np

from qe_core.arrays.hashing import find_in_groups
from qe_core.base.memoization import cached_on
from qe_core.base.schema import SideName
from qe_core.data.posts import Posts, Side
from qe_core.text import characters, scanner
from qe_core.text.patterns import match_rows
from qe_core.text.sentences import split_sentences
from qe_core.text.tokens import Tokens

cached_per_batch = cached_on("posts.target.tokens")


@cached_on("tokens")
def mark_words(tokens: Tokens) -> np.ndarray:
    return tokens.kinds == scanner.WORD


@cached_on("tokens")
def count_words(tokens: Tokens) -> np.ndarray:
    return tokens.count(mark_words(tokens))


def mark_capitalized(tokens: Tokens, token_indices: np.ndarray) -> np.ndarray:
    return tokens.classes[tokens.starts[token_indices]] == characters.UPPER


@cached_on("tokens", ignore="other_side")
def mark_shared_tokens(tokens: Tokens, other_side: Tokens) -> np.ndarray:
    """Mark the tokens that also occur in the same row of `other_side`."""
    return find_in_groups(tokens.hashes, tokens.offsets, other_side.hashes, other_side.offsets) >= 0


def find_marked_rows(tokens: Tokens, mask: np.ndarray) -> list[int]:
    """Return the rows that contain a token for which `mask` is true."""
    return np.unique(np.searchsorted(tokens.offsets, np.flatnonzero(mask), "right") - 1).tolist()


def find_matching_rows(side: Side, pattern: str) -> list[int]:
    """Return the rows whose masked text matches the RE2 `pattern`."""
    return np.flatnonzero(match_rows(side.masked_text.text, pattern)).tolist()


@cached_per_batch
def count_extra_sentences(posts: Posts) -> np.ndarray:
    """Return, for each row, the target's sentence count minus the source's."""
    source_counts, target_counts = (
        np.diff(split_sentences(side.tokens).row_offsets) for side in (posts.source, posts.target)
    )
    return target_counts - source_counts


def get_token_indices(tokens: Tokens, row: int) -> np.ndarray:
    return np.arange(tokens.offsets[row], tokens.offsets[row + 1])


def get_row_span(tokens: Tokens, row: int) -> tuple[int, int]:
    """Return the character span from the first token of `row` to its last."""
    first, stop = tokens.offsets[row : row + 2]
    return tokens.get_span(row, first, stop - 1) if stop > first else (0, 0)


def get_original_text(side: Side, row: int) -> str:
    return side.text[row].as_py()


def get_masked_text(side: Side, row: int) -> str:
    return side.masked_text.text[row].as_py()


def get_sides(posts: Posts, side_name: SideName) -> tuple[Side, Side]:
    """Return the side `side_name`, then the other one."""
    return (posts.source, posts.target) if side_name == "source" else (posts.target, posts.source)


def count_extra_punctuation(posts: Posts, punctuation: str) -> np.ndarray:
    """Return, for each row, the target's count of tokens that start with `punctuation` minus the source's."""
    source_counts, target_counts = (
        side.tokens.count(mark_punctuation(side.tokens, punctuation)) for side in (posts.source, posts.target)
    )
    return target_counts - source_counts


def mark_punctuation(tokens: Tokens, punctuation: str) -> np.ndarray:
    """Mark the punctuation tokens whose character is in `punctuation`."""
    first_chars, mask = get_first_chars(tokens), np.zeros(len(tokens.starts), bool)
    for char in punctuation:
        mask |= first_chars == ord(char)
    return mask & (tokens.kinds == scanner.PUNCTUATION)


@cached_on("tokens")
def get_first_chars(tokens: Tokens) -> np.ndarray:
    return tokens.lower[tokens.starts]
