"""Detection of logs, stack traces, commands and code that were pasted without markup."""

import re

from qe_core.text.characters import BREAK, FILLER
from qe_core.text.markup.state import LOG, MarkupState, normalize_code

_LEVEL = "(?:ERROR|ERR|WARN|WARNING|INFO|DEBUG|TRACE|FATAL|CRITICAL|SEVERE|NOTICE)"
_TIME = r"\d\d:\d\d:\d\d"
# Lines that are never natural language.
_CERTAIN = "|".join(
    (
        rf"\[?(?:\d+[-/.]\d\d[-/.]\d+[ T]|[A-Z][a-z][a-z] +\d\d? ){_TIME}\S* +\S",
        rf"\[?(?:{_TIME}\S*|\d+-\d\d-\d\d \d\d:\d\d\]?) +\[?{_LEVEL}\b",
        rf"\[{_TIME}[.,\d]*\] *\S",
        r"\[ *\d+\.\d{6}\] ",
        r"Traceback \(most recent call last\)",
        r'File "[^"\n]+", line \d',
        r"at [\w$]+\.[\w$.<>]+ ?\([^()\n]*(?::\d+|Source|Method)\)",
        r"(?:Exception in thread |Caused by: [a-z]+\.|npm ERR! )",
        r"(?:Unhandled [Ee]xception[:.] \w+\.|Segmentation fault \(core)",
        r"[\w.]*[a-z](?:Error|Exception): ",
        r"[\w.-]+@[\w.-]+:\S*[$#] |\$ [a-z./]",
        r"sudo (?:apt|apt-get|dnf|yum|snap|systemctl) [a-z]+ [a-z]+[-_.\d][\w.-]*\r?$",
    )
)
# Ambiguous lines, which count as code only if the translation has them verbatim.
_LIKELY = "|".join(
    (
        rf"\[?{_LEVEL}(?:\]|:| +\[| +[a-z]+[.:])",
        r"(?:error|warning|fatal|[EW]): ",
        r"(?:\$|>>>|PS>|[A-Z]:\\\S*>) ?[a-z./]",
        r"(?:sudo|apt|apt-get|dnf|brew|pip3?|npm|npx|yarn|git|docker|kubectl|systemctl|curl|wget|ssh)"
        r" [a-z0-9-]",
        r"[a-z][\w.-]*(?: [\w./-]+)? --?[a-zA-Z]",
        r"(?:SELECT .* FROM|INSERT INTO|#include|import [\w.]+;?\r?$|from [\w.]+ import|def \w+\()",
        r"[\w.$\[\]-]+(?: [\w$]+)? ?[:+]?= ?\S",
        r"[\w.]+\(.*\)[;:]?\r?$",
        r"(?:.*(?:[{}]|\);)|\{.*\},?)\r?$",
    )
)
PREFILTER_PATTERN = rf"(?m:(?:^|[>\]])[ \t]*(?:{_CERTAIN}|{_LIKELY}))"

_LINE = re.compile(rf"(?:{FILLER}++|\s++)*+(.*)")
_is_certain, _is_likely = (re.compile(pattern, re.ASCII).match for pattern in (_CERTAIN, _LIKELY))


def mask_logs(source: MarkupState, target: MarkupState) -> None:
    source_lines, target_lines = _split_lines(source), _split_lines(target)
    shared = set(source_lines.values()).intersection(target_lines.values())
    _mask_lines(source, source_lines, shared)
    _mask_lines(target, target_lines, shared)


def _split_lines(state: MarkupState) -> dict[int, str]:
    """Return the non-blank lines by start offset."""
    lines = _LINE.finditer(state.text.replace(BREAK, "\n"))
    return {line.start(1): content for line in lines if (content := line[1].rstrip())}


def _mask_lines(state: MarkupState, lines: dict[int, str], shared: set[str]) -> None:
    blocks: list[list[int]] = []
    in_block = False
    for start, line in lines.items():
        is_continuation = in_block and state.text[start - 1] in " \t"
        is_log = bool(_is_certain(line) or (line in shared and (is_continuation or _is_likely(line))))
        if is_log and in_block:
            blocks[-1][1] = start + len(line)
        elif is_log:
            blocks.append([start, start + len(line)])
        in_block = is_log
    if blocks:
        state.apply_masks(
            [
                state.add_protected_span(LOG, normalize_code(state.original[start:end]), start, end)
                for start, end in blocks
            ]
        )
