"""The tokenizer's rules, which are the same for every language.

Links, paths, mentions, versions, file names, emoji and emoticons are one token each, as is a run of one
punctuation character. In a script without spaces, each character is a token.
"""

import numpy as np

from qe_core.arrays.jit import jit
from qe_core.text import characters
from qe_core.text.characters import DIGIT, IGNORED, LOWER, MARK, NEWLINE, PICTOGRAPH, SPACE, UPPER

# Token kinds. LITERAL is a version, an error code, a file name or an identifier.
WORD, NUMBER, PUNCTUATION, LITERAL, LINK, PATH, MENTION, EMOJI, CODE = range(9)

_DOT, _COMMA, _COLON, _SEMICOLON, _SLASH, _BACKSLASH, _AT, _DASH, _UNDERSCORE = map(ord, ".,:;/\\@-_")
_APOSTROPHE, _QUOTE, _TILDE, _EQUALS, _PLUS, _CARET, _LESS, _GREATER = map(ord, "'\"~=+^<>")
_OPEN, _CLOSE, _OPEN_SQUARE, _CLOSE_SQUARE, _STAR = map(ord, "()[]*")
_TRAILING_PUNCTUATION = tuple(map(ord, ".,:;!?'"))
_ADDRESS_END_CLASSES = (SPACE, NEWLINE, PICTOGRAPH, characters.PLACEHOLDER)
_D, _E, _L, _M, _O, _P, _R, _S, _T, _V, _W, _THREE = map(ord, "delmoprstvw3")
_JOINER, _VARIATION_SELECTOR = 0x200D, 0xFE0F
_FIRST_SKIN_TONE, _LAST_SKIN_TONE, _FIRST_FLAG, _LAST_FLAG = 0x1F3FB, 0x1F3FF, 0x1F1E6, 0x1F1FF
_MAX_SHORTCODE_CHARS = 40

# The scanner reads up to this many characters past a row's end. The caller pads its arrays.
LOOK_AHEAD = 4


@jit
def scan_tokens(
    chars: np.ndarray,
    lower: np.ndarray,
    classes: np.ndarray,
    row_offsets: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    kinds: np.ndarray,
    offsets: np.ndarray,
) -> None:
    """Fill `starts`, `ends` and `kinds` for each token, and `offsets` for each row."""
    count = 0
    for row in range(len(row_offsets) - 1):
        index, stop = row_offsets[row], row_offsets[row + 1]
        last_word_end = -1  # where the last word or number ended
        while index < stop:
            first_class = classes[index]
            if IGNORED <= first_class <= NEWLINE:
                index += 1
                continue
            end, kind = index + 1, PUNCTUATION
            if first_class <= MARK:
                end, kind = _scan_word(lower, classes, index, stop)
            elif first_class == characters.UNSPACED:
                kind = WORD
                while end < stop and classes[end] == MARK:
                    end += 1
            elif first_class == PICTOGRAPH:
                end, kind = _find_pictograph_end(chars, classes, index, stop), EMOJI
            elif first_class == characters.PLACEHOLDER:
                kind = CODE
            else:
                end, kind = _scan_symbol(lower, classes, index, stop, last_word_end == index)
            starts[count], ends[count], kinds[count] = index, end, kind
            count += 1
            if first_class <= MARK:
                last_word_end = end
            index = end
        offsets[row + 1] = count


@jit
def _scan_word(lower: np.ndarray, classes: np.ndarray, start: int, stop: int) -> tuple[int, int]:
    end, letters, digits, dots, is_joined, is_email = start, 0, 0, 0, False, False
    while True:
        index = end
        while index < stop and classes[index] <= IGNORED:
            if classes[index] != IGNORED:
                digits += classes[index] == DIGIT
                letters += classes[index] != DIGIT
                end = index + 1
            index += 1
        if index + 1 >= stop or classes[index] == SPACE:
            break
        char, left_class, right_class = lower[index], classes[end - 1], classes[index + 1]
        if char == _COLON and letters and index + 3 < stop and lower[index + 1] == _SLASH == lower[index + 2]:
            return _find_address_end(lower, classes, start, stop), LINK
        if char == _DOT and index - start == 3 and lower[start] == lower[start + 1] == lower[start + 2] == _W:
            if right_class <= DIGIT:
                return _find_address_end(lower, classes, start, stop), LINK
        elif char == _COLON and index - start == 1 and letters and lower[index + 1] == _BACKSLASH:
            return _find_address_end(lower, classes, start, stop), PATH
        elif char == _SLASH and dots and letters > 3 and left_class == LOWER and right_class <= DIGIT:
            return _find_address_end(lower, classes, start, stop), LINK
        elif char == _BACKSLASH and right_class <= DIGIT:
            return _find_address_end(lower, classes, start, stop), PATH
        elif char == _APOSTROPHE and right_class <= UPPER and not _is_clitic(lower, classes, index + 1, stop):
            return index + 1, WORD  # an elision, as in "l'eau"
        if right_class > DIGIT:
            break
        if char == _DOT and (right_class != UPPER or left_class == UPPER):
            dots += 1
        elif char in (_UNDERSCORE, _AT) or (is_email and char == _DASH):
            is_joined, is_email = True, is_email or char == _AT
        elif not (char in (_COMMA, _COLON) and left_class == DIGIT == right_class):
            break
        end = index + 1
    if is_email and dots:
        return end, LINK
    if not letters:
        return end, NUMBER if dots < 2 or _is_grouped(lower, start, end) else LITERAL
    return end, LITERAL if digits or dots or is_joined else WORD


@jit
def _is_grouped(lower: np.ndarray, start: int, end: int) -> bool:
    """Whether each dot is followed by three digits: 1.500.000 is a number and 1.5.0 is a version."""
    for i in range(start, end):
        if lower[i] == _DOT and not (i + 4 == end or (i + 4 < end and lower[i + 4] in (_DOT, _COMMA))):
            return False
    return True


@jit
def _is_clitic(lower: np.ndarray, classes: np.ndarray, index: int, stop: int) -> bool:
    """Whether the letters after an apostrophe are s, t, d, m, re, ve or ll."""
    if index + 1 >= stop or classes[index + 1] > MARK:
        return index < stop and lower[index] in (_S, _T, _D, _M)
    if index + 2 < stop and classes[index + 2] <= MARK:
        return False
    return (lower[index] in (_R, _V) and lower[index + 1] == _E) or lower[index] == _L == lower[index + 1]


@jit
def _find_address_end(lower: np.ndarray, classes: np.ndarray, start: int, stop: int) -> int:
    """Return the end of a link or path: the next space, excluding trailing sentence punctuation."""
    end, depth = start + 1, 0
    for index in range(start + 1, stop):
        char, char_class = lower[index], classes[index]
        if char_class in _ADDRESS_END_CLASSES or char in (_QUOTE, _LESS, _GREATER):
            break
        if 0x3000 <= char <= 0x30FF or 0xFF00 <= char <= 0xFF65:  # CJK punctuation and kana
            break
        if char in (_OPEN, _OPEN_SQUARE):
            depth += 1
        elif char in (_CLOSE, _CLOSE_SQUARE):
            depth -= 1
            if depth < 0:
                break
        if char_class != IGNORED and char not in _TRAILING_PUNCTUATION:
            end = index + 1
    return end


@jit
def _scan_symbol(
    lower: np.ndarray, classes: np.ndarray, index: int, stop: int, is_attached: bool
) -> tuple[int, int]:
    """Scan a token that starts with neither a letter nor a digit. `is_attached`: a word ends at `index`."""
    char, end = lower[index], index + 1
    if end == stop:
        return end, PUNCTUATION
    following = lower[end]
    may_be_clitic = char == _APOSTROPHE and (is_attached or classes[end] == LOWER)
    if may_be_clitic and _is_clitic(lower, classes, end, stop):
        return end + 1 + (end + 1 < stop and classes[end + 1] <= MARK), WORD
    if not is_attached:
        if char == _AT and classes[end] <= DIGIT:
            return _find_name_end(lower, classes, end, stop), MENTION
        slash = index + (char in (_TILDE, _DOT, _BACKSLASH)) + (char == _DOT == following)
        has_name = slash + 1 < stop and (classes[slash + 1] <= UPPER or lower[slash + 1] == _DOT)
        if has_name and lower[slash] in (_SLASH, _BACKSLASH):
            return _find_address_end(lower, classes, index, stop), PATH
        if char == _COLON and classes[end] <= DIGIT:
            close = _find_name_end(lower, classes, end, min(stop, end + _MAX_SHORTCODE_CHARS))
            if close < stop and lower[close] == _COLON:
                return close + 1, EMOJI
    if char in (_COLON, _SEMICOLON, _EQUALS):
        mouth = end + (following in (_DASH, _APOSTROPHE))
        shape = lower[mouth]
        if mouth < stop and (
            shape in (_OPEN, _CLOSE, _D, _P) or (not is_attached and shape in (_O, _SLASH, _STAR))
        ):
            while mouth < stop and lower[mouth] == shape:
                mouth += 1
            if mouth == stop or classes[mouth] > MARK:
                return mouth, EMOJI
    elif char == _LESS and following == _THREE and (end + 1 == stop or SPACE <= classes[end + 1] <= NEWLINE):
        return end + 1, EMOJI
    elif char in (_CARET, _DASH) and following == _UNDERSCORE and end + 1 < stop and lower[end + 1] == char:
        return end + 2, EMOJI
    while end < stop and lower[end] == char and char not in (_OPEN, _CLOSE, _OPEN_SQUARE, _CLOSE_SQUARE):
        end += 1
    return end, EMOJI if char == _CARET and end - index == 2 else PUNCTUATION


@jit
def _find_name_end(lower: np.ndarray, classes: np.ndarray, start: int, stop: int) -> int:
    """Return the end of a user or emoji name, which may contain `_` and, internally, `.`, `-` and `+`."""
    end = start
    for index in range(start, stop):
        if classes[index] <= MARK or lower[index] == _UNDERSCORE:
            end = index + 1
        elif index > end or lower[index] not in (_DOT, _DASH, _PLUS):
            break
    return end


@jit
def _find_pictograph_end(chars: np.ndarray, classes: np.ndarray, start: int, stop: int) -> int:
    end = start + 1
    if end < stop and _FIRST_FLAG <= chars[start] <= _LAST_FLAG and _FIRST_FLAG <= chars[end] <= _LAST_FLAG:
        return end + 1
    while end < stop:
        if chars[end] == _VARIATION_SELECTOR or _FIRST_SKIN_TONE <= chars[end] <= _LAST_SKIN_TONE:
            end += 1
        elif chars[end] == _JOINER and end + 1 < stop and classes[end + 1] == PICTOGRAPH:
            end += 2
        else:
            break
    return end
