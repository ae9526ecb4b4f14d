"""The examples that need only toy files run, every other has a test, and links resolve."""

import importlib
import re
from pathlib import Path

import pytest

from tests.docs.pages import EXAMPLES, PAGES, SELF_CONTAINED, find_examples, tested_examples
from tests.docs.shell import replace_addresses, run_example

NOT_RUN_HERE = {
    r"qe train multilingual .*\n": "it takes an hour; tests/core/training/finetuning runs it at toy size",
    r"(?s)# Spark\n.*": "tests/pipelines/batch/test_published_results.py runs it under `make soak`",
    r"30 2 \* \* \* .*\n": "tests/pipelines/batch/test_unattended.py runs it, in cron's environment",
    r"\.ci/run": "it installs system packages, and is what runs these tests",
    r"python -m spacy download( \w+)?": "it fetches from GitHub; CI has the pipelines from conda-forge",
}
PLACEHOLDER = re.compile(r"[A-Z]+|\.\.\.")


@pytest.mark.parametrize(
    "page", sorted({example.page for example in EXAMPLES if example.language in SELF_CONTAINED})
)
def test_self_contained_examples_run(page, directory):
    for language in SELF_CONTAINED:
        if codes := [
            example.code for example in EXAMPLES if (example.page, example.language) == (page, language)
        ]:
            run_example("\n".join(codes), directory, language=language)


def split_words(command):
    return {word for word in re.split(r"[\s=]+", command.strip()) if not PLACEHOLDER.fullmatch(word)}


def find_untested_examples(examples):
    """A mention in a sentence, such as `qe compare --systems`, counts if a line that runs has its words."""
    for module in Path(__file__).parent.glob("test_*.py"):
        importlib.import_module(f"tests.docs.{module.stem}")
    tested = tested_examples | {example for example in examples if example.language in SELF_CONTAINED}
    lines = [
        split_words(line) for example in tested for line in example.code.replace("\\\n", "").splitlines()
    ]
    return [
        example
        for example in examples
        if example not in tested
        and not (example.language == "inline" and any(split_words(example.code) <= line for line in lines))
        and not any(re.fullmatch(pattern, example.code) for pattern in NOT_RUN_HERE)
    ]


def test_every_command_has_a_test():
    assert find_untested_examples(EXAMPLES) == [], (
        "Mark the block `sh`, or give it to a test in tests/docs with @parametrize_examples"
    )


@pytest.mark.parametrize(
    "text",
    [
        "```shell\nls\n```",
        "```text\n$ qe demo\n```",
        "```\n0 1 * * * /opt/qe demo\n```",
        "Try `qe score --new`.",
    ],
)
def test_untested_command_is_detected(text):
    (new,) = find_examples("new.md", text)
    assert new in find_untested_examples([*EXAMPLES, new])


def test_address_without_replacement_is_refused():
    assert replace_addresses("a redis://h:1/q", {"h:1": "mine"}) == "a redis://mine/q"
    for code in ("a redis://h:1/q s3://b", "a localhost:9091"):
        with pytest.raises(AssertionError, match="loopback"):
            replace_addresses(code, {"h:1": "mine"})


def get_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_resolve():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(
            r"\]\((?!http)([^)#]*)#?([^)]*)\)", re.sub("`.*?`", "", page.read_text())
        ):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in get_anchors(target)):
                broken.append((page.name, path, anchor))
    assert broken == []
