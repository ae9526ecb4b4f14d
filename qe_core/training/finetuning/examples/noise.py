"""Changes of style that keep an example's labels: typos, slang, casing, emoji and tags."""

import unicodedata
from dataclasses import replace
from random import Random

from qe_core.training.finetuning.examples.english import FILLERS, INFORMAL_FORMS
from qe_core.training.finetuning.examples.example import UNSPACED_LANGUAGES, Example, Word, concatenate_words

_SYMBOLS = [
    "😂",
    "🤣",
    "😅",
    "😭",
    "🙂",
    "😊",
    "😍",
    "🤔",
    "🙄",
    "👍",
    "🙏",
    "🔥",
    "❤️",
    "🎉",
    "💀",
    "👀",
    ":)",
    ":(",
    ":D",
    ";)",
    "xD",
    "^^",
    "<3",
    "...",
    "!!",
    "?!",
]
_OPTIONAL_PUNCTUATION = frozenset(",.，。、¿¡")
_ACCENT_DROPPING_LANGUAGES = frozenset({"cs", "es", "fr", "it", "pl", "pt", "ro", "tr"})


def add_noise(example: Example, source_language: str, target_language: str, rng: Random) -> Example:
    """Make the source informal. A translation sometimes mirrors its casing, and keeps its emoji and tags."""
    source, target = example.source, example.target
    if source_language == "en" and rng.random() < 0.7:
        source = _add_slang(source, rng)
    if source_language not in UNSPACED_LANGUAGES and rng.random() < 0.4:
        source = [_add_typo(word, rng) if rng.random() < 0.1 else word for word in source]
    if source_language in _ACCENT_DROPPING_LANGUAGES and rng.random() < 0.3:
        source = [word._replace(text=_strip_accents(word.text)) for word in source]
    if rng.random() < 0.5:
        source = _drop_punctuation(source, rng.choice((0.0, 0.5, 1.0)), rng)
        target = _drop_punctuation(target, 0.0, rng) if rng.random() < 0.5 else target
    if rng.random() < 0.5:
        convert = str.upper if rng.random() < 0.05 else str.lower
        source = [word._replace(text=convert(word.text)) for word in source]
        if rng.random() < 0.3:
            stop = len(target) if convert is str.upper or target_language != "de" else 1
            target = [word._replace(text=convert(word.text)) for word in target[:stop]] + target[stop:]
    if rng.random() < 0.3:
        shared = [Word(make_untranslatable(source, rng))]
        source, target = (
            concatenate_words(*((shared, side) if shared[0].text[0] == "@" else (side, shared)), "en")
            for side in (source, target)
        )
    return replace(example, source=source, target=target)


def make_untranslatable(words: list[Word], rng: Random) -> str:
    """Return an emoji, tag, mention, address or code that is the same in every language."""
    name = rng.choice(
        [word.text for word in words if word.text.isalpha() and word.text.isascii()] or ["user"]
    )
    number = rng.randrange(1, 100)
    identifiers = (f"#{name}", f"@{name.lower()}{number}", f"https://example.org/{name}", f"v{number / 10}")
    return rng.choice(identifiers) if rng.random() < 0.4 else rng.choice(_SYMBOLS) * rng.choice((1, 1, 1, 2))


def _add_slang(words: list[Word], rng: Random) -> list[Word]:
    result: list[Word] = []
    rate = rng.uniform(0.2, 0.9)
    for word in words:
        text = word.text.lower().replace("’", "'")
        if result and (forms := INFORMAL_FORMS.get(f"{result[-1].text.lower()} {text}")):
            word = Word(rng.choice(forms), word.space, max(word.label, result.pop().label))
        elif (forms := INFORMAL_FORMS.get(text)) and rng.random() < rate:
            word = word._replace(text=rng.choice(forms))
        result.append(word)
    if rng.random() < 0.3:
        filler = [Word(rng.choice(FILLERS))]
        return concatenate_words(*((filler, result) if rng.random() < 0.6 else (result, filler)), "en")
    if len(result) > 3 and result[0].text in ("I", "I'm", "It's") and not result[0].label:
        return result[rng.random() < 0.3 :]
    return result


def _add_typo(word: Word, rng: Random) -> Word:
    text = word.text
    if len(text) < 5 or not text.isalpha():
        return word
    index = rng.randrange(1, len(text) - 1)
    current, following = text[index], text[index + 1]
    middle = rng.choice((following + current, following, current * rng.choice((2, 2, 4)) + following))
    return word._replace(text=text[:index] + middle + text[index + 2 :])


def _strip_accents(text: str) -> str:
    return "".join(part for part in unicodedata.normalize("NFD", text) if not unicodedata.combining(part))


def _drop_punctuation(words: list[Word], inner_rate: float, rng: Random) -> list[Word]:
    """Drop the final full stop, and other optional marks with probability `inner_rate`."""
    result: list[Word] = []
    for index, word in enumerate(words):
        is_last = index == len(words) - 1
        is_optional = word.text in _OPTIONAL_PUNCTUATION and (
            is_last or word.space or not word.text.isascii()
        )
        if result and is_optional and (is_last or rng.random() < inner_rate):
            result[-1] = result[-1]._replace(space=" ")
        else:
            result.append(word)
    return result
