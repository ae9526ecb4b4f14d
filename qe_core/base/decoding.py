"""Decoding of text files as spreadsheets save them."""

import codecs

from qe_core.base.errors import QEError

_ENCODINGS = (
    "utf-8 utf-16 utf-16-le utf-16-be utf-32 "
    "cp1250 cp1251 cp1252 cp1253 cp1254 cp1255 cp1256 cp874 cp932 cp949 gb18030 big5 mac-roman"
)


def detect_encoding(sample: bytes) -> str:
    """Return the encoding of a file that starts with `sample`."""
    # Detectors take UTF-8 with one corrupt byte for a code page, which would garble every other row.
    text = sample.decode("utf-8", "replace")
    if "\0" not in text[:4] and 2 * text.count("\ufffd") <= len(text) - len(text.encode("ascii", "ignore")):
        return "utf-8"
    import chardet

    result = chardet.detect(sample, max_bytes=len(sample), include_encodings=_ENCODINGS.split())
    return codecs.lookup(result["encoding"] or "utf-8").name


def decode_text(content: bytes, name: object) -> str:
    """Decode the whole file `name`, without its byte order mark, or raise `QEError`."""
    try:
        return content.decode(detect_encoding(content)).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        raise QEError(f"{name} is not UTF-8 text at byte {error.start}. Save it as UTF-8.") from None
