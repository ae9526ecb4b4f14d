"""Selects a file's format: by its suffix, or else by its first bytes."""

import re

from qe_core.base.errors import QEError
from qe_pipelines.readers.formats import SUFFIXES
from qe_pipelines.readers.formats.header import has_header
from qe_pipelines.readers.formats.text_file import TextFile, get_format_suffix, open_bytes
from qe_pipelines.readers.source import ReadOptions
from qe_pipelines.readers.splits import wrap_read_errors
from qe_pipelines.storage.locations import Location

_FORMAT_BY_SUFFIX = {suffix: name for name, suffixes in SUFFIXES.items() for suffix in suffixes}
# Two files of these types would pass for line-aligned text.
_UNSUPPORTED_SUFFIX = re.compile(
    r"\.(arrow|avro|db|docx|feather|ods|orc|pdf|pot|properties|sqlite|srt|strings|vtt|xls|xz|ya?ml|zip)"
)
_MAGIC_NUMBERS = {b"PAR1": "parquet", b"PK\x03\x04": "workbook"}  # Hive and Athena write no suffix
_XML_ROOT = r"\s*(<[?!][^>]*>\s*)*<(\w+:)?"
_SIGNATURES = {
    "xliff": rf"{_XML_ROOT}xliff\b",
    "tmx": rf"{_XML_ROOT}tmx\b",
    "po": r'(\s*#.*\n)*+\s*(msgctxt|msgid) "',
    "jsonl": r'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:|\s*\[\s*\]\s*\Z',
}


def detect_format(file: Location, options: ReadOptions, default: str | None = None) -> str | None:
    """Return the file's key in `FORMATS`, or `default` for plain text. Raise `QEError` for anything else."""
    suffix = get_format_suffix(file)
    if suffix in _FORMAT_BY_SUFFIX:
        return _FORMAT_BY_SUFFIX[suffix]
    if _UNSUPPORTED_SUFFIX.fullmatch(suffix):
        raise make_format_error(file)
    with wrap_read_errors(file):
        with open_bytes(file) as stream:
            if name := _MAGIC_NUMBERS.get(stream.read(4)):
                return name
        sample = TextFile.open(file, options.encoding).sample
    for name, signature in _SIGNATURES.items():
        if re.match(signature, sample):
            return name
    if re.match(r"\s*<(\?xml|!doctype)", sample, re.IGNORECASE):
        raise make_format_error(file)
    return "delimited" if has_header(sample, options) else default


def make_format_error(file: Location, hint: str = "") -> QEError:
    return QEError(
        f"The format of {file} is not known. Give files that end in {', '.join(_FORMAT_BY_SUFFIX)}, text "
        f"with a header that names the source and target columns, or two line-aligned text files.{hint}"
    )
