"""Language codes and language pairs."""

from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from qe_core.base.errors import QEError

# The languages for which every check has data.
SUPPORTED_LANGUAGES = ("en", "fr", "de", "es", "pt", "it", "nl", "pl", "ru", "uk",
                       "cs", "tr", "sv", "ar", "hi", "id", "vi", "ja", "zh", "ko")  # fmt: skip
UNKNOWN_LANGUAGE = "und"


@lru_cache(maxsize=4096)
def normalize_language(code: str) -> str:
    """Return the stored spelling of a BCP 47 tag, a POSIX locale or a language name, or `UNKNOWN_LANGUAGE`.

    >>> [normalize_language(code) for code in ("pt-br", " PT", "por", "de_DE.UTF-8", "iw", "English", "auto")]
    ['pt_BR', 'pt', 'pt', 'de_DE', 'he', 'en', 'und']
    """
    import langcodes

    try:
        tag = langcodes.standardize_tag(code.strip().partition(".")[0], macro=True)
    except ValueError:
        tag = ""
    if len(tag.partition("-")[0]) not in (2, 3):
        tag = _find_tag_by_name(code)
    language, *subtags = tag.split("-")
    return language if language == UNKNOWN_LANGUAGE else "_".join([language, *map(str.upper, subtags)])


def _find_tag_by_name(name: str) -> str:
    """Look up a name such as "Deutsch" or "Portuguese (Brazil)" in CLDR."""
    import langcodes

    try:
        locale = langcodes.find(name)
    except LookupError, ValueError:
        return UNKNOWN_LANGUAGE
    with suppress(LookupError):
        locale = locale.update(langcodes.find_name("territory", name.partition("(")[2].strip(") ")))
    # The names of minor languages include ordinary words, such as "Label".
    return (
        str(locale)
        if len(locale.language or "") == 2 or locale.language in ("fil", "yue")
        else UNKNOWN_LANGUAGE
    )


def get_macrolanguage(language: str) -> str | None:
    """Return the macrolanguage of `language`, such as `no` for `nb_NO`."""
    from langcodes.data_dicts import MACROLANGUAGES

    return MACROLANGUAGES.get(get_base_language(language))


def get_base_language(language: str) -> str:
    """Return a normalized code without its region or script."""
    return language.partition("_")[0]


class LanguagePair(NamedTuple):
    source: str
    target: str

    def __str__(self) -> str:
        return f"{self.source}-{self.target}"

    @classmethod
    def parse(cls, text: str) -> LanguagePair:
        """Parse `en-fr`, `en-pt_BR` or `en-US-pt-BR`."""
        parts = text.strip().split("-")
        # With hyphens only, a region is distinguished from a language by its capitals or digits.
        splits = [i for i in range(1, len(parts)) if len(parts) == 2 or parts[i][:2].islower()]
        if len(splits) == 1:
            source, target = "-".join(parts[: splits[0]]), "-".join(parts[splits[0] :])
            if UNKNOWN_LANGUAGE not in (pair := cls(normalize_language(source), normalize_language(target))):
                return pair
        raise QEError(f"{text!r} is not a language pair. Write it as source-target, like en-fr or en-pt_BR.")

    def normalize(self) -> LanguagePair:
        return LanguagePair(*map(normalize_language, self))

    def reverse(self) -> LanguagePair:
        return LanguagePair(self.target, self.source)

    def get_fallbacks(self) -> list[LanguagePair]:
        """Return this pair, then its variants without regions, from most to least specific."""
        sources, targets = ((language, get_base_language(language)) for language in self)
        return list(dict.fromkeys(LanguagePair(source, target) for target in targets for source in sources))
