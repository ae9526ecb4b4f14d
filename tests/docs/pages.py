"""The manual's examples, and which of them a test runs."""

import re
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), *sorted(ROOT.glob("models/*.md"))]
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.M | re.S)
PROGRAM = r"(qe|make|python3?|pip|promtool|dask|redis-cli|sudo|apt-get|micromamba)\s|\.ci/run"
SELF_CONTAINED = ("sh", "python")  # these blocks need nothing but the toy files
OUTPUT = ("", "text", "json")

tested_examples = set()


class Example(NamedTuple):
    page: str
    language: str  # "inline" for a command in a sentence or a table
    code: str


def find_examples(page, text):
    for language, code in BLOCK.findall(text):
        if language not in OUTPUT or re.search(rf"^(\$ |[\d*/ ]+\S*/)?({PROGRAM})", code, re.M):
            yield Example(page, language, code)
    for code in re.findall(r"`([^`]+)`", BLOCK.sub("", text)):
        if re.match(PROGRAM, code):
            yield Example(page, "inline", code.replace("\n", " "))


EXAMPLES = [
    example
    for page in PAGES
    for example in find_examples(page.relative_to(ROOT).as_posix(), page.read_text())
]


def parametrize_examples(pattern, argument="code"):
    """Parametrize a test with each example that starts with the pattern and is not self-contained."""
    matches = [
        example
        for example in EXAMPLES
        if example.language not in SELF_CONTAINED and re.match(pattern, example.code)
    ]
    assert matches, f"The manual has no example that matches {pattern}"
    tested_examples.update(matches)
    codes = list(dict.fromkeys(example.code.strip() for example in matches))
    return pytest.mark.parametrize(argument, codes, ids=[code.splitlines()[0][:50] for code in codes])
