"""Synthetic translation errors, applied to good translations."""

import re
from bisect import bisect
from collections.abc import Callable, Sequence
from random import Random
from typing import NamedTuple

import pyarrow as pa

_SPACED_WORD = re.compile(r"\S+\s*")
_MIN_SENTENCE_CHARS = 20
_MAX_MEAN_WORD_CHARS = 15  # above it, the script is written without spaces


class Translation(NamedTuple):
    source: str
    target: str


def table_to_translations(table: pa.Table) -> list[Translation]:
    return list(map(Translation, table["source"].to_pylist(), table["target"].to_pylist(), strict=True))


class Corruption(NamedTuple):
    code: str  # the fault code that it simulates
    min_word_count: int  # it does not apply to a shorter target
    apply: Callable[[Translation, NegativeSampler, Random], Translation]


class NegativeSampler:
    """Samples other translations as a source of unrelated text."""

    def __init__(self, translations: Sequence[Translation]) -> None:
        self._by_length = sorted(translations, key=lambda translation: len(translation.target))
        self._lengths = [len(translation.target) for translation in self._by_length]

    def sample_by_length(self, length: float, excluded: Translation, rng: Random) -> Translation:
        """Sample a translation other than `excluded` whose target has about `length` characters."""
        center = min(bisect(self._lengths, length + rng.choice((-0.5, 0.5))), len(self._lengths) - 1)
        radius = 5 + len(self._lengths) // 50
        for _ in range(20):
            candidate = self._by_length[
                rng.randint(max(center - radius, 0), min(center + radius, len(self._lengths) - 1))
            ]
            if candidate.source != excluded.source and candidate.target != excluded.target:
                break
        return candidate

    def sample(self, excluded: Translation, rng: Random) -> Translation:
        return self.sample_by_length(rng.choice(self._lengths), excluded, rng)


def split_words(text: str) -> list[str]:
    """Split `text` into words with their trailing spaces, or into characters if it has no spaces."""
    words = _SPACED_WORD.findall(f"{text} ")
    return words if len(text) <= _MAX_MEAN_WORD_CHARS * len(words) or text.isascii() else list(text)


def _replace_target(translation: Translation, words: Sequence[str]) -> Translation:
    return Translation(translation.source, "".join(words).strip())


def _get_final_punctuation(text: str) -> str:
    return text[len(text.rstrip(".!?。 ")) :]


def _replace_with_unrelated(translation: Translation, sampler: NegativeSampler, rng: Random) -> Translation:
    """The new target often shares a few words with the original, as a post of the same thread would."""
    original_words = split_words(translation.target)
    words = split_words(sampler.sample_by_length(len(translation.target), translation, rng).target)
    topical, draw = [word for word in original_words[:-1] if len(word) > 5], rng.random()
    if len(words) > 5 and len(topical) > 2 and draw < 0.3:
        for word in rng.sample(topical, rng.randint(1, min(3, len(topical) // 3))):
            words[rng.randrange(1, len(words) - 1)] = word
    elif min(len(words), len(original_words)) > 5 and draw > 0.7:
        prefix_length = rng.randint(1, min(len(words), len(original_words), 15) // 3)
        words[:prefix_length] = original_words[:prefix_length]
    return _replace_target(translation, words)


def _truncate(translation: Translation, sampler: NegativeSampler, rng: Random) -> Translation:
    words = split_words(translation.target)
    kept = "".join(words[: max(1, round(len(words) * rng.uniform(0.3, 0.62)))]).strip()
    # Engines often punctuate a truncated output, so a missing full stop must not be the only signal.
    parts = [kept.rstrip(",;:"), _get_final_punctuation(translation.target)] if rng.random() < 0.4 else [kept]
    return _replace_target(translation, parts)


def _drop_words(translation: Translation, sampler: NegativeSampler, rng: Random) -> Translation:
    words = split_words(translation.target)
    size = round(len(words) * rng.uniform(0.35, 0.6))
    start = rng.randrange(len(words) - size)
    dropped = (
        range(start, start + size) if rng.random() < 0.7 else set(rng.sample(range(len(words) - 1), size))
    )
    return _replace_target(translation, [word for index, word in enumerate(words) if index not in dropped])


def _concatenate(text: str, other: str, rng: Random) -> str:
    return f"{text} {other}" if rng.random() < 0.75 else f"{other} {text}"


def _sample_sentence(translation: Translation, sampler: NegativeSampler, rng: Random) -> Translation:
    candidate = sampler.sample(translation, rng)
    is_long_enough = len(candidate.target) >= _MIN_SENTENCE_CHARS
    return candidate if is_long_enough else sampler.sample_by_length(rng.uniform(25, 80), translation, rng)


def _drop_sentence(translation: Translation, sampler: NegativeSampler, rng: Random) -> Translation:
    extra = _sample_sentence(translation, sampler, rng).source
    return Translation(_concatenate(translation.source, extra, rng), translation.target)


def _add_sentence(translation: Translation, sampler: NegativeSampler, rng: Random) -> Translation:
    extra = _sample_sentence(translation, sampler, rng).target
    return Translation(translation.source, _concatenate(translation.target, extra, rng))


def _add_words(translation: Translation, sampler: NegativeSampler, rng: Random) -> Translation:
    words = split_words(translation.target)
    extra = sampler.sample_by_length(
        max(30, len(translation.target) * rng.uniform(0.5, 1.2)), translation, rng
    ).target
    index = rng.randrange(len(words))
    return _replace_target(translation, [*words[:index], extra.rstrip(".!?。 "), " ", *words[index:]])


def _shuffle_words(translation: Translation, sampler: NegativeSampler, rng: Random) -> Translation:
    ending = _get_final_punctuation(translation.target)
    words = split_words(translation.target.removesuffix(ending))
    return _replace_target(translation, ["".join(rng.sample(words, len(words))).strip(), ending])


def _copy_source(translation: Translation, sampler: NegativeSampler, rng: Random) -> Translation:
    return Translation(translation.source, translation.source)


def _repeat_phrase(translation: Translation, sampler: NegativeSampler, rng: Random) -> Translation:
    words = split_words(translation.target)
    end = rng.randint(2, len(words))
    loop = words[max(0, end - rng.randint(1, 5)) : end]
    repeat_count = rng.randint(2, 6) + 4 // len(loop)
    return _replace_target(translation, words[:end] + loop * repeat_count + words[end:] * rng.randint(0, 1))


CORRUPTIONS = {
    "unrelated": Corruption("unrelated", 2, _replace_with_unrelated),
    "cut_short": Corruption("omission", 5, _truncate),
    "words_dropped": Corruption("omission", 8, _drop_words),
    "sentence_dropped": Corruption("omission", 1, _drop_sentence),
    "sentence_added": Corruption("addition", 1, _add_sentence),
    "words_added": Corruption("addition", 2, _add_words),
    "shuffled": Corruption("low_quality", 8, _shuffle_words),
    "copied": Corruption("untranslated", 5, _copy_source),
    "looped": Corruption("repetition", 3, _repeat_phrase),
}


def apply_corruption(
    translation: Translation, kind: str, sampler: NegativeSampler, rng: Random
) -> Translation | None:
    """Return `translation` with the corruption `kind`, or None if that does not apply to it."""
    if len(split_words(translation.target)) < CORRUPTIONS[kind].min_word_count:
        return None
    corrupted = CORRUPTIONS[kind].apply(translation, sampler, rng)
    return corrupted if corrupted != translation else None
