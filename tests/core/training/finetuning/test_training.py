# ruff: noqa: E402
import json

import numpy as np
import pyarrow as pa
import pytest

torch = pytest.importorskip("torch")

from safetensors.torch import load_file

import qe_core
from qe_core.resources.neural.cross_encoder.runtime import GRAPH_FILE, CrossEncoder
from qe_core.resources.neural.cross_encoder.tokenizer import SubwordTokenizer, join_pair
from qe_core.training.finetuning.batching import DeviceDataset
from qe_core.training.finetuning.examples.dataset import encode_examples
from qe_core.training.finetuning.examples.example import Example, split_words
from qe_core.training.finetuning.export import export_network
from qe_core.training.finetuning.network import CrossEncoderNetwork
from qe_core.training.finetuning.settings import Schedule
from qe_core.training.finetuning.stages import write_vocabulary
from qe_core.training.finetuning.trainer import CURVE_FILE, train_network
from qe_core.training.progress import ProgressReporter
from tests.support import toy, toy_finetuning
from tests.support.cli import run_cli


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    yield toy_finetuning.write_encoder(tmp_path_factory.mktemp("encoder"))
    torch.set_num_threads(thread_count)


def test_the_exported_graph_computes_what_the_network_does(encoder, tmp_path):
    torch.manual_seed(0)
    network = CrossEncoderNetwork.from_pretrained(encoder).eval()
    torch.nn.init.normal_(network.target_embedding)
    write_vocabulary(encoder, tmp_path)
    export_network(network, tmp_path / GRAPH_FILE)
    pairs = [(row["source"], row["target"]) for row in toy.parallel(20).to_pylist()]
    expected, actual = [], []
    for pair, output in zip(pairs, CrossEncoder(tmp_path).encode_pairs(pairs), strict=True):
        source, target = (SubwordTokenizer(encoder).encode(text).ids for text in pair)
        with torch.no_grad():
            sentence, tokens = network(
                torch.tensor([join_pair(source, target)]), torch.tensor([len(source) + 2])
            )
        expected.append((sentence[0], tokens[0, 1 : len(source) + 1], tokens[0, len(source) + 2 : -1]))
        actual.append(
            (np.append(output.sentence, output.kind_logits), output.source.logits, output.target.logits)
        )
    for part in range(3):
        reference, values = (np.concatenate([row[part] for row in rows]) for rows in (expected, actual))
        assert np.abs(values - reference).mean() < 0.15 * reference.std()


class InterruptingReporter(ProgressReporter):
    def update(self, description, done=0, total=None):
        if done >= 50:
            raise KeyboardInterrupt


def test_training_learns_resumes_and_prunes(encoder, tmp_path, monkeypatch):
    ticks = iter(range(10_000))
    monkeypatch.setattr("qe_core.training.finetuning.trainer.monotonic", lambda: next(ticks))
    tokenizer, examples = SubwordTokenizer(encoder), []
    for row in toy.parallel(400).to_pylist():
        source, target = (split_words(row[side], "en", tokenizer) for side in ("source", "target"))
        examples.append(
            Example(source, target, major=float("voisin" in row["target"] or "ami" in row["target"]))
        )
    dataset = DeviceDataset(encode_examples(examples, tokenizer))

    def train(reporter):
        network, schedule = CrossEncoderNetwork.from_pretrained(encoder), Schedule(240, 5e-3, 512)
        train_network(
            network,
            encoder,
            dataset,
            dataset,
            schedule,
            tmp_path,
            reporter,
            checkpoint_count=2,
            pruned_size=(5, 96),
        )

    torch.manual_seed(0)
    with pytest.raises(KeyboardInterrupt):
        train(InterruptingReporter())
    train(ProgressReporter())
    curve = [json.loads(line) for line in (tmp_path / CURVE_FILE).read_text().splitlines()]
    assert [point["seconds"] for point in curve] == [120, 240]
    assert curve[-1]["synthetic_auc"] > 0.9
    layers = CrossEncoderNetwork.from_state(load_file(tmp_path / "weights.safetensors"), encoder).get_layers()
    assert sum(layer.attention_output.in_features // layer.head_width for layer in layers) == 5
    assert sum(layer.expansion.out_features for layer in layers) == 96


def test_qe_train_writes_a_model_and_a_rerun_reuses_the_network(encoder, tmp_path):
    (tmp_path / "recipe.toml").write_text(toy_finetuning.RECIPE.format(encoder=encoder))
    command = "train", tmp_path / "recipe.toml", "--data", toy_finetuning.write_data(tmp_path / "data")
    for name in ("first", "second"):
        assert run_cli(*command, "--cache", tmp_path / "cache", "--output", tmp_path / name) == 0
    first, second = (qe_core.load(tmp_path / name) for name in ("first", "second"))
    assert first.signature == second.signature
    assert str(tmp_path.parent) not in (tmp_path / "first/manifest.json").read_text()
    rows = {
        "source": ["My printer is broken."] * 2,
        "target": ["Mon imprimante est cassée.", "Mijn printer is kapot."],
    }
    scored = first.score(pa.table(rows | {"source_lang": ["en", "en"], "target_lang": ["fr", "nl"]}))
    for name in ("qe_score", "qe_error_probability"):
        assert all(0 < value < 1 for value in scored[name].to_pylist())


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--set", "cross_encoder.layer_count=0"], "$.layer_count"),
        (["--set", "cross_encoder.layers=2"], "unknown field `layers`"),
        (["--parallel", "text.tsv"], "reads only the files in its [cross_encoder]"),
        ([], "Give --data"),
    ],
)
def test_invalid_input_is_rejected_before_training(tmp_path, capsys, options, expected):
    assert run_cli("train", "multilingual", "--data", tmp_path, "--output", tmp_path / "model", *options) != 0
    assert expected in " ".join(capsys.readouterr().err.split())
    assert not (tmp_path / "model").exists()
