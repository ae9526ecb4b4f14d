"""Grammatical changes of meaning in English.

English is the source as often as the target, and the result is fluent, so the model can only detect these
edits by comparing polarity, person and tense with the other language.
"""

from itertools import pairwise
from random import Random

from qe_core.training.finetuning.examples.edits import Damage, replace_word
from qe_core.training.finetuning.examples.english import CONTRASTS, IRREGULAR_PAST
from qe_core.training.finetuning.examples.word_statistics import Side, find_counterpart

_REGULAR_AUXILIARIES = ["is", "are", "was", "were", "should", "could", "would", "must"]
_NEGATIVE_FORMS = {word: [f"{word}n't", f"{word} not"] for word in _REGULAR_AUXILIARIES} | {
    "can": ["can't", "cannot"],
    "will": ["won't", "will not", "will never"],
    **{
        word: [f"{word} not"]
        for word in ["am", "may", "might", "i'm", "it's", "that's", "you're", "we're", "they're", "let's"]
    },
    **{
        word: [f"{word} never", f"{word} not"]
        for word in ["i've", "we've", "you've", "i'll", "we'll", "you'll", "i'd"]
    },
}
_POSITIVE_FORMS = {f"{word}n't": word for word in [*_REGULAR_AUXILIARIES, "has", "have", "had"]} | {
    "can't": "can",
    "cannot": "can",
    "won't": "will",
    "never": "always",
    "nothing": "something",
    "nobody": "somebody",
}
_SUBJECTS = ("i", "you", "we", "they", "he", "she")
_PRONOUN_GROUPS = [
    group.split()
    for group in (
        *("I you we they", "he she", "me him us them", "my your his our their", "mine yours ours theirs"),
        *(
            "I'm you're he's she's we're they're",
            "I'll you'll he'll we'll they'll",
            "I've you've we've they've",
        ),
        *("myself yourself himself themselves", "her my your our"),
    )
]
_PRONOUN_CONTRASTS = {
    word.lower(): [other for other in group if other != word]
    for group in reversed(_PRONOUN_GROUPS)
    for word in group
}
_OTHER_TENSES = {
    **{word: ["was", "will be", "used to be"] for word in ("is", "am")},
    "are": ["were", "will be"],
    "was": ["will be"],
    "were": ["are", "will be"],
    "i'm": ["I was", "I'll be"],
    "it's": ["it was", "it will be"],
    "don't": ["didn't"],
    "doesn't": ["didn't"],
    "didn't": ["won't"],
    "won't": ["didn't"],
    "can't": ["couldn't"],
}
_IRREGULAR_BASE = {past: base for base, past in IRREGULAR_PAST.items()}
_TENSELESS_LANGUAGES = frozenset({"id", "th", "vi", "zh"})
_PRONOUN_OMITTING_LANGUAGES = frozenset({"ja", "ko", "th", "vi", "zh"})
_GENDERLESS_LANGUAGES = frozenset({"et", "fa", "fi", "hi", "hu", "id", "th", "tr"})


def substitute_contrast(english: Side, opposite: Side, rng: Random) -> Damage | None:
    """Replace a word with an antonym or another member of its category. Rare words are preferred."""
    texts = _get_texts(english)
    if not (indices := [index for index, text in enumerate(texts) if text in CONTRASTS]):
        return None
    weights = [(english.statistics.counts[texts[index]] + 20) ** -0.7 for index in indices]
    index = rng.choices(indices, weights)[0]
    is_function_word = english.words[index].text not in english.statistics.content_words
    if is_function_word and find_counterpart(english, index, opposite) is None:
        return None
    replace_word(english, index, rng.choice(CONTRASTS[texts[index]]), opposite)
    return Damage(probability=0.95)


def remove_negation(english: Side, opposite: Side, rng: Random) -> Damage | None:
    texts, counts = _get_texts(english), english.statistics.counts
    options: list[tuple[int, int, str]] = []
    for index, (text, following) in enumerate(zip(texts, [*texts[1:], ""], strict=True)):
        is_expanded = following == "not" and text in ("do", "does", "did")
        verb_index = index + 1 + is_expanded
        if (is_expanded or text in ("don't", "doesn't", "didn't")) and verb_index < len(texts):
            if (verb := texts[verb_index]) in english.statistics.base_verbs:
                options.append((index, verb_index + 1, _conjugate(verb, text.removesuffix("n't"))))
        elif text in _POSITIVE_FORMS:
            options.append((index, index + 1, _POSITIVE_FORMS[text]))
        elif following == "not":
            options.append((index, index + 2, english.words[index].text))
        elif text == "no" and following.isalpha() and following not in ("one", "longer", "matter"):
            options.append((index, index + 1, "some"))
        elif text.startswith("un") and len(text) > 6 and counts[text[2:]] > 2:
            options.append((index, index + 1, text[2:]))
    return _apply_option(english, options, opposite, rng) if texts[-1] != "?" else None


def add_negation(english: Side, opposite: Side, rng: Random) -> Damage | None:
    texts, verbs = _get_texts(english), english.statistics.base_verbs
    options: list[tuple[int, int, str]] = []
    for index, (text, following) in enumerate(pairwise(texts)):
        previous = texts[index - 1] if index else "."
        if following in ("not", "never", "no"):
            continue
        if text in _NEGATIVE_FORMS:
            options.append((index, index + 1, rng.choice(_NEGATIVE_FORMS[text]).replace("i'", "I'")))
        elif text in verbs and previous in (*_SUBJECTS[:4], ".", "please"):
            options.append((index, index + 1, rng.choice(("don't ", "don't ", "do not ", "never ")) + text))
        elif previous in _SUBJECTS and (base := _find_base_of_past(text, verbs)):
            options.append((index, index + 1, f"didn't {base}"))
        elif (
            previous in ("he", "she", "it", "this", "that", "tom") and text[-1] == "s" and text[:-1] in verbs
        ):
            options.append((index, index + 1, f"doesn't {text[:-1]}"))
    return _apply_option(english, options, opposite, rng) if texts[-1] != "?" else None


def change_pronoun(english: Side, opposite: Side, rng: Random) -> Damage | None:
    texts = _get_texts(english)
    if not (indices := [index for index, text in enumerate(texts) if text in _PRONOUN_CONTRASTS]):
        return None
    index = rng.choice(indices)
    pronoun = rng.choice(_PRONOUN_CONTRASTS[texts[index]])
    is_gender = {pronoun, texts[index]} in ({"he", "she"}, {"he's", "she's"})
    if is_gender and opposite.language in _GENDERLESS_LANGUAGES:
        return None
    may_be_implicit = is_gender or opposite.language in _PRONOUN_OMITTING_LANGUAGES
    if may_be_implicit and find_counterpart(english, index, opposite) is None:
        return None
    replace_word(english, index, pronoun, opposite)
    if pronoun.lower() in _SUBJECTS[:4]:
        agreement = {"are": "am", "were": "was"} if pronoun == "I" else {"am": "are", "was": "were"}
        for adjacent in range(max(0, index - 1), min(len(texts), index + 2)):
            if verb := agreement.get(texts[adjacent]):
                replace_word(english, adjacent, verb, opposite)
    return Damage(probability=0.9)


def change_tense(english: Side, opposite: Side, rng: Random) -> Damage | None:
    texts, verbs = _get_texts(english), english.statistics.base_verbs
    if opposite.language in _TENSELESS_LANGUAGES or texts[-1] == "?":
        return None
    options: list[tuple[int, int, str]] = []
    for index, (text, following) in enumerate(pairwise(texts)):
        if text in _OTHER_TENSES:
            options.append((index, index + 1, rng.choice(_OTHER_TENSES[text])))
        elif (text == "will" or text.endswith("'ll")) and following in verbs:
            subject = "" if text == "will" else english.words[index].text[:-3] + " "
            options.append((index, index + 2, subject + _conjugate(following, "did")))
        elif text in _SUBJECTS and (base := _find_base_of_past(following, verbs)):
            options.append((index + 1, index + 2, f"will {base}"))
    return _apply_option(english, options, opposite, rng, probability=0.75)


def _get_texts(english: Side) -> list[str]:
    return [word.text.lower().replace("’", "'") for word in english.words]


def _conjugate(verb: str, auxiliary: str) -> str:
    """Return `verb` in the tense and person of `auxiliary`, which is do, does or did."""
    stem = verb[:-1] + "ie" if verb[-1] == "y" and verb[-2:-1] not in "aeiou" else verb
    if auxiliary == "did":
        return IRREGULAR_PAST.get(verb) or stem.removesuffix("e") + "ed"
    if auxiliary == "does":
        return (
            "has" if verb == "have" else stem + ("es" if stem.endswith(("o", "s", "sh", "ch", "x")) else "s")
        )
    return verb


def _find_base_of_past(text: str, verbs: set[str]) -> str | None:
    regular = (base for base in (text[:-1], text[:-2]) if text.endswith("ed") and base in verbs)
    return _IRREGULAR_BASE.get(text) or next(regular, None)


def _apply_option(
    english: Side, options: list[tuple[int, int, str]], opposite: Side, rng: Random, probability: float = 0.97
) -> Damage | None:
    """Apply one of `options`, each of which replaces the words from a start index to a stop index."""
    if not options:
        return None
    start, stop, text = rng.choice(options)
    english.words[start] = english.words[start]._replace(space=english.words[stop - 1].space)
    replace_word(english, start, text, opposite)
    del english.words[start + 1 : stop]
    return Damage(probability=probability)
