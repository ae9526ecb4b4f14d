"""printf, brace and ICU MessageFormat placeholders."""

import re
from collections import Counter

from qe_core.checks.protected_spans.extraction import ProtectedSpan

PREFILTER_PATTERN = r"\{|%[(@.\w]"

_LINK = r"(?:://|www\.)\S++"  # whose percent escapes are no placeholders
_PRINTF = re.compile(
    rf"{_LINK}|%%|(?P<named>%\(\w++\)[\d.]*+[a-z]|%[A-Za-z][\w()]{{2,40}}+%)"
    r"|(?<![\d%])%(?P<index>[1-9]\$)?(?P<conversion>(?:0\d)?(?:\.\d)?l{0,2}[sSdiuf@])(?![a-zA-Z])"
    r"|(?<![\d%])(?P<numbered>%[1-9])(?![.,]?\d|[a-zA-Z])",
    re.ASCII,
)
_BRACE = re.compile(r"[{}]")
# {name}, {0:d}, {{ name }}, %{name}, and Fluent's { $name }.
_ARGUMENT = re.compile(r"\{(?:\{ ?|(?: (?=\$))?)(\$?[\w.-]{1,40})(?:[:!][^{}\s]{1,8})? ?\}")
_ICU_ARGUMENT = re.compile(r"\{\s*+(\w++)\s*+,\s*+(\w++)\s*+[,}]")
_ICU_TYPES = ("plural", "select", "selectordinal", "number", "date", "time")
_OTHER_BRANCH = re.compile(r"\bother\s?\Z")
_MAX_REPORTED = 20


def compare_placeholders(
    source_text: str, target_text: str
) -> tuple[list[ProtectedSpan], list[ProtectedSpan]]:
    """Return the placeholders that the target lost, and those that it added."""
    expected = _find_placeholders(source_text)
    if not expected:
        return [], []
    actual = _find_placeholders(target_text)
    # A translation may number its printf arguments to reorder them.
    if any(key == span.value and key[0] == "%" and "$" not in key for key, span in (*expected, *actual)):
        expected, actual = (
            [(re.sub(r"\d\$", "", key), span) for key, span in side] for side in (expected, actual)
        )
    return _find_surplus(expected, actual), _find_surplus(actual, expected)


def _find_surplus(
    placeholders: list[tuple[str, ProtectedSpan]], others: list[tuple[str, ProtectedSpan]]
) -> list[ProtectedSpan]:
    """Anonymous placeholders are counted. A named one may occur any number of times."""
    counts, surplus = Counter(key for key, _ in others), {}
    for key, span in placeholders:
        if counts[key] <= 0:
            surplus[key] = span
        counts[key] -= key[0] == "%" and len(key) == 2 and not key[1].isdigit()
    return list(surplus.values())[:_MAX_REPORTED]


def _find_placeholders(text: str) -> list[tuple[str, ProtectedSpan]]:
    """Return each placeholder with the key by which it is compared."""
    matches = (
        [(match[0], match) for match in _PRINTF.finditer(text) if match.lastgroup] if "%" in text else []
    )
    if "%" in text and re.search(r"%\d\d|%\d[.,]\d|%\d'", text):  # Turkish writes percentages as %5
        matches = [(key, match) for key, match in matches if not match["numbered"]]
    # Within an ICU argument the braces hold branches of text, and within a branch they hold arguments again.
    stack: list[re.Match[str] | None] = []
    for brace in _BRACE.finditer(text):
        start = brace.start()
        if brace[0] == "}":
            if stack and (header := stack.pop()):
                matches.append((f"{{{header[1]},{header[2]}", header))
        elif stack and (header := stack[-1]):
            if other := _OTHER_BRANCH.search(text, max(0, start - 7), start):
                matches.append((f"{{{header[1]},other", other))
            stack.append(None)
        else:
            header = _ICU_ARGUMENT.match(text, start)
            stack.append(header if header and header[2] in _ICU_TYPES else None)
            is_second_brace = text[start - 1 : start] == "{" and len(stack) <= 2
            if not is_second_brace and (argument := _ARGUMENT.match(text, start)):
                matches.append((f"{'{' * argument[0].count('{')}{argument[1]}", argument))
    return [(key, ProtectedSpan("placeholder", match[0], *match.span())) for key, match in matches]
