"""Detection of a translation that stops in mid-sentence, or that lacks a paragraph."""

import re
from collections.abc import Iterator

import numpy as np

from qe_core.base.schema import Finding
from qe_core.checks.shared import wordlists
from qe_core.checks.shared.batch_utils import (
    count_extra_sentences,
    get_first_chars,
    get_masked_text,
    get_token_indices,
)
from qe_core.checks.shared.sizes import measure_rows, measure_tokens
from qe_core.config.policy import PairPolicy
from qe_core.data.posts import Posts, Side
from qe_core.text import scanner
from qe_core.text.characters import to_code_points
from qe_core.text.excerpts import format_excerpt
from qe_core.text.sentences import split_sentences

CODES = ("omission",)

_TERMINATORS, _CONTINUATIONS = to_code_points(".!?。！？؟।"), to_code_points(",，、،(（「")
_BRACKETS = ("(（", ")）"), ("「『", "」』")
_QUOTES = re.compile('["“”„«»]')
# Sizes are in letters of English. Without other evidence, a cut-off text is shorter by both of these.
_MAX_CUT_RATIO, _MIN_CUT_SIZE = 0.75, 12
_MAX_CUT_CANDIDATE_RATIO = 1.15
_PARAGRAPH_BREAK = re.compile("\n[^\\S\n]*\n|\u2029")
_MIN_PARAGRAPH_SIZE = 12
_MIN_DEFICIT_SHARE = 0.6  # of a missing paragraph's size; paragraphs that were merged leave no deficit


def find_issues(posts: Posts, policy: PairPolicy) -> Iterator[Finding]:
    findings = {finding.row: finding for finding in _find_lost_paragraphs(posts)}
    # Some other languages, such as Thai, end a sentence without punctuation.
    if wordlists.is_supported(posts.target.language):
        findings |= {finding.row: finding for finding in _find_cut_off_rows(posts)}
    yield from findings.values()


def _find_cut_off_rows(posts: Posts) -> Iterator[Finding]:
    source, target = posts.source.tokens, posts.target.tokens
    is_short = measure_rows(posts.target) < _MAX_CUT_CANDIDATE_RATIO * measure_rows(posts.source)
    rows = np.flatnonzero(is_short & (target.lengths > 1))
    source_ends, target_ends = source.offsets[rows + 1] - 1, target.offsets[rows + 1] - 1
    is_terminated = np.isin(get_first_chars(source)[source_ends], _TERMINATORS)
    is_terminated &= (source.char_lengths[source_ends] == 1) | (
        get_first_chars(source)[source_ends] != ord(".")
    )
    is_dangling, source_is_dangling = (
        wordlists.match_word_list(side.tokens, side.language, "dangling")[ends]
        | np.isin(get_first_chars(side.tokens)[ends], _CONTINUATIONS)
        for side, ends in ((posts.target, target_ends), (posts.source, source_ends))
    )
    is_final = wordlists.match_word_list(target, posts.target.language, "sentence_endings")[target_ends]
    is_open = is_dangling | ((target.kinds[target_ends] <= scanner.NUMBER) & ~is_final)
    for index in np.flatnonzero(is_open & (is_terminated | (is_dangling & ~source_is_dangling))).tolist():
        row = int(rows[index])
        has_syntax_evidence = is_dangling[index] or _has_unclosed_bracket(posts, row)
        has_length_evidence = _is_much_shorter(posts, row)
        if int(is_terminated[index]) + has_syntax_evidence + has_length_evidence >= 2:
            sentences = split_sentences(target)
            start, end = target.get_span(
                row, sentences.offsets[sentences.row_offsets[row + 1] - 1], target_ends[index]
            )
            yield Finding(row, "omission", "target", start, end, "The translation stops in mid-sentence.")


def _has_unclosed_bracket(posts: Posts, row: int) -> bool:
    source_is_open, target_is_open = (
        len(_QUOTES.findall(text)) % 2 == 1
        or any(
            sum(map(text.count, opening)) > sum(map(text.count, closing)) for opening, closing in _BRACKETS
        )
        for text in (get_masked_text(posts.source, row), get_masked_text(posts.target, row))
    )
    return target_is_open and not source_is_open


def _is_much_shorter(posts: Posts, row: int) -> bool:
    """Compare the target's last sentence with the source from the sentence of the same index onward."""
    source, target = split_sentences(posts.source.tokens), split_sentences(posts.target.tokens)
    index = min(np.diff(sentences.row_offsets[row : row + 2])[0] for sentences in (source, target)) - 1
    source_size, target_size = (
        measure_tokens(side)[
            sentences.offsets[sentences.row_offsets[row] + index] : side.tokens.offsets[row + 1]
        ].sum()
        for side, sentences in ((posts.source, source), (posts.target, target))
    )
    min_deficit = max(_MIN_CUT_SIZE, (1 - _MAX_CUT_RATIO) * source_size)
    # Sentences that were split differently leave no deficit in the whole row.
    row_deficit = measure_rows(posts.source)[row] - measure_rows(posts.target)[row]
    return bool(source_size - target_size >= min_deficit and row_deficit >= _MIN_DEFICIT_SHARE * min_deficit)


def _find_lost_paragraphs(posts: Posts) -> Iterator[Finding]:
    deficits = measure_rows(posts.source) - measure_rows(posts.target)
    is_candidate = (count_extra_sentences(posts) < 0) & (deficits >= _MIN_DEFICIT_SHARE * _MIN_PARAGRAPH_SIZE)
    for row in np.flatnonzero(is_candidate & (posts.target.tokens.lengths > 0)).tolist():
        if not _PARAGRAPH_BREAK.search(text := get_masked_text(posts.source, row)):
            continue
        (offsets, source_sizes), (_, target_sizes) = (
            _measure_paragraphs(side, row) for side in (posts.source, posts.target)
        )
        if (lost_count := len(source_sizes) - len(target_sizes)) <= 0:
            continue
        # The run of source paragraphs without which the sizes on the two sides agree best.
        cost_before = np.cumsum([0, *abs(source_sizes[: len(target_sizes)] - target_sizes)])
        cost_after = np.cumsum([0, *abs(source_sizes[lost_count:] - target_sizes)[::-1]])[::-1]
        first = int(np.argmin(cost_before + cost_after))
        lost_size = source_sizes[first : first + lost_count].sum()
        if lost_size >= _MIN_PARAGRAPH_SIZE and deficits[row] >= _MIN_DEFICIT_SHARE * lost_size:
            start, end = posts.source.tokens.get_span(row, offsets[first], offsets[first + lost_count] - 1)
            message = f"The translation lacks a paragraph, probably {format_excerpt(text[start:end])}."
            yield Finding(row, "omission", "source", start, end, message)


def _measure_paragraphs(side: Side, row: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the token offsets of the paragraphs of `row`, and their sizes."""
    tokens, indices = side.tokens, get_token_indices(side.tokens, row)
    breaks = [0, *(match.end() for match in _PARAGRAPH_BREAK.finditer(get_masked_text(side, row)))]
    offsets = np.unique(
        [*np.searchsorted(tokens.starts[indices] - tokens.row_starts[row], breaks), len(indices)]
    )
    return indices[0] + offsets, np.add.reduceat(measure_tokens(side)[indices], offsets[:-1])
