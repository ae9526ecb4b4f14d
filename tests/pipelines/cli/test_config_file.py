import json
import re
import shutil
import subprocess
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from qe_pipelines.cli.config_file import CONFIGURABLE_COMMANDS
from qe_pipelines.cli.main import parse_arguments
from tests.support.cli import QE_EXECUTABLE, run_cli
from tests.support.servers import require_program

DEPLOY = Path(__file__).parents[3] / "deploy"
CONFIG = """
model = "starter"
pair = "en-fr"
policy = "policy.toml"
no-text = true

[columns]
source = "body"

[score]
inputs = ["posts.csv"]
output = "scores"
fail_on = ["fail=50%"]

[serve]
port = 9000
"""


@pytest.fixture
def config(tmp_path):
    (tmp_path / "policy.toml").write_text('[severity]\nnumber_mismatch = "fail"')
    (tmp_path / "posts.csv").write_text("body,other,target\nI have 2 cats.,I have 3 cats.,J'ai 3 chats.\n")
    (tmp_path / "qe.toml").write_text(CONFIG)
    return tmp_path / "qe.toml"


def test_config_alone_runs_job_with_paths_relative_to_file(config, monkeypatch):
    monkeypatch.setenv("QE_CONFIG", str(config))
    assert run_cli("score") == 3
    [row] = pq.read_table(config.parent / "scores").to_pylist()
    assert row["qe_verdict"] == "fail" and "source" not in row


def test_flags_override_config(config, capsys):
    options = "--format", "jsonl", "--column", "source=other", "--fail-on", "unscored"
    assert run_cli("score", "--config", config, *options) == 0
    assert json.loads(capsys.readouterr().out)["qe_verdict"] == "pass"
    assert not (config.parent / "scores").exists()


def test_abbreviated_flag_reads_config(config):
    assert parse_arguments(["stream", "queue", "--conf", str(config)]).no_text


def test_commands_share_top_level_keys(config):
    serve = parse_arguments(["serve", "--config", str(config), "--model", "other"])
    assert (serve.model, serve.pair, serve.port, serve.column) == (["other"], "en-fr", 9000, ["source=body"])
    assert serve.no_text
    stream = parse_arguments(["stream", "queue", f"--config={config}"])
    assert (stream.model, stream.no_text, stream.output) == (["starter"], True, None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('modle = "starter"', "Did you mean 'model'"),
        ('output = "scores"', r"below a \[score\] line"),
        ('[score]\nouptut = "scores"', "Did you mean 'output'"),
        ("[score]\nworkers = 0", "workers = 0"),
        ('[score]\nformat = "json"', "Did you mean 'jsonl'"),
        ('no_text = "false"', "true or false"),
        ('pair = ["en-fr"]', "one string"),
        ("[columns]\nsource = 1", "Expected `str`"),
        ("model = ", "not valid TOML"),
    ],
)
def test_invalid_config_error_names_cause(tmp_path, text, message, capsys):
    (tmp_path / "qe.toml").write_text(text)
    assert run_cli("score", "posts.csv", "--config", tmp_path / "qe.toml") == 1
    assert re.search(message, capsys.readouterr().err)


@pytest.mark.parametrize("command", sorted(set(CONFIGURABLE_COMMANDS) - {"stream"}))
def test_example_config_is_valid(command):
    assert parse_arguments([command, "--config", str(DEPLOY / "qe.toml")]).command == command


def test_systemd_accepts_units(tmp_path):
    units = [shutil.copy(path, tmp_path) for path in DEPLOY.glob("forum-qe*")]
    for unit in map(Path, units):
        unit.write_text(unit.read_text().replace("/opt/forum-qe/.venv/bin/qe", QE_EXECUTABLE))
    result = subprocess.run(
        [require_program("systemd-analyze"), "verify", *units], capture_output=True, text=True
    )
    assert len(units) == 3
    assert (result.returncode, [line for line in result.stderr.splitlines() if "forum-qe" in line]) == (0, [])
