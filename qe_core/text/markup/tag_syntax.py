"""Parsing of one HTML or BBCode tag. Only known tags are markup: `<username>` and `[Solved]` are text."""

import re
from functools import lru_cache

from qe_core.text.characters import BREAK, FILLER, OBJECT
from qe_core.text.markup.state import ADDRESS, CODE, EMOJI, Tag, unescape

HTML_BLOCKS = (
    "p|div|br|hr|li|ul|ol|dl|dt|dd|h[1-6]|blockquote|aside|pre|table|thead|tbody|tfoot|tr|td|th|caption|details"
    "|summary|header|footer|article|section|figure|figcaption|center|script|style|iframe|video|audio|html|body"
)
_HTML_INLINE = (
    "a|b|i|u|s|em|strong|span|code|img|kbd|tt|samp|del|ins|strike|mark|small|big|sub|sup|abbr|cite|q|font"
    "|svg|use|source|wbr"
)
# Discourse's directives, whose attributes are settings. Those for dates take no closing tag.
DATE_DIRECTIVES = "date-range|date"
_BLOCK_DIRECTIVES = "poll|wrap|event|calendar|grid|chat"
_BB_BLOCKS = (
    r"quote|list|\*|li|ul|ol|table|tr|td|th|center|left|right|align|indent|h[1-6]|heading|hr|details"
    f"|{_BLOCK_DIRECTIVES}"
)
_BB_INLINE = (
    "b|i|u|s|url|email|img|code|icode|php|html|noparse|pre|color|size|font|spoiler|sub|sup|strike|highlight"
    "|user|mention|attach|attachment|youtube|media|video"
)
HTML_NAMES, BB_NAMES = f"{HTML_BLOCKS}|{_HTML_INLINE}", f"{_BB_BLOCKS}|{_BB_INLINE}|{DATE_DIRECTIVES}"

_ATTRIBUTE = r"""\s++([\w:-]++)(?:\s*+=\s*+("[^"]*+"|'[^']*+'|[^\s"']++))?"""
# The second form is a tag whose attributes were mangled.
_HTML_TAG = re.compile(
    rf"<(/?)({HTML_NAMES})((?:{_ATTRIBUTE})*+)\s*+/?>|<(/?)({HTML_NAMES})\s[^=]*+=.*", re.I | re.S
)
_BB_TAG = re.compile(rf"\[(/?)({BB_NAMES})(=.*?| \w+=.*?)?(?::[a-z])?(:[a-z0-9]{{5,10}})?\]", re.I)
_BLOCK = re.compile(f"{HTML_BLOCKS}|{_BB_BLOCKS}")

_BOOLEAN_ATTRIBUTE = re.compile("open|controls|hidden|download|allowfullscreen|loop|muted|autoplay|alt|.*-.*")
_DIRECTIVE = re.compile(f"{_BLOCK_DIRECTIVES}|{DATE_DIRECTIVES}")
_DIRECTIVE_ATTRIBUTE = re.compile(r"""([^\s=]*+)=("[^"]*+"|'[^']*+'|“[^”]*+”|\S*+)|\S++""")
_TRANSLATED_ATTRIBUTES = {"poll": ("title",), "event": ("name", "description", "location")}
_VOID_TAGS = {"br", "hr", "img", "wbr", "source", "*"}
_VERBATIM = {"code", "icode", "pre", "tt", "samp", "php", "noparse", "script", "style"}
_EMBEDDED = {"img", "attach", "attachment", "youtube", "media", "video"}  # BBCode around an address or an id
_SYNONYMS = {"strong": "b", "em": "i", "strike": "s", "del": "s"}
_MAX_CACHED_CHARS = 200


def parse_tag(lexeme: str) -> Tag | None:
    """Parse `lexeme`, which is enclosed in angle or square brackets. Return None if it is not a tag."""
    return (_parse_cached if len(lexeme) <= _MAX_CACHED_CHARS else _parse_lexeme)(lexeme)


def _parse_lexeme(lexeme: str) -> Tag | None:
    if lexeme.startswith("<!--"):
        return Tag("", False, "", FILLER * len(lexeme), is_void=True)
    return _parse_html(lexeme) if lexeme[0] == "<" else _parse_bbcode(lexeme)


_parse_cached = lru_cache(maxsize=4096)(_parse_lexeme)


def _parse_html(lexeme: str) -> Tag | None:
    match = _HTML_TAG.fullmatch(lexeme)
    if not match:
        return None
    is_closing, name = bool(match[1] or match[6]), (match[2] or match[7]).lower()
    raw_attributes = re.findall(_ATTRIBUTE, match[3] or "")
    if any(not value and not _BOOLEAN_ATTRIBUTE.fullmatch(key) for key, value in raw_attributes):
        return None  # "if x<a and y>b"
    attributes = {key.lower(): unescape(value.strip("\"'")) for key, value in raw_attributes}
    name, classes = _SYNONYMS.get(name, name), attributes.get("class", "").split()
    protected_value = None
    if name == "img" and "emoji" in classes:
        protected_value = EMOJI, attributes.get("src", "")
    elif "anchor" in classes and attributes.get("href", "").startswith("#"):
        pass  # the forum derives a heading's anchor from its translated words
    elif address := attributes.get("href") or attributes.get("src"):
        protected_value = ADDRESS, address.strip()
    suffix = f' class="{" ".join(classes)}"' if classes else ""
    suffix += " href" if "href" in attributes else ""
    return Tag(
        name=f"<{name}",
        is_closing=is_closing,
        value=f"<{'/' * is_closing}{name}{suffix}>",
        masked=_make_mask(name, lexeme),
        is_void=name in _VOID_TAGS or (lexeme.endswith("/>") and name != "a"),
        content_kind=CODE if name in _VERBATIM else "",
        protected_value=protected_value,
        is_inline=not _BLOCK.fullmatch(name),
        is_quote=name in ("aside", "blockquote"),
        is_attributed=name == "aside" or "data-author" in attributes or "data-quote" in attributes,
    )


def _parse_bbcode(lexeme: str) -> Tag | None:
    match = _BB_TAG.fullmatch(lexeme)
    if not match:
        return None
    is_closing, name, uid = bool(match[1]), match[2].lower(), match[4] or ""
    option = unescape(match[3] or "")[1:].strip("\"' ")
    is_link = name in ("url", "email") and option
    # The option of a spoiler is its title, which is translated.
    suffix = f"={option}" if option and not is_link and name not in ("spoiler", "details") else ""
    is_date = name.startswith("date")
    if is_date and not option:
        return None
    if _DIRECTIVE.fullmatch(name):
        suffix = _normalize_directive(name, unescape(match[3] or ""))
    return Tag(
        name=f"[{name}{uid}",
        is_closing=is_closing,
        value=f"[{'/' * is_closing}{name}{suffix}{uid}]",
        masked=OBJECT.ljust(len(lexeme), FILLER) if is_date else _make_mask(name, lexeme),
        is_void=is_date or name in ("*", "hr"),
        content_kind=CODE if name in _VERBATIM or name == "html" else ADDRESS if name in _EMBEDDED else "",
        protected_value=(ADDRESS, option) if is_link else None,
        is_inline=not _BLOCK.fullmatch(name),
        is_quote=name == "quote",
        is_attributed=bool(option),
    )


def _normalize_directive(name: str, attributes: str) -> str:
    """Return the attributes sorted and unquoted, without the values that readers see as text."""
    translated = _TRANSLATED_ATTRIBUTES.get(name, ())
    settings = sorted(
        (key, "" if key in translated else value.strip("\"'“”"))
        for key, value in _DIRECTIVE_ATTRIBUTE.findall(attributes)
    )
    return "".join(f" {key}={value}" if key else f"={value}" for key, value in settings if key or value)


def _make_mask(name: str, lexeme: str) -> str:
    return (BREAK if _BLOCK.fullmatch(name) else FILLER).ljust(len(lexeme), FILLER)
