"""Edits that apply to any language. Each changes `side` in place, or returns None and changes nothing."""

import re
from collections.abc import Callable
from random import Random
from typing import NamedTuple

from rapidfuzz.distance import Postfix

from qe_core.training.finetuning.examples.english import CONTRASTS
from qe_core.training.finetuning.examples.example import (
    UNKNOWN,
    Word,
    concatenate_words,
    copy_case,
    set_labels,
)
from qe_core.training.finetuning.examples.word_statistics import Side, find_counterpart

_CLAUSE_ENDS = frozenset(",.;:!?，。、；！？،।")


class Damage(NamedTuple):
    """`kind` describes the edit as if `side` were the target. `probability` is that of a major error."""

    kind: str = "mistranslation"
    probability: float = 0.97


type Edit = Callable[[Side, Side, Random], Damage | None]
# Only the teacher can tell whether such an edit is an error.
UNLABELLED = Damage(probability=UNKNOWN)


def replace_word(side: Side, index: int, text: str, opposite: Side) -> None:
    """Replace a word, and label it and its counterpart as errors."""
    _label_counterparts(side, [index], opposite)
    original = side.words[index]
    side.words[index] = Word(copy_case(text, original.text) if index == 0 else text, original.space, 1.0)


def substitute_by_context(side: Side, opposite: Side, rng: Random) -> Damage | None:
    if (index := _choose_content_index(side, rng)) is None:
        return None
    return _substitute(side, index, side.statistics.sample_by_context(side.words, index, rng), opposite, 0.92)


def substitute_several(side: Side, opposite: Side, rng: Random) -> Damage | None:
    edit_count = rng.randint(2, 2 + len(side.words) // 6)
    results = [substitute_by_context(side, opposite, rng) for _ in range(edit_count)]
    return next((Damage() for result in results if result and result.probability > 0), max(results, key=bool))


def substitute_by_embedding(side: Side, opposite: Side, rng: Random) -> Damage | None:
    if (index := _choose_content_index(side, rng)) is None:
        return None
    original = side.words[index].text
    if not (neighbors := side.statistics.neighbors.get(original)):
        return None
    weights = [
        side.statistics.counts[text] ** 0.5 * (1 + 3 * (text[-1] == original[-1])) for text in neighbors
    ]
    return _substitute(side, index, rng.choices(neighbors, weights)[0], opposite, 0.8)


def substitute_through_opposite(side: Side, opposite: Side, rng: Random) -> Damage | None:
    """Replace a word with the translation of an antonym or a neighbor of its counterpart."""
    index = _choose_content_index(side, rng)
    if index is None or (linked := find_counterpart(side, index, opposite)) is None:
        return None
    counterpart = opposite.words[linked].text
    contrasts = CONTRASTS.get(counterpart.lower()) if opposite.language == "en" else None
    candidates = contrasts or opposite.statistics.neighbors.get(counterpart)
    if not candidates or not (stems := opposite.get_translations(rng.choice(candidates))):
        return None
    text = _inflect(side, next(iter(stems)), side.words[index].text)
    return _substitute(side, index, text, opposite, 0.95 if contrasts else 0.8)


def substitute_other_sense(side: Side, opposite: Side, rng: Random) -> Damage | None:
    """Replace a word with another translation of its counterpart: a synonym, or the wrong sense."""
    index = _choose_content_index(side, rng)
    if index is None or (linked := find_counterpart(side, index, opposite)) is None:
        return None
    original = side.words[index].text
    text = _inflect(
        side, rng.choice(list(opposite.get_translations(opposite.words[linked].text))[:4]), original
    )
    if text == original:
        return None
    replace_word(side, index, text, opposite)
    return UNLABELLED


def translate_literally(side: Side, opposite: Side, rng: Random) -> Damage | None:
    """Replace the end of the sentence with a word-for-word translation."""
    share, space = rng.choice((0.0, rng.random())), side.words[0].space
    glosses = [
        Word(side.statistics.forms[next(iter(stems))][0], space)
        if (stems := opposite.get_translations(word.text))
        else word
        for word in opposite.words[int(share * len(opposite.words)) :]
    ]
    side.words[int(share * len(side.words)) :] = glosses
    return UNLABELLED


def break_grammar(side: Side, opposite: Side, rng: Random) -> Damage | None:
    """Change an inflection, drop a word, move a word, or join halves of two words."""
    words = side.words
    if len(words) < 4:
        return None
    for _ in range(rng.randint(1, 3)):
        index, draw = rng.randrange(len(words) - 1), rng.random()
        word = words[index]
        if draw < 0.45:
            forms = side.statistics.forms.get(side.statistics.get_stem(word.text), [word.text])
            words[index] = word._replace(text=rng.choice(forms[:6]))
        elif draw < 0.65 and len(words) > 3:
            del words[index]
        elif draw < 0.8:
            words.insert(rng.randrange(len(words) - 1), words.pop(index))
        elif other := side.statistics.sample_by_context(words, index, rng):
            words[index] = word._replace(text=word.text[: len(word.text) // 2 + 1] + other[len(other) // 2 :])
    return UNLABELLED


def swap_words(side: Side, opposite: Side, rng: Random) -> Damage | None:
    """Exchange two names, numbers or words that follow the same word, which exchanges their roles."""
    words = side.words
    indices = side.find_content_indices() + [index for index, word in enumerate(words) if word.text.isdigit()]
    rng.shuffle(indices)
    seen: dict[str, int] = {}
    for index in filter(None, indices):
        text = words[index].text
        is_name = text[0].isupper() and side.language != "de"
        role = "<number>" if text.isdigit() else "<name>" if is_name else words[index - 1].text.lower()
        other = seen.setdefault(role, index)
        between = {word.text for word in words[min(index, other) : max(index, other)]}
        if abs(other - index) > 2 and words[other].text != text and not between & {"and", "or", ","}:
            replace_word(side, index, words[other].text, opposite)
            replace_word(side, other, text, opposite)
            return Damage(probability=0.85)
    return None


def change_number(side: Side, opposite: Side, rng: Random) -> Damage | None:
    indices = [index for index, word in enumerate(side.words) if re.fullmatch("[0-9]+", word.text)]
    if not indices:
        return None
    digits = side.words[index := rng.choice(indices)].text
    offset = rng.randrange(len(digits))
    changed = digits[:offset] + rng.choice("123456789".replace(digits[offset], "")) + digits[offset + 1 :]
    replace_word(side, index, digits + "0" if rng.random() < 0.2 else changed, opposite)
    return Damage()


def delete_phrase(side: Side, opposite: Side, rng: Random) -> Damage | None:
    """Delete a clause, the second half, or a few words."""
    words = side.words
    length = len(words) - (words[-1].text in _CLAUSE_ENDS)
    if length < 4:
        return None
    boundaries = [index for index in range(2, length - 2) if words[index].text in _CLAUSE_ENDS]
    draw = rng.random()
    if boundaries and draw < 0.55:
        boundary = rng.choice(boundaries)
        following = min((other for other in boundaries if other > boundary), default=length)
        start, stop = rng.choice([(0, boundary + 1), (boundary, following), (boundary, length)])
    elif draw < 0.7:
        start, stop = round(length * rng.uniform(0.4, 0.75)), rng.choice((length, len(words)))
    else:
        start = rng.randrange(1, length - 1)
        stop = min(length, start + rng.randint(1, 5))
    content = [index for index in side.find_content_indices() if start <= index < stop]
    if not content:
        return None
    _label_counterparts(side, content, opposite)
    if start:
        words[start - 1] = words[start - 1]._replace(space=words[stop - 1].space)
    else:
        words[stop] = words[stop]._replace(text=copy_case(words[stop].text, words[0].text))
    del words[start:stop]
    return Damage("omission", 0.95) if len(content) > 1 else Damage("omission", 0.7)


def insert_phrase(side: Side, opposite: Side, rng: Random) -> Damage | None:
    """Add another sentence, or a part of one as a clause."""
    donor, words = set_labels(rng.choice(side.statistics.sentences), 1.0), side.words
    if sum(word.text in side.statistics.content_words for word in donor[-6:]) < 2:
        return None
    if rng.random() < 0.55:
        first, second = (words, donor) if rng.random() < 0.75 else (donor, words)
        words[:] = concatenate_words(first, second, side.language)
    else:
        phrase = [word for word in donor[-rng.randint(6, 9) :] if word.text not in _CLAUSE_ENDS]
        ends = [index for index, word in enumerate(words) if word.text in _CLAUSE_ENDS]
        index = rng.choice(ends or [len(words)])
        phrase[-1] = phrase[-1]._replace(space="")
        words[:] = concatenate_words(words[:index], phrase, side.language) + words[index:]
    return Damage("addition", 0.95)


def replace_sentence(side: Side, opposite: Side, rng: Random) -> Damage | None:
    """Use another sentence of a similar length."""
    candidates = rng.choices(side.statistics.sentences, k=rng.choice((1, 6)))
    donor = min(candidates, key=lambda words: abs(len(words) - len(side.words)))
    if donor == side.words:
        return None
    side.words[:], opposite.words[:] = set_labels(donor, 1.0), set_labels(opposite.words, 1.0)
    return Damage("unrelated", 0.99)


def repeat_phrase(target: Side, source: Side, rng: Random) -> Damage | None:
    words = target.words
    if len(words) < 4:
        return None
    stop = rng.randrange(2, len(words))
    repeated = set_labels(words[max(0, stop - rng.randint(1, 4)) : stop], 1.0) * rng.randint(2, 7)
    words[stop : rng.choice((stop, len(words)))] = repeated
    return Damage("repetition", 0.95)


def shuffle_words(target: Side, source: Side, rng: Random) -> Damage | None:
    words = target.words
    if len(words) < 7:
        return None
    start = rng.choice((0, rng.randrange(len(words) - 6)))
    shuffled = rng.sample(words[start:-1], len(words) - 1 - start)
    words[start:-1] = [Word(word.text, words[0].space, 1.0) for word in shuffled]
    source.words[:] = set_labels(source.words, UNKNOWN)
    return Damage(probability=0.9)


def copy_source(target: Side, source: Side, rng: Random) -> Damage | None:
    """Leave a word, the end of the sentence or all of it untranslated."""
    indices = [index for index in source.find_content_indices() if source.words[index].text[0].islower()]
    if indices and rng.random() < 0.5:
        text = source.words[index := rng.choice(indices)].text
        linked = find_counterpart(source, index, target)
        if linked is None or target.words[linked].text[:4].lower() == text[:4]:
            return None
        replace_word(target, linked, text, source)
        return Damage("untranslated", 0.6)
    share = rng.choice((0.0, rng.uniform(0.2, 0.6)))
    copied = source.words[int(share * len(source.words)) :]
    if len(copied) < 4 or copied[-3:] == target.words[-3:]:
        return None
    target.words[int(share * len(target.words)) :] = set_labels(copied, 1.0)
    source.words[:] = set_labels(source.words, UNKNOWN)
    return Damage("untranslated")


def _choose_content_index(side: Side, rng: Random) -> int | None:
    indices = side.find_content_indices()
    return rng.choice(indices) if indices else None


def _inflect(side: Side, stem: str, original: str) -> str:
    """Return the form of `stem` that is closest to `original` in capitalization and ending."""
    return max(
        side.statistics.forms[stem][:8],
        key=lambda form: (
            form[0].isupper() == original[0].isupper(),
            Postfix.similarity(form, original),
        ),
    )


def _substitute(
    side: Side, index: int, text: str | None, opposite: Side, probability: float
) -> Damage | None:
    """A substitute that shares a likely translation with the original word may be its synonym."""
    original = side.words[index].text
    if text is None or side.statistics.get_stem(text) == side.statistics.get_stem(original):
        return None
    first, second = (list(side.get_translations(word))[:3] for word in (original, text))
    replace_word(side, index, text, opposite)
    return UNLABELLED if set(first) & set(second) else Damage(probability=probability)


def _label_counterparts(side: Side, indices: list[int], opposite: Side) -> None:
    """Label the counterparts of `indices`. Unless that is a single word, the other labels become unknown."""
    linked = {find_counterpart(side, index, opposite) for index in indices}
    is_located = len(indices) == 1 and None not in linked
    for index, word in enumerate(opposite.words):
        if index in linked:
            opposite.words[index] = Word(word.text, word.space, 1.0)
        elif not is_located and not word.label:
            opposite.words[index] = Word(word.text, word.space, UNKNOWN)
