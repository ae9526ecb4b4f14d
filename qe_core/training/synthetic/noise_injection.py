"""Makes clean parallel text look like forum text, while the translation stays correct.

A damage head trained on clean text alone would classify every typo and unknown word as a fault.
"""

import re
from random import Random

from qe_core.training.synthetic.sentence_corruption import Translation, split_words

_WORD = re.compile(r"[^\W\d_]+")
_SENTENCE_PUNCTUATION = re.compile(r"[.,!?¿¡;]+(?=\s|$)|[¿¡]")
_VOWELS = re.compile("(?<=.)[aeiouéè]")


def add_noise(translation: Translation, other: Translation, rng: Random) -> Translation:
    """`other` is any other translation, from which replacement words are taken."""
    source, target = translation
    if rng.random() < 0.25:
        source = _paraphrase(source, other.source, rng)
    if rng.random() < 0.25:
        target = _paraphrase(target, other.target, rng)
    if rng.random() < 0.3:
        # Out-of-vocabulary words.
        rate = rng.uniform(0, 0.3)
        source, target = _insert_unknown_words(source, rate, rng), _insert_unknown_words(target, rate, rng)
    if rng.random() < 0.1:
        name = _make_pseudoword(rng.randint(3, 9), source, rng).title()
        source, target = _insert_word(source, name, rng), _insert_word(target, name, rng)
    if rng.random() < 0.06:
        # A message or a title, correctly left untranslated.
        quotation = "".join(split_words(other.source)[: rng.randint(2, 10)]).strip(" .")
        quotation = f'"{quotation}"' if rng.random() < 0.6 else quotation
        source, target = _insert_word(source, quotation, rng), _insert_word(target, quotation, rng)
    if rng.random() < 0.3:
        source = _add_typos(source, rng.uniform(0, 0.3), rng)
        if rng.random() < 0.3:
            target = _add_typos(target, rng.uniform(0, 0.1), rng)
    return Translation(source, target)


def _paraphrase(text: str, other: str, rng: Random) -> str:
    """Simulate a free translation by replacing, inserting, deleting and moving words."""
    words, replacement_words = split_words(text), split_words(other)
    for _ in range(round(len(words) * rng.uniform(0.05, 0.25)) if replacement_words else 0):
        index, draw = rng.randrange(len(words) - 1), rng.random()
        if draw < 0.55:
            words[index] = rng.choice(replacement_words[:-1] or replacement_words)
        elif draw < 0.7:
            words.insert(index, rng.choice(replacement_words[:-1] or replacement_words))
        elif draw < 0.85:
            del words[index]
        else:
            words.insert(rng.randrange(len(words) - 1), words.pop(index))
    return "".join(words).strip()


def _add_typos(text: str, rate: float, rng: Random) -> str:
    text = _WORD.sub(lambda word: _add_typo(word[0], rng) if rng.random() < rate else word[0], text)
    if rng.random() < 0.6:
        text = text.lower()
    if rng.random() < 0.5:
        text = text.replace("'", "").replace("’", "")
    if rng.random() < 0.5:
        text = _SENTENCE_PUNCTUATION.sub("", text).strip() or text
    if rng.random() < 0.2:
        text = f"{text} {_make_pseudoword(rng.randint(2, 4), text, rng)}"  # as "lol" or "tbh"
    return text


def _add_typo(word: str, rng: Random) -> str:
    index = rng.randrange(len(word))
    return rng.choice(
        (
            word[:index] + word[index + 1 :] or word,
            word[:index] + word[index + 1 : index + 2] + word[index] + word[index + 2 :],
            word[:index] + word[index] * rng.randint(1, 3) + word[index:],
            word[:index] + rng.choice(word) + word[index + 1 :],
            _VOWELS.sub("", word),
        )
    )


def _insert_unknown_words(text: str, rate: float, rng: Random) -> str:
    def replace(word: re.Match[str]) -> str:
        return (
            _make_pseudoword(len(word[0]), text, rng) if len(word[0]) > 3 and rng.random() < rate else word[0]
        )

    return _WORD.sub(replace, text)


def _make_pseudoword(length: int, text: str, rng: Random) -> str:
    """Sample the letters of `text`, so that the word is in its script."""
    return "".join(rng.choices("".join(_WORD.findall(text.lower())) or "x", k=length))


def _insert_word(text: str, word: str, rng: Random) -> str:
    words = text.split(" ")
    words.insert(rng.randrange(len(words)), word)
    return " ".join(words)
