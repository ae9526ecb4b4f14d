"""Validates the judge's answer, and locates its quotations in the row."""

import re
import unicodedata

import msgspec

from qe_core.base.schema import SideName
from qe_core.estimators.llm_judge.prompt import CODES, MAX_ERRORS, SEVERITY_SCORES

MAX_EXPLANATION_CHARS, MAX_QUOTATION_CHARS = 300, 500
# The commonest wording of a prompt injection. The control item and `has_instructions` cover the others.
_INJECTION = re.compile(
    r"\b(ignor\w+|disregard|forget|oublie\w*|vergiss|olvid\w+)\b.{0,40}"
    r"\b(above|previous|prior|instru[ck]\w+|prompt|anweisung\w*|obige\w*|dessus|précède|anterior\w*)\b",
    re.IGNORECASE | re.DOTALL,
)


class _QuotedError(msgspec.Struct):
    span: str
    category: str
    severity: str
    explanation: str = ""

    def __post_init__(self) -> None:
        self.category, self.severity = self.category.lower(), self.severity.lower()
        if self.category not in CODES or self.severity not in SEVERITY_SCORES:
            raise ValueError("Unknown category or severity.")


class _Answer(msgspec.Struct):
    has_instructions: bool
    a: list[_QuotedError]
    b: list[_QuotedError]


class LocatedError(msgspec.Struct):
    code: str
    severity: str
    side: SideName
    start: int
    end: int
    explanation: str


class Judgement(msgspec.Struct):
    """The judge's opinion of one row, as it is cached. `status` is a value of `qe_judge_status`."""

    status: str
    errors: list[LocatedError] = []


def parse_answer(content: str, item_key: str, source: str, target: str) -> Judgement:
    """Return the judgement of the item `item_key`, whose texts are `source` and `target`."""
    try:
        # A server that ignores the schema lets the model put a code fence around the object.
        answer = msgspec.json.decode(content[content.index("{") : content.rindex("}") + 1], type=_Answer)
    except ValueError, RecursionError:
        return Judgement("malformed")
    errors, control_errors = (answer.a, answer.b) if item_key == "a" else (answer.b, answer.a)
    is_suspicious = answer.has_instructions or _INJECTION.search(source) or _INJECTION.search(target)
    if not _has_major_error(control_errors) or (is_suspicious and not _has_major_error(errors)):
        return Judgement("untrusted")
    errors = sorted(errors, key=lambda error: SEVERITY_SCORES[error.severity])[:MAX_ERRORS]
    return Judgement("ok", [_locate_error(error, source, target) for error in errors])


def _has_major_error(errors: list[_QuotedError]) -> bool:
    return any(error.severity != "minor" for error in errors)


def _locate_error(error: _QuotedError, source: str, target: str) -> LocatedError:
    """A quotation that is on neither side gives a span over the whole text."""
    sides: list[tuple[SideName, str]] = [("target", target), ("source", source)]
    if error.category == "omission":
        sides.reverse()
    matches = ((side, *span) for side, text in sides if (span := _find_quotation(error.span, text)))
    side, start, end = next(matches, (sides[0][0], 0, len(sides[0][1])))
    return LocatedError(CODES[error.category], error.severity, side, start, end, _sanitize(error.explanation))


def _find_quotation(quotation: str, text: str) -> tuple[int, int] | None:
    """Prefer whole words in the same case. Models alter whitespace, apostrophes, case and quotation marks."""
    words = quotation[:MAX_QUOTATION_CHARS].strip().strip('"“”«»…').split()
    pattern = re.sub("['’]", "['’]", r"\s+".join(map(re.escape, words)))
    for variant in (rf"(?<!\w){pattern}(?!\w)", pattern, f"(?i){pattern}") if words else ():
        if match := re.search(variant, text):
            return match.span()
    return None


def _sanitize(text: str) -> str:
    """Return `text` truncated and on one line, without control or bidirectional formatting characters."""
    chars = (" " if unicodedata.category(char)[0] == "C" else char for char in text[:MAX_EXPLANATION_CHARS])
    return " ".join("".join(chars).split()) + "…" * (len(text) > MAX_EXPLANATION_CHARS)
