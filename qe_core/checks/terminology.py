"""Detection of glossary terms that a translation does not use, and of names that it changed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from qe_core.arrays.hashing import HashIndex
from qe_core.base.schema import Finding
from qe_core.checks.shared.batch_utils import find_marked_rows, get_token_indices
from qe_core.config.glossary import Term
from qe_core.config.policy import PairPolicy
from qe_core.data.posts import Posts
from qe_core.text import characters
from qe_core.text.excerpts import format_excerpt
from qe_core.text.tokens import Tokens, hash_words, tokenize

CODES = ("term_mismatch",)

_PLURAL_SUFFIXES = ("s", "es", "x", "e", "n", "en")
_MIN_INFLECTED_CHARS = 4


@dataclass(slots=True)
class _TrieNode:
    children: dict[str, _TrieNode] = field(default_factory=dict)
    terms: list[tuple[int, Term]] = field(default_factory=list)  # with their ranks; the lowest rank wins


class _TermMatcher:
    """A trie of the terms' words, so that the cost of a row does not depend on the number of terms."""

    def __init__(self, terms: tuple[Term, ...]) -> None:
        self.root = _TrieNode()
        lines = tokenize([term.source for term in terms]).join_tokens()
        longest_first = sorted(zip(lines, terms, strict=True), key=lambda entry: -len(entry[0]))
        for rank, (line, term) in enumerate(longest_first):
            node = self.root
            for word in line.split():
                node = node.children.get(word) or node.children.setdefault(word, _TrieNode())
            node.terms.append((rank, term))
        words = self.root.children
        plurals = (word + suffix for word in words for suffix in _PLURAL_SUFFIXES)
        self.first_words = HashIndex(hash_words({*words, *plurals, *(f"{word[:-1]}ies" for word in words)}))

    def find_terms(self, tokens: Tokens, row: int) -> Iterator[tuple[Term, int, int]]:
        """Yield the longest term at each index of `row`, with its first and last token."""
        indices = get_token_indices(tokens, row)
        words, start = tokens.get_words(indices), 0
        while start < len(words):
            for _, term, last in sorted(self._match_prefixes(words, start)):
                # A one-word name is an ordinary word when it is in lowercase: "Apple", "apple".
                is_title_case = term.is_name and last == start and term.source.istitle()
                if not (is_title_case and tokens.get_token_text(indices[start]).islower()):
                    yield term, indices[start], indices[last]
                    start = last
                    break
            start += 1

    def _match_prefixes(self, words: list[str], start: int) -> Iterator[tuple[int, Term, int]]:
        """Yield the rank, the term and the last index of each match at `start`. Names match uninflected."""
        states = [(self.root, True)]
        for index in range(start, len(words)):
            states = [
                (node.children[form], is_exact and form == words[index])
                for form in _get_base_forms(words[index])
                for node, is_exact in states
                if form in node.children
            ]
            if not states:
                return
            for node, is_exact in states:
                yield from ((rank, term, index) for rank, term in node.terms if is_exact or not term.is_name)


_get_matcher = lru_cache(maxsize=32)(_TermMatcher)


def find_source_terms(posts: Posts, policy: PairPolicy) -> list[list[Term]]:
    """Return the distinct glossary terms in each row's source."""
    if not policy.terms:
        return [[] for _ in range(len(posts))]
    matcher, source = _get_matcher(policy.terms), posts.source.tokens
    return [list({term: None for term, _, _ in matcher.find_terms(source, row)}) for row in range(len(posts))]


def find_issues(posts: Posts, policy: PairPolicy) -> Iterator[Finding]:
    if not policy.terms:
        return
    matcher, source = _get_matcher(policy.terms), posts.source.tokens
    rows = find_marked_rows(source, matcher.first_words.find(source.hashes) >= 0)
    for row, line in zip(rows, posts.target.tokens.take(np.array(rows, np.int64)).join_tokens(), strict=True):
        text, seen = _strip_accents(line), set()
        for term, first, last in matcher.find_terms(source, row):
            patterns = (_compile_target_pattern(target, term.is_name) for target in term.targets)
            if term not in seen and not any(pattern.search(text) for pattern in patterns):
                choices = " or ".join(map(format_excerpt, term.targets))
                expected = "stay as it is" if term.is_name else f"be {choices}"
                message = f"By the glossary, {format_excerpt(term.source)} should {expected}."
                yield Finding(row, "term_mismatch", "source", *source.get_span(row, first, last), message)
            seen.add(term)


@lru_cache(maxsize=8192)
def _get_base_forms(word: str) -> tuple[str, ...]:
    """Return `word`, and each word of which it may be a plural."""
    stems = {word.removesuffix(suffix) for suffix in _PLURAL_SUFFIXES} | {re.sub("ies$", "y", word)}
    return (word, *(stem for stem in stems - {word} if len(stem) >= _MIN_INFLECTED_CHARS))


def _strip_accents(text: str) -> str:
    table = characters.get_character_tables().unaccented
    return characters.to_string(characters.map_code_points(table, characters.to_code_points(text)))


@lru_cache(maxsize=8192)
def _compile_target_pattern(term: str, is_name: bool) -> re.Pattern[str]:
    """Match a term even if it is inflected or inside a compound, and a name only unchanged."""
    words = [word for word in _strip_accents(tokenize([term]).join_tokens()[0]).split() if word != "-"]
    if is_name:
        return re.compile(
            r"(?<!\w)" + "[ -]*".join(map(re.escape, words)) + r"s?(?![^\W가-힣])"
        )  # Korean particles
    stems = (word[: max(_MIN_INFLECTED_CHARS, len(word) - 2)] for word in words)
    return re.compile(r"\w{0,6}[ -]*".join(map(re.escape, stems)))
