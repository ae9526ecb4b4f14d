"""Samples correct and damaged translations from the parallel text of English and one other language."""

import math
from itertools import accumulate
from random import Random
from typing import NamedTuple

from qe_core.resources.neural.cross_encoder.embeddings import QuantizedEmbeddings
from qe_core.resources.neural.cross_encoder.tokenizer import SubwordTokenizer
from qe_core.training.finetuning.examples import edits, english_edits
from qe_core.training.finetuning.examples.edits import Damage, Edit
from qe_core.training.finetuning.examples.example import (
    UNKNOWN,
    Example,
    Word,
    concatenate_words,
    join_words,
    set_labels,
    split_words,
)
from qe_core.training.finetuning.examples.noise import add_noise, make_untranslatable
from qe_core.training.finetuning.examples.word_statistics import Side, WordStatistics, compute_translations

# Relative rates of attempts. An edit that seldom applies has a high rate.
_EITHER_SIDE_EDITS: dict[Edit, float] = {
    edits.substitute_by_context: 9,
    edits.substitute_by_embedding: 10,
    edits.substitute_through_opposite: 12,
    edits.substitute_several: 3,
    edits.swap_words: 8,
    edits.change_number: 8,
    edits.delete_phrase: 10,
    edits.insert_phrase: 4,
    edits.replace_sentence: 2.5,
}
_ENGLISH_EDITS: dict[Edit, float] = {
    english_edits.substitute_contrast: 20,
    english_edits.remove_negation: 30,
    english_edits.add_negation: 8,
    english_edits.change_pronoun: 8,
    english_edits.change_tense: 5,
}
_TARGET_EDITS: dict[Edit, float] = {edits.repeat_phrase: 0.7, edits.shuffle_words: 1.2, edits.copy_source: 3}
_UNLABELLED_EDITS: dict[Edit, float] = {
    edits.substitute_other_sense: 12,
    edits.break_grammar: 7,
    edits.translate_literally: 2,
}
_DAMAGE_RATE, _NOISE_RATE, _CONTEXT_RATE, _PIVOT_RATE = 0.56, 0.35, 0.25, 0.3
_ENGLISH_SOURCE_RATE, _UNTRANSLATABLE_RATE = 0.65, 0.004
_MAX_ATTEMPTS = 12
_CORRECT = Damage(probability=0.03)


class SentencePair(NamedTuple):
    english: str
    other: str
    weight: float = 1.0
    # A translation of `english` into a third language, which makes a pair without English.
    pivot: str | None = None
    pivot_language: str = ""


class SyntheticSampler:
    def __init__(
        self,
        language: str,
        pairs: list[SentencePair],
        tokenizer: SubwordTokenizer,
        embeddings: QuantizedEmbeddings,
    ) -> None:
        self._pairs, self._tokenizer = pairs, tokenizer
        english = [split_words(pair.english, "en", tokenizer) for pair in pairs]
        other = [split_words(pair.other, language, tokenizer) for pair in pairs]
        self._english = WordStatistics("en", english, tokenizer, embeddings)
        self._other = WordStatistics(language, other, tokenizer, embeddings)
        self._from_english, self._to_english = compute_translations(self._english, self._other)
        self._cumulative_weights = list(accumulate(pair.weight for pair in pairs))

    def sample_example(self, rng: Random, *, allow_unlabelled: bool) -> Example:
        """`allow_unlabelled` admits edits that may or may not be errors, for a teacher to label."""
        while True:
            example = self._sample_any_example(rng, allow_unlabelled)
            if allow_unlabelled or not math.isnan(example.major):
                return example

    def _sample_any_example(self, rng: Random, allow_unlabelled: bool) -> Example:
        index, step = self._sample_index(rng), 1 if rng.random() < _ENGLISH_SOURCE_RATE else -1
        english, other = self._get_sides(index)
        source, target = (english, other)[::step]
        if rng.random() < _UNTRANSLATABLE_RATE:
            words = [Word(make_untranslatable(english.words, rng)) for _ in range(rng.randint(1, 3))]
            return _label_example(words, words, _CORRECT)
        context_count = rng.choice((1, 1, 1, 2, 2, 3, 5)) if rng.random() < _CONTEXT_RATE else 0
        damage = _CORRECT
        if rng.random() < _DAMAGE_RATE:
            damage = self._apply_edit(source, target, rng, allow_unlabelled)
        languages, pair = [source.language, target.language], self._pairs[index]
        is_english_intact = join_words(english.words) == join_words(self._english.sentences[index])
        can_pivot = is_english_intact and not context_count and damage.kind != "untranslated"
        if pair.pivot and can_pivot and rng.random() < _PIVOT_RATE:
            words = split_words(pair.pivot, pair.pivot_language, self._tokenizer)
            english.words = words if damage is _CORRECT else set_labels(words, UNKNOWN)
            languages[languages.index("en")] = pair.pivot_language
        if context_count and damage.kind == "unrelated":
            damage = damage._replace(kind="mistranslation")
        for _ in range(context_count):
            order = rng.choice((1, -1))
            for side, context in zip((english, other), self._get_sides(self._sample_index(rng)), strict=True):
                first, second = (side.words, context.words)[::order]
                side.words = concatenate_words(first, second, side.language)
        example = _label_example(source.words, target.words, damage)
        example.languages = languages[0], languages[1]
        return add_noise(example, *example.languages, rng) if rng.random() < _NOISE_RATE else example

    def _sample_index(self, rng: Random) -> int:
        return rng.choices(range(len(self._pairs)), cum_weights=self._cumulative_weights)[0]

    def _get_sides(self, index: int) -> tuple[Side, Side]:
        return (
            Side(list(self._english.sentences[index]), self._english, self._from_english),
            Side(list(self._other.sentences[index]), self._other, self._to_english),
        )

    def _apply_edit(self, source: Side, target: Side, rng: Random, allow_unlabelled: bool) -> Damage:
        rates = _EITHER_SIDE_EDITS | _ENGLISH_EDITS | _TARGET_EDITS
        if allow_unlabelled:
            rates |= _UNLABELLED_EDITS
        for edit in rng.choices(list(rates), list(rates.values()), k=_MAX_ATTEMPTS):
            if edit in _ENGLISH_EDITS:
                edits_source = source.language == "en"
            else:
                edits_source = edit in _EITHER_SIDE_EDITS and rng.random() < 0.4
            if damage := edit(source, target, rng) if edits_source else edit(target, source, rng):
                mirrored = {"omission": "addition", "addition": "omission"}.get(damage.kind, damage.kind)
                return damage._replace(kind=mirrored) if edits_source else damage
        return _CORRECT


def _label_example(source: list[Word], target: list[Word], damage: Damage) -> Example:
    probability = damage.probability
    if math.isnan(probability):
        return Example(set_labels(source, UNKNOWN), set_labels(target, UNKNOWN))
    error_share = max(sum(word.label == 1 for word in side) / max(1, len(side)) for side in (source, target))
    severity = probability * (1.2 + 2.5 * error_share**0.5) - 0.7
    kind = None if damage is _CORRECT else damage.kind
    return Example(source, target, major=probability, severity=severity, meaning=probability, kind=kind)
