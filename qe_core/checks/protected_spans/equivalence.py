"""Differences between two protected spans that a good translation can have."""

import re

from qe_core.checks.protected_spans.extraction import ProtectedSpan, is_domain

# A string literal, which may contain a comment marker, or a comment.
_STRING_OR_COMMENT = re.compile(
    r"""(?P<string>"[^"\n]*+"|(?<!\w)'[^'\n]*+')"""
    r"|(?<!\S)(?P<line>#++(?=[ \t]|[^\x00-\x7f])|//++|(?:^|(?<=[;,)] ))--(?= )|^;++|^REM(?= ))[^\n]*+"
    r"|(?P<block>/\*(?=[\s*])(?:[^*/]++|\*(?!/)|/(?!\*))*+\*/|<!--[^<>]*+>)",
    re.M,
)
# Languages that join an address and a noun with a hyphen, or an address and a case ending with a colon.
_COMPOUNDING_LANGUAGES = {"de", "nl", "sv", "da", "nb", "no", "nn", "fi", "et", "hu", "is", "af", "ro", "id"}
_COMPOUND_SUFFIX = re.compile(r"/?(?:[-‑:][^\W\d_]+)+")
# Words of languages that put no space after an address: Han, kana, Hangul and Thai.
_ATTACHED_WORDS = re.compile("/?[\u0e00-\u0eff\u3040-\ud7ff].*")
_ATTACHING_LANGUAGES = {"zh", "ja", "ko", "th", "lo", "yue"}
_LANGUAGE_PART = r"(?i)(?<=[/=.]){}(?:[-_][a-z]{{2}}|[-_]han[st]|-419)?(?![^/&#?.])"


def normalize_span(span: ProtectedSpan) -> str:
    """Return the part of the span's value that must be the same in a translation."""
    if span.kind in ("mention", "name") or is_domain(span.value):
        return span.value.lower()
    if span.kind == "code":
        return _STRING_OR_COMMENT.sub(_strip_comment, span.value)
    return span.value.replace("\ufe0f", "") if span.kind == "emoji" else span.value.removesuffix("/")


def _strip_comment(match: re.Match[str]) -> str:
    """Keep only the marker of a comment, because its text may be translated."""
    is_whole_span = match.span() == (0, len(match.string))  # `# apt update` is a root prompt
    return match[0] if match["string"] or is_whole_span else match["line"] or match[0][:2]


def differs_by_suffix(
    old: ProtectedSpan, new: ProtectedSpan, source_language: str, target_language: str
) -> bool:
    """Whether one address is the other with a word of its own language attached: "/var/log-Ordner"."""
    if old.kind != new.kind or old.kind not in ("link", "path", "mention", "hashtag"):
        return False
    (shorter, _), (longer, language) = sorted(
        [(old.value, source_language), (new.value, target_language)], key=lambda item: len(item[0])
    )
    if not longer.startswith(shorter):
        return False
    suffix = longer[len(shorter) :]
    if language in _ATTACHING_LANGUAGES:
        return _ATTACHED_WORDS.fullmatch(suffix) is not None
    if language not in _COMPOUNDING_LANGUAGES or not _COMPOUND_SUFFIX.fullmatch(suffix):
        return False
    # German capitalizes the noun, which distinguishes it from a longer slug.
    return language != "de" or not suffix.islower()


def is_localized(old: ProtectedSpan, new: ProtectedSpan, source_language: str, target_language: str) -> bool:
    """Whether the links differ only in the language code of a path segment, subdomain or parameter."""
    if old.kind != "link" or new.kind != "link":
        return False
    old_template, count = re.subn(_LANGUAGE_PART.format(re.escape(source_language)), "\0", old.value)
    match = (
        re.fullmatch("(.{2,7})".join(map(re.escape, old_template.split("\0"))), new.value)
        if 0 < count < 4
        else None
    )
    if not match:
        return False
    # A top-level domain such as .de is another site.
    is_top_level = re.match(r"(?:\w+://)?[^/]*\.\0(?:[/?#]|$)", old_template)
    target_part = re.compile(_LANGUAGE_PART.format(re.escape(target_language)))
    return not is_top_level and all(target_part.fullmatch(f"/{part}", 1) for part in match.groups())
