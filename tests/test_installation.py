"""Installing as a user does. The soak tests fetch packages."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from packaging.requirements import Requirement

from tests.support import toy

ROOT = Path(__file__).parents[1]


def read_requirements(*extras):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    optional = project["optional-dependencies"]
    return [
        Requirement(text)
        for texts in (project["dependencies"], *map(optional.get, extras or optional))
        for text in texts
    ]


def run_command(*command, **options):
    process = subprocess.run(
        [str(argument) for argument in command], capture_output=True, text=True, **options
    )
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


@pytest.mark.parametrize(
    ("setting", "old_venv", "remedy"),
    [
        ("PYTHON=no-such-python", False, "PYTHON=/path/to/python3"),
        ("PYTHON=./python3.9", False, "PYTHON=/path/to/python3"),
        ("EXTRAS=dev", True, "Delete .venv"),
    ],
)
def test_missing_tool_error_gives_remedy(tmp_path, setting, old_venv, remedy):
    for name in ("Makefile", "pyproject.toml", "constraints.txt", ".python-version"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / "python3.9").write_text(
        f'#!/bin/sh\nexec {sys.executable} -c "import sys; sys.version_info = (3, 9); $2"\n'
    )
    (tmp_path / "python3.9").chmod(0o755)
    if old_venv:
        (tmp_path / ".venv/lib/python3.9").mkdir(parents=True)
    process = subprocess.run(
        ["make", "install", f"PYTHON={sys.executable}", setting], cwd=tmp_path, capture_output=True, text=True
    )
    assert process.returncode != 0
    assert remedy in process.stdout
    assert not (tmp_path / ".venv/bin").exists()


@pytest.mark.soak
@pytest.mark.parametrize("origin", ["git", "wheel"])
def test_clean_read_only_installation_gives_same_scores(tmp_path, origin):
    run_command(sys.executable, "-m", "venv", tmp_path / "env")
    pip, qe, package = tmp_path / "env/bin/pip", tmp_path / "env/bin/qe", f"git+file://{ROOT}"
    if origin == "wheel":
        run_command(pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, package)
        (package,) = tmp_path.glob("*.whl")
    run_command(
        pip, "install", "--only-binary", ":all:", package, env=os.environ | {"CC": "false", "CXX": "false"}
    )
    assert not list(tmp_path.glob("env/lib/*/site-packages/torch*"))

    pq.write_table(toy.labelled(80), tmp_path / "rows.parquet")
    pq.write_table(toy.parallel(300), tmp_path / "corpus.parquet")
    run_command("chmod", "-R", "a-w", tmp_path / "env")
    # Root writes anywhere, unless it drops this capability.
    user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    offline = ["unshare", "--net", *([] if user else ["--map-root-user"])]
    try:
        assert "need a look" in run_command(*offline, *user, qe, "demo", cwd=tmp_path)
        training = (
            "--pair en-fr --parallel corpus.parquet --labelled rows.parquet --label hter --output model"
        )
        run_command(*user, qe, "train", "fast", *training.split(), cwd=tmp_path)
        for model in ("multilingual", "starter", "model"):
            for name, command in {
                "installed": [*user, qe],
                "checkout": [sys.executable, "-m", "qe_pipelines"],
            }.items():
                run_command(
                    *command,
                    "score",
                    "rows.parquet",
                    "--model",
                    model,
                    "--output",
                    f"{model}-{name}",
                    cwd=tmp_path,
                )
            installed, checkout = (
                pq.read_table(tmp_path / f"{model}-{name}")["qe_score"] for name in ("installed", "checkout")
            )
            assert installed.to_pylist() == pytest.approx(checkout.to_pylist(), abs=1e-6)
        assert not list((tmp_path / "env").rglob("*.nbi"))
    finally:
        run_command("chmod", "-R", "u+w", tmp_path / "env")
        shutil.rmtree(tmp_path / "env")


def test_each_dependency_is_a_range_that_contains_its_tested_version():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    tested_versions = dict(line.split("==") for line in lines if not line.startswith("#"))
    requirements = read_requirements()
    assert {requirement.name for requirement in requirements} == tested_versions.keys()
    for requirement in requirements:
        assert {specifier.operator for specifier in requirement.specifier} in ({">="}, {">=", "<"}), (
            requirement
        )
        assert tested_versions[requirement.name] in requirement.specifier


@pytest.mark.soak
def test_lowest_versions_pass_beside_beam_with_redis(tmp_path):
    lowest = [
        f"{requirement.name}=={specifier.version}"
        for requirement in read_requirements("redis")
        for specifier in requirement.specifier
        if specifier.operator == ">="
    ]
    run_command(sys.executable, "-m", "venv", tmp_path / "env")
    python = tmp_path / "env/bin/python"
    packages = f"forum-qe[redis] @ git+file://{ROOT}", "apache-beam[redis]", *lowest
    run_command(python, "-m", "pip", "install", *packages, "pytest", "hypothesis", "httpx", "psutil")
    # The tests run outside the checkout, so that they import the installed package.
    for name in ("tests", "experiments"):
        shutil.copytree(ROOT / name, tmp_path / name)
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    paths = (
        "formats core/checks core/scoring/test_scorer.py core/training/test_training.py "
        "pipelines/batch/test_score.py pipelines/service pipelines/streaming/test_stream.py"
    )
    options = "-k", "not schemathesis and not kafka", *(f"tests/{path}" for path in paths.split())
    assert " passed" in run_command(python, "-m", "pytest", *options, cwd=tmp_path)
