"""Language identification with py3langid. Loading its model takes 0.6 s and 100 MB, so it is deferred."""

from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from qe_core.base.languages import SUPPORTED_LANGUAGES, get_base_language
from qe_core.text import characters
from qe_core.text.tokens import Tokens

# Labels with three letters, and these, are mostly dialects that attract informal text of a larger language.
_EXCLUDED_LABELS = ("an", "la", "oc", "vo", "wa")
_LABEL_CODES = {"tl": "fil"}
# Languages that cannot be distinguished from a few sentences.
_CONFUSABLE_GROUPS = ("no nb nn da", "bs hr sr", "id ms", "cs sk", "gl es", "gl pt", "af nl", "zh yue",
                      "hi mr ne sa", "xh zu", "bg mk")  # fmt: skip
_UNSUPPORTED_LANGUAGE_PENALTY = 0.75  # a prior, in the unit of `LanguageDetection.margin`
_BASE_MARGIN, _SHORT_TEXT_MARGIN = 1.5, 6.0
_MAX_WORDS = 200


class LanguageDetection(NamedTuple):
    language: str
    margin: float  # log-likelihood ratio to the alternative, divided by the square root of the text length


@lru_cache(maxsize=1024)
def get_language_name(language: str, display_language: str = "en") -> str:
    """Return the CLDR name of `language`, without its region, in `display_language`."""
    import langcodes

    return langcodes.get(get_base_language(language)).display_name(get_base_language(display_language))


def are_confusable(first: str, second: str) -> bool:
    return get_base_language(second) in _get_confusable_languages(get_base_language(first))


def get_min_margin(word_count: int) -> float:
    """Return the margin above which a text of `word_count` words is not in the expected language."""
    return _BASE_MARGIN + _SHORT_TEXT_MARGIN / word_count


def join_words(tokens: Tokens, word_indices: np.ndarray) -> str:
    """Return the tokens `word_indices` as lowercase text for `detect_language`."""
    indices = word_indices[:_MAX_WORDS]
    starts, ends = tokens.starts[indices].tolist(), tokens.ends[indices].tolist()
    text = characters.to_string(tokens.lower[starts[0] : ends[-1]])
    words = [text[start - starts[0] : end - starts[0]] for start, end in zip(starts, ends, strict=True)]
    is_unspaced = 2 * np.count_nonzero(tokens.classes[tokens.starts[indices]] == characters.UNSPACED) > len(
        words
    )
    return ("" if is_unspaced else " ").join(words).replace("\0", "").replace("' ", "'").replace(" '", "'")


def detect_language(text: str, expected: str | None = None) -> LanguageDetection:
    """Return the most likely language of `text`.

    Args:
        text: Words without markup.
        expected: The language that the margin is relative to; by default, the second most likely one.
            The margin is 0 if `text` is in this language, or if the detector does not know it.
    """
    identifier, padded = _load_identifier(), f" {text} "
    if expected and are_confusable(expected, identifier.classify(padded)[0]):
        return LanguageDetection(get_base_language(expected), 0)
    scale = len(padded) ** 0.5
    scores = {
        _LABEL_CODES.get(label, label): score / scale
        - (label not in SUPPORTED_LANGUAGES) * _UNSUPPORTED_LANGUAGE_PENALTY
        for label, score in identifier.rank(padded)
    }
    best = max(scores, key=scores.__getitem__)
    if expected:
        alternatives = scores.keys() & _get_confusable_languages(get_base_language(expected))
    else:
        alternatives = scores.keys() - _get_confusable_languages(best)
    return LanguageDetection(
        best, scores[best] - max(map(scores.__getitem__, alternatives), default=scores[best])
    )


@lru_cache(maxsize=1024)
def _get_confusable_languages(language: str) -> frozenset[str]:
    groups = (group.split() for group in _CONFUSABLE_GROUPS)
    return frozenset([language, *(code for group in groups if language in group for code in group)])


@cache
def _load_identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE)
    identifier.set_languages(
        [code for code in identifier.labels if len(code) == 2 and code not in _EXCLUDED_LABELS]
    )
    return identifier
