"""Numbers written in digits: amounts, times, dates, versions and codes."""

import re
import unicodedata
from collections.abc import Hashable

from qe_core.checks.numbers import quantities
from qe_core.checks.numbers.context import RowContext, TermMatch
from qe_core.checks.numbers.lexicon import Lexicon
from qe_core.checks.numbers.mention import NumberMention, get_times
from qe_core.checks.numbers.number_words import apply_scale
from qe_core.checks.numbers.units import CONVERTIBLE_UNITS

_MAX_PREFIX_CHARS = 20  # letters of a code before its first digit
_GROUP = "[ \u00a0\u202f\u2009'’٬]"
_NUMBER = re.compile(
    rf"""(?:(?<![a-zA-Z\d])|(?<=\dx))(?=[a-zA-Z]{{0,{_MAX_PREFIX_CHARS}}}+_?\d|[A-Z]\.\d)(?:
      (?P<date>\d\d?\.\d\d?\.(?:19|20)?\d\d(?!\.?\d))
    | (?P<hour>[012]?\d)(?::|\s?[hH]\s?|u)(?P<minutes>[0-5]\d)(?::(?P<seconds>\d\d))?(?!\d)
    | (?P<item>\d\d?(?=(?:,\d\d?){{2}}(?!\d|,\d{{3}}))|(?<=\d,)\d\d?(?!\d))
    | (?P<grouped>\d{{1,3}}(?:{_GROUP}\d{{3}}(?!\d)){{1,6}}(?:[.,٫]\d++)?)
    | (?P<plain>\d++(?:[.,٫]\d++)*+)(?:[a-zA-Z]*+(?![\d_])|(?<!\b0)x(?=\d++[a-z]{{0,2}}\b))
    | (?P<code>[a-zA-Z\d]++(?:[._][a-zA-Z\d_]++)*+)
    )""",
    re.VERBOSE,
)
_DIGIT = re.compile("[0-9]")
# The range comes first because it is faster to test than the category.
_NATIVE_DIGIT = re.compile(r"[\u0660-\U0010ffff](?<=\d)|(?<=\d)[．：](?=\d)|(?<=\d)[，،](?=\d{3}(?!\d))")
_NATIVE_SEPARATORS = {"．": ".", "：": ":", "，": ",", "،": ","}
_MAX_DIGITS = 15  # the precision of a float
_MAX_SCALES = 8  # in one amount
_DIGIT_RUN = re.compile(rf"\d{{1,{_MAX_DIGITS}}}")
_SCALED_DIGITS = re.compile(r"\d{1,4}(?:,\d{3})?(?![\d.]\d|\d)")
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_DOTTED_TIME = re.compile(r"[012]?\d\.[0-5]\d")
_ENDS_IN_ZERO = re.compile(r"\d\d?\.\d0")
# The integer part, for each decimal mark. India groups digits in twos.
_INTEGER_PART = {
    mark: re.compile(rf"\d+|[1-9]\d{{0,2}}(?:[{group}]\d{{2,3}})*[{group}]\d{{3}}")
    for mark, group in (".,", ",.")
}
_DECADE = re.compile(r"[12]\d\d0s")
_VERSION_WORD = re.compile(r"(?:versi[oó]ne?|firmware|build|release|\bv\.?) ?$", re.I)
_PRODUCT = re.compile(r"(?:\b[A-Z][a-zA-Z]*[a-z]|OS) $")
_RANGE_GAP = re.compile(r"\W{0,3}[^\W\d]{0,5}\W{0,3}")
# Idioms, fractions, the inches of a height, the id of a leftover tag, and a paragraph's number.
_OPTIONAL = re.compile(
    r"24 ?h?\W{1,3}(?:7|24)\b|7 ?j?\W{1,3}7\b|100 ?(?:%|per ?cent)|50[/-]50|\b101\b|3rd.part|\b[13]/[24]\b"
    r"|(?<=foot.)\d\d?|(?<=id=.)\d+|^\d\d?(?:[，、)）]|\. )"
)
# Digits that chat uses for their sound: "want 2 go", "4ever", "gr8", "2m1". Before a plural they count.
_PHONETIC = re.compile(r"[24](?= \w)(?! \d| \w{2,}[^\Wisu]s\b| (?:[kmgt]b|(?-i:[KMGT]o))\b)", re.I)
_PHONETIC_WORD = re.compile(r"\d[a-z]{3,}|\d[a-z]\d?|[a-z]+\d[a-z]*")


def parse_numerals(context: RowContext, allow_phonetic: bool) -> list[NumberMention]:
    """Return the numbers in digits. With `allow_phonetic`, one that may stand for a word is not required."""
    text = context.text
    if not text.isascii():
        text = context.text = _NATIVE_DIGIT.sub(_to_ascii, text)
    if prefixes := [match for match in context.matches if _is_currency_prefix(match, text)]:
        chars = list(text)
        for prefix in prefixes:
            chars[prefix.end - 1] = "¤"  # so that "Rp500" is an amount, not a code
        text = "".join(chars)
    not_numbers = context.lexicon.settings.get("not_numbers")
    mentions: list[NumberMention] = []
    position = optional_end = 0
    # The full pattern is slow, so it is tried only just before a digit.
    while digit := _DIGIT.search(text, position):
        index = digit.start()
        match = _NUMBER.search(
            text, index if text[index - 1] == " " else max(position, index - _MAX_PREFIX_CHARS)
        )
        if not match:
            break
        mention, (start, end) = _parse_match(match, context), match.span()
        position = max(end, mention.end)
        if optional := _OPTIONAL.match(text, start):
            optional_end = optional.end()
        is_optional = start < optional_end or (not_numbers and re.fullmatch(not_numbers, match[0]))
        if allow_phonetic and not is_optional:
            is_optional = (
                _PHONETIC.match(text, start) if end - start == 1 else _PHONETIC_WORD.fullmatch(match[0])
            )
        if mentions and _RANGE_GAP.fullmatch(text, mentions[-1].end, start):
            mentions[-1] = _share_range_context(mentions[-1], mention)
        if (weekday := context.get_previous(end)) and weekday.start < start:  # Vietnamese "thứ 2"
            is_optional = is_optional or (weekday.term.calendar or "  ")[0] == "weekday"
        mentions.append(mention._replace(is_required=False) if is_optional else mention)
    return mentions


def _is_currency_prefix(match: TermMatch, text: str) -> bool:
    return text[match.end : match.end + 1].isdigit() and any(map(str.isupper, match.term.units))


def _to_ascii(match: re.Match[str]) -> str:
    return _NATIVE_SEPARATORS.get(match[0]) or str(unicodedata.decimal(match[0]))


def _share_range_context(first: NumberMention, second: NumberMention) -> NumberMention:
    """In "3-4 million" and "3-4 pm", the word after the second number applies to the first too."""
    amounts = [value for value in first.values if isinstance(value, float)]
    for value in second.alternative_values | second.values:
        match value:
            case ("scale", float(scale)):
                first.values.update(round(amount * scale, 4) for amount in amounts)
            case ("time", _, _):
                first.alternative_values.update(*(get_times(amount, 0) for amount in amounts if amount <= 24))
    # In opening hours such as "9-5", the second number is in the afternoon.
    if len(amounts) == 1 and amounts[0] <= 12:
        second.alternative_values.update(
            hour + 12 for hour in range(1, int(amounts[0])) if hour in second.values
        )
    if first.units or not second.units & CONVERTIBLE_UNITS:
        return first
    return first._replace(units=second.units)


def _parse_match(match: re.Match[str], context: RowContext) -> NumberMention:
    if match["hour"]:
        return _parse_time(match, context)
    written = match[0].lower()
    runs = tuple(map(float, _DIGIT_RUN.findall(written)))
    if match["date"]:
        return NumberMention(*match.span(), {written}, {*runs, 2000 + runs[2], runs[2] % 100}, runs)
    return _parse_code(match, runs, context) if match["code"] else _parse_amount(match, runs, context)


def _parse_amount(match: re.Match[str], runs: tuple[float, ...], context: RowContext) -> NumberMention:
    text, lexicon = context.text, context.lexicon
    start, end = match.span(match.lastgroup or 0)
    digits = re.sub(_GROUP, "", match["grouped"]) if match["grouped"] else text[start:end]
    amounts = _parse_digits(digits, lexicon.decimal_marks)
    if not amounts or _is_version(digits, text[max(0, start - 12) : start], lexicon):
        # A list such as 10,200,30 may be translated with spaces; a version may not.
        parts = runs if "," in digits else ()
        times = get_times(*runs) if _DOTTED_TIME.fullmatch(digits) else set()
        return NumberMention(*match.span(), {digits}, times.union(parts), parts)
    if (
        digits.isdigit()
        and text.endswith(".", 0, start)
        and not text[max(0, start - 2) : start - 1].isalnum()
    ):
        amounts.add(float(f".{digits}"))
        start -= 1

    alternatives: set[Hashable] = set(amounts)
    scaled, end, parts = _apply_scales(amounts, end, context)
    if scaled != amounts:
        alternatives.add(("scale", max(scaled) / (max(amounts) or 1)))
    elif not lexicon.is_complete:  # the next word may be an unknown form of any scale
        alternatives.update(round(amount * scale, 4) for amount in amounts for scale in (1e3, 1e6, 1e9))
    # "5.11." is a German date, and "2 100" may be two numbers.
    is_date = len(runs) == 2 and "." in digits and text[end : end + 1] == "." and "," in lexicon.decimal_marks
    parts = runs if match["grouped"] or is_date else parts
    alternatives.update(parts, _get_alternatives(digits, runs))
    mention = NumberMention(start, end, set(scaled), alternatives, parts, not scaled <= {0, 1})
    mention = quantities.add_context(mention, scaled, context)
    if scaled == amounts and runs[0] <= 24 and (digits.isdigit() or _DOTTED_TIME.fullmatch(digits)):
        mention = _add_time(mention, runs, context)
    if _DECADE.fullmatch(match[0]):  # the 1980s are the eighties of the 20th century
        mention.values.add(runs[0] % 100 or runs[0] // 100 + 1)
        mention.alternative_values.add(runs[0] // 100 + 1)
    if lexicon.settings.get("year_offset") and digits.isdigit() and len(digits) == 4:
        mention.values.add(runs[0] - lexicon.settings["year_offset"])
    return mention._replace(end=max(mention.end, match.end()))


def _apply_scales(
    amounts: set[float], end: int, context: RowContext
) -> tuple[set[float], int, tuple[float, ...]]:
    """Read the scale words after `amounts`, as in "2 mil millones" and "1億2500万".

    Returns the totals, their end, and the summands in case they are separate numbers.
    """
    totals, remainder = [0.0] * len(amounts), 0.0
    parts: tuple[float, ...] = ()
    for index in range(_MAX_SCALES):
        match = context.get_next(end)
        if not match or not (scale := match.term.scale):
            break
        if match.end - match.start <= 2 and context.text[match.start].isascii():  # "5 m" may be meters
            return amounts | {round(amount * scale, 4) for amount in amounts}, end, ()
        currents = [remainder] * len(amounts) if index else amounts
        totals = [apply_scale(total, current, scale) for total, current in zip(totals, currents, strict=True)]
        end, remainder = match.end, 0.0
        digits = _SCALED_DIGITS.match(context.text, context.skip_gap(end))
        if (
            digits
            and (value := float(digits[0].replace(",", ""))) < scale
            and "-" not in context.text[end : digits.start()]
        ):
            following = context.get_next(digits.end())
            if not following or following.term.scale < scale:
                end, remainder = digits.end(), value
                parts = (totals[0], value * ((following and following.term.scale) or 1))
    return ({round(total + remainder, 4) for total in totals} if any(totals) else amounts), end, parts


def _get_alternatives(digits: str, runs: tuple[float, ...]) -> set[Hashable]:
    if "." in digits and not _AMBIGUOUS.fullmatch(digits):
        return {digits}  # the other side may call it a version
    if len(digits) == 2 and digits[0] == "0":
        return {2000 + runs[0]}  # the year in 1/3/08
    if len(runs) > 1 or len(digits) not in (3, 4) or runs[0] >= 2400:
        return set()
    alternatives: set[Hashable] = {("time", *divmod(runs[0], 100))}
    if 1910 <= runs[0] < 2100 and runs[0] % 100 >= 10:
        alternatives.add(runs[0] % 100)
    if len(digits) == 4 and digits.endswith("00"):  # "1800-talet" is the 19th century
        alternatives.add(runs[0] // 100 + 1)
    return alternatives


def _add_time(mention: NumberMention, runs: tuple[float, ...], context: RowContext) -> NumberMention:
    """Add the times that an amount up to 24 can mean. With a day period it is no longer a plain amount."""
    start, end = mention.start, mention.end
    hour, minute = int(runs[0]), int(runs[1]) if runs[1:] else 0
    has_marker = quantities.is_hour_marker(context.get_next(end))
    if not runs[1:] and (minutes := quantities.parse_minutes(end, context)):
        minute, end = minutes
        mention = mention._replace(end=end, values=set(), parts=(hour, minute))
    elif not runs[1:] and (fraction := quantities.find_fraction(start, end, context)):
        mention.values.update(quantities.get_fraction_values(hour, start, fraction, context))
        minute = 30 * (has_marker and fraction.start > start and "half" in fraction.term.roles)
    period = quantities.find_period(start, end, context)
    times = quantities.get_period_times(hour, minute, period)
    if has_marker or period:
        mention.alternative_values.update((hour, minute) if minute else (hour % 12 or 12,))
    if period and hour <= 12 and not period.term.units:
        hours = () if minute else period.term.hours & {hour % 12, hour % 12 + 12}
        mention.alternative_values.update(mention.values - get_times(hour, minute), hours)
        return mention._replace(end=max(end, period.end), values=times, parts=(), is_required=True)
    if has_marker or period or runs[1:]:
        mention.values.update(times)
    else:
        mention.alternative_values.update(times)
    return mention


def _is_version(digits: str, preceding_text: str, lexicon: Lexicon) -> bool:
    """Whether `digits` follow "version", or follow a name and end in a zero: Python 3.10 is not 3.1."""
    if "." not in digits:
        return False
    # German capitalizes all nouns.
    is_named = (
        lexicon.language != "de" and _ENDS_IN_ZERO.fullmatch(digits) and _PRODUCT.search(preceding_text)
    )
    return bool(is_named or _VERSION_WORD.search(preceding_text))


def _parse_time(match: re.Match[str], context: RowContext) -> NumberMention:
    (start, end), hour, minute = match.span(), int(match["hour"]), int(match["minutes"])
    period = quantities.find_period(start, end, context)
    times = quantities.get_period_times(hour, minute, period)
    if match["seconds"]:
        fields = hour, minute, int(match["seconds"])
        return NumberMention(start, end, {("time", hour % 12, *fields[1:])}, times.union(fields))
    if period and hour <= 12:
        return NumberMention(start, max(end, period.end), times, {hour, minute})
    if match["hour"][0] == "0":  # a leading zero implies the 24-hour clock
        times = {("time", hour, minute)}
    alternatives: set[Hashable] = {
        hour,
        minute,
        60 * hour + minute,
        hour - 12 if hour > 12 and not minute else hour,
    }
    alternatives |= {("seconds", 3600 * hour + 60 * minute)}
    return NumberMention(start, end, times, alternatives, (hour, minute) if minute else (hour,))


def _parse_code(match: re.Match[str], runs: tuple[float, ...], context: RowContext) -> NumberMention:
    """Parse a version, model or error code. "G20" and "v1.2" may become "G-20" and "version 1.2"."""
    term_match = context.matches_by_start.get(match.start())
    if term_match and term_match.term.year_quarter and term_match.end == match.end():
        return NumberMention(*match.span(), {runs[0], match[0].lower()}, set(), is_required=False)
    written = re.sub(r"(?<=[a-z])\.|(?<=\d)s$", "", match[0].lower())
    values: set[Hashable] = {written}
    alternatives: set[Hashable] = set()
    if tail := re.fullmatch(r"[a-z]+_?(\d+(?:\.\d+)*)", written):
        alternatives = {tail[1], *_parse_digits(tail[1], ".,")}
    if numbered_word := re.fullmatch(r"[a-z]{4,}(\d\d?)", written):
        values.add(f"#{numbered_word[1]}")  # the word in Player2 may be translated
    if acronym := re.fullmatch(r"([A-Z]{3,5})(\d+)", match[0]):
        values.add("".join(sorted(acronym[1])) + acronym[2])  # Romance languages reorder the initials
    is_required = len(runs) > 1 or sum(map(str.isdigit, written)) >= 3
    return NumberMention(
        *match.span(), values, alternatives, is_required=is_required, template=_DIGIT.sub("0", written)
    )


def _parse_digits(digits: str, decimal_marks: str) -> set[float]:
    """Return the amounts that digits with separators can mean: none if they are not one number."""
    if len(digits) > _MAX_DIGITS or (digits.startswith("00") and len(digits) > 3 and digits.isdigit()):
        return set()
    if digits.isdigit():
        return {float(digits)}
    if "٫" in digits:
        digits, decimal_marks = digits.replace("٫", "."), "."
    amounts = set()
    if not _AMBIGUOUS.fullmatch(digits):
        decimal_marks = ".,"
    elif digits.endswith("000"):  # a thousands separator in any language
        return {float(digits[:-4]) * 1000}
    for mark in decimal_marks:
        integer, _, fraction = digits.partition(mark)
        if _INTEGER_PART[mark].fullmatch(integer) and (not fraction or fraction.isdigit()):
            amounts.add(float(f"{integer.replace(',', '').replace('.', '')}.{fraction}0"))
    return amounts
