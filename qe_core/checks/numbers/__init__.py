"""Compares numbers, times and dates by value, and versions and error codes character by character."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterator

import numpy as np

from qe_core.base.schema import Finding
from qe_core.checks.noise import compute_source_noise
from qe_core.checks.numbers.context import RowContext, TermMatch
from qe_core.checks.numbers.digits import parse_numerals
from qe_core.checks.numbers.lexicon import load_lexicon
from qe_core.checks.numbers.mention import NumberMention
from qe_core.checks.numbers.number_words import parse_number_words
from qe_core.checks.numbers.screening import find_candidate_rows, hash_rows
from qe_core.checks.numbers.units import drop_unit_conversions, find_changed_units
from qe_core.checks.shared.batch_utils import get_original_text
from qe_core.config.policy import PairPolicy
from qe_core.data.posts import Posts
from qe_core.text.characters import BREAK, DIGIT
from qe_core.text.excerpts import format_excerpt

CODES = ("number_mismatch",)

_MAX_UNMATCHED = 20  # mentions of one side that are searched for in the other side's markup
_PHONETIC_LANGUAGES = ("en", "fr", "und")  # whose chat writes digits for their sound
_BLOCK = re.compile(rf"[^\s{BREAK}][^{BREAK}]*")

type _Span = NumberMention | TermMatch
# A span of the source and the span that replaced it. One of them is None if a number was added or lost.
type _Difference = tuple[_Span | None, _Span | None]


def find_issues(posts: Posts, policy: PairPolicy) -> Iterator[Finding]:
    sides = posts.source, posts.target
    matches = [load_lexicon(side.language).index.find(side.tokens) for side in sides]
    if not all(len(each.starts) for each in matches) and not any(
        DIGIT in side.tokens.classes for side in sides
    ):
        return  # saves the fixed cost of screening when one row is scored
    rows_with_markup = np.fromiter(posts.source.masked_text.spans_by_row, np.int64)
    source_hashes, target_hashes = map(hash_rows, sides, matches, strict=True)
    for row in find_candidate_rows(source_hashes, target_hashes, rows_with_markup):
        source, target = RowContext(posts.source, matches[0], row), RowContext(posts.target, matches[1], row)
        reported: set[int] = set()
        has_same_words = source_hashes.cardinal_sums[row] == target_hashes.cardinal_sums[row]
        for old, new in _find_differences(posts, row, source, target, has_same_words):
            if not new or new.start not in reported:
                reported.add(new.start if new else -1)
                yield _make_finding(row, source.text, target.text, old, new)


def _find_differences(
    posts: Posts, row: int, source: RowContext, target: RowContext, has_same_words: bool
) -> Iterator[_Difference]:
    expected = parse_numerals(source, allow_phonetic=source.lexicon.language in _PHONETIC_LANGUAGES)
    actual = parse_numerals(target, allow_phonetic=False)
    source_count, target_count = len(expected), len(actual)
    yield from _find_changed_codes(expected, actual)
    has_same_numerals = not _find_unmatched(expected, actual) and not _find_unmatched(actual, expected)
    if has_same_numerals and BREAK in source.text:
        yield from _find_swapped(expected, actual, source.text, target.text)
    if not (has_same_numerals and has_same_words):
        expected, actual = expected + parse_number_words(source), actual + parse_number_words(target)
        lost, added = _find_unmatched(expected, actual), _find_unmatched(actual, expected)
        if lost or added:
            lost = _drop_in_markup(lost, source.text, target.text, get_original_text(posts.target, row))
            added = _drop_in_markup(added, target.text, source.text, get_original_text(posts.source, row))
            lost, added = (
                drop_unit_conversions(lost, actual, added),
                drop_unit_conversions(added, expected, lost),
            )
            phonetic = [each for each in lost if source.text[each.start : each.end] in ("2", "4")]
            # In a noisy post, these are "to" and "for" even before a plural.
            if phonetic and not added and (source.text.islower() or compute_source_noise(posts)[row]):
                lost = [mention for mention in lost if mention not in phonetic]
            yield from _pair_with_repeated(lost, added, expected[:source_count], actual[:target_count])
            yield from _pair_mentions(lost, added, source.lexicon.is_complete and target.lexicon.is_complete)
    yield from find_changed_units(expected, actual)
    yield from _find_changed_calendar_names(source, target)


def _find_unmatched(mentions: list[NumberMention], others: list[NumberMention]) -> list[NumberMention]:
    values: set[Hashable] = set().union(*(other.values for other in others))
    all_values = values.union(*(other.alternative_values for other in others))
    return [
        mention
        for mention in mentions
        if mention.values
        and mention.values.isdisjoint(all_values)
        and mention.alternative_values.isdisjoint(values)
        and not (mention.parts and all_values.issuperset(mention.parts))
    ]


def _drop_in_markup(
    mentions: list[NumberMention], text: str, other_text: str, other_original: str
) -> list[NumberMention]:
    """Drop the numbers that the other side has as list numbering, or inside a link or code."""
    return [
        mention
        for mention in mentions[:_MAX_UNMATCHED]
        if (written := text[mention.start : mention.end]) in other_text or written not in other_original
    ]


def _pair_mentions(
    lost: list[NumberMention], added: list[NumberMention], is_complete: bool
) -> Iterator[_Difference]:
    lost, added = (sorted(side, key=lambda mention: not mention.is_required) for side in (lost, added))
    for old, new in zip(lost, added, strict=False):
        if old.is_required or new.is_required or _is_code(old) == _is_code(new):
            yield old, new
    yield from ((old, None) for old in lost[len(added) :] if _needs_counterpart(old, is_complete))
    for new in added[len(lost) :]:
        if _needs_counterpart(new, is_complete) or (
            is_complete and 0 in new.values and new.end == new.start + 1
        ):
            yield None, new


def _pair_with_repeated(
    lost: list[NumberMention],
    added: list[NumberMention],
    expected: list[NumberMention],
    actual: list[NumberMention],
) -> Iterator[_Difference]:
    """Pair the only unmatched numeral with the one in its position, if that is repeated: 2-0 became 2-2."""
    if len(expected) == len(actual) > 1 and len(lost) + len(added) == 1:
        side, others = (expected, actual) if lost else (actual, expected)
        for mention, other in zip(side, others, strict=True):
            if mention is (lost or added)[0] and sum(each.values == other.values for each in others) > 1:
                yield (mention, other) if lost else (other, mention)


def _find_changed_codes(expected: list[NumberMention], actual: list[NumberMention]) -> Iterator[_Difference]:
    """Yield the codes that differ from a code of the source only in their digits: F11 became F71."""
    by_template = {mention.template: mention for mention in expected if mention.template}
    values = set().union(*(mention.values for mention in expected))
    for mention in actual:
        if mention.template in by_template and mention.values.isdisjoint(values):
            yield by_template[mention.template], mention


def _is_code(mention: NumberMention) -> bool:
    return all(isinstance(value, str) for value in mention.values)


def _needs_counterpart(mention: NumberMention, is_complete: bool) -> bool:
    """Without complete lexicons, a time or a small or round number may be present as unrecognized words."""
    is_simple = any(
        isinstance(value, tuple) or (isinstance(value, float) and (value <= 100 or value % 100 == 0))
        for value in mention.values
    )
    return mention.is_required and (is_complete or not is_simple)


def _find_swapped(
    expected: list[NumberMention], actual: list[NumberMention], source_text: str, target_text: str
) -> Iterator[_Difference]:
    """Yield the numbers that moved between table cells or list items, if both sides have the same blocks."""
    source_blocks, target_blocks = (
        _group_by_block(expected, source_text),
        _group_by_block(actual, target_text),
    )
    if source_blocks.keys() == target_blocks.keys():
        for block, old in source_blocks.items():
            if len(old) == len(new := target_blocks[block]):
                yield from zip(_find_unmatched(old, new), _find_unmatched(new, old), strict=False)


def _group_by_block(mentions: list[NumberMention], text: str) -> dict[int, list[NumberMention]]:
    block_starts = [block.start() for block in _BLOCK.finditer(text)]
    blocks = defaultdict(list)
    for mention in mentions:
        blocks[bisect_right(block_starts, mention.start)].append(mention)
    return blocks


def _find_changed_calendar_names(source: RowContext, target: RowContext) -> Iterator[_Difference]:
    """Yield a month, a weekday, noon or midnight that only the source has, with its replacement."""
    expected, actual = _get_calendar_names(source), _get_calendar_names(target)
    for kind in ("month", "weekday", "hour") if expected and actual else ():
        lost = [match for key, match in expected.items() if key[0] == kind and key not in actual]
        added = [match for key, match in actual.items() if key[0] == kind and key not in expected]
        yield from zip(lost, added, strict=False)


def _get_calendar_names(context: RowContext) -> dict[tuple[str, int], TermMatch]:
    # English "may" and "march" are months only when capitalized.
    return {
        match.term.calendar: match._replace(end=match.end + match.suffix_length)
        for match in context.matches
        if match.term.calendar and context.text[match.start : match.end] not in ("may", "march")
    }


def _make_finding(
    row: int, source_text: str, target_text: str, old: _Span | None, new: _Span | None
) -> Finding:
    old_text = format_excerpt(source_text[old.start : old.end])[1:-1] if old else ""
    if new is None:
        assert old
        return Finding(row, CODES[0], "source", old.start, old.end, f"{old_text} is not in the translation.")
    new_text = format_excerpt(target_text[new.start : new.end])[1:-1]
    if old is None:
        message = f"{new_text} is not in the source."
    elif old_text == new_text:
        message = f"{old_text} is another number in the translation's language."
    else:
        message = f"{old_text} became {new_text}."
    return Finding(row, CODES[0], "target", new.start, new.end, message)
