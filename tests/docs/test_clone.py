"""The commands that install, test and measure, in a fresh clone of the last commit.

Those that read the public data run when DATA names it, on a sample.
"""

import os
import re
import shutil
import subprocess
from importlib import metadata
from pathlib import Path

import pytest

from tests.benchmarks.sample import write_sample
from tests.docs.pages import ROOT, parametrize_examples
from tests.docs.shell import run_example

pytestmark = pytest.mark.soak

# The suite cannot run itself whole.
TEST_SUBSET = {
    "PYTEST_FLAGS": "tests/formats tests/docs/test_models.py::test_semantic_starter_scores_another_pair"
}
MORE_OPTIONS = {
    "tests.benchmarks.": "--tiny",
    "experiments.accuracy": "--sets mlqepe_et-en wmt23_en-de",
    "experiments.drift": "--trials 2",
    "experiments.loria": "--iterations 100",
}


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    directory = tmp_path_factory.mktemp("clone")
    subprocess.run(["git", "clone", "--quiet", ROOT, directory], check=True)
    return directory


@pytest.fixture
def run_in_clone(clone):
    """Runs a command there with the clone's own environment, and undoes its changes to tracked files."""

    def run_command(code, replacements=None, **variables):
        # An outer `make soak` would pass its own variables on.
        variables |= {"MAKEFLAGS": "", "EXTRAS": "dev"}
        return run_example(code, clone, replacements, programs=clone / ".venv/bin", **variables)

    yield run_command
    run_example("git checkout --quiet . && git clean --quiet --force models", clone)


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    if not os.environ.get("DATA"):
        pytest.skip("needs the public data: make soak DATA=...")
    return write_sample(Path(os.environ["DATA"]), tmp_path_factory.mktemp("data"))


@pytest.fixture
def run_with_extras(run_in_clone, clone):
    """Adds the extras, and this environment's spaCy pipelines, which PyPI lacks."""
    run_in_clone("make install EXTRAS=dev,semantic,spelling,tagger")
    (site,) = clone.glob(".venv/lib/*/site-packages")
    for pipeline in metadata.entry_points(group="spacy_models"):
        for part in Path(pipeline.dist.locate_file("")).glob(f"{pipeline.name}*"):
            shutil.copytree(part, site / part.name, dirs_exist_ok=True)
    return run_in_clone


@parametrize_examples("make demo")
def test_quick_start(code, run_in_clone, clone):
    stdout = run_in_clone(f"{code}\ncommand -v qe", **TEST_SUBSET)
    assert "need a look" in stdout and " passed" in stdout
    assert stdout.endswith(f"{clone}/.venv/bin/qe\n")


@parametrize_examples("make (lint|soak)$")
def test_lint_and_soak_targets(code, run_with_extras):
    assert "passed" in run_with_extras(code, **TEST_SUBSET)


@parametrize_examples(r"(?!.*(\.\.\.|DIR))(.*\bDATA\b|python -m (experiments|tests))")
def test_measurement_command(code, sample, run_with_extras):
    for start, options in MORE_OPTIONS.items():
        code = re.sub(rf"^python -m {start}.*", rf"\g<0> {options}", code, flags=re.M)
    replacements = {"DATA=DATA": f"DATA={sample}", "DATA": sample}
    assert run_with_extras(
        code, replacements | {"OTHER_SET.jsonl": "tests/cases/later_posts.jsonl"}, TINY="1"
    )


@parametrize_examples("pip install (?!.*\nqe score)")
def test_pip_installs(code, run_in_clone):
    run_in_clone("make install")
    assert "does not provide the extra" not in run_in_clone(code)
    assert "need a look" in run_in_clone("cd / && qe demo")
