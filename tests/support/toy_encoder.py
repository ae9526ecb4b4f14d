"""A tiny BERT with random weights in Hugging Face's layout, and the same network in plain NumPy."""

import json

import numpy as np
from scipy.special import erf, softmax

from tests.support import toy

HIDDEN_SIZE, HEAD_COUNT, LAYER_COUNT = 32, 4, 2
VOCABULARY = ["[UNK]", "[CLS]", "[SEP]", *sorted({
    word for entries in (toy.SUBJECTS, toy.VERBS, toy.OBJECTS, toy.LOCATIONS, toy.TIMES) for entry in entries
    for word in " ".join(entry).split()
})]  # fmt: skip


def make_weights():
    rng, arrays = np.random.default_rng(0), {}
    norms, linears = ["embeddings"], {}
    for kind, rows in (("word", len(VOCABULARY)), ("position", 128), ("token_type", 2)):
        arrays[f"embeddings.{kind}_embeddings.weight"] = rng.normal(size=(rows, HIDDEN_SIZE))
    for prefix in (f"encoder.layer.{number}" for number in range(LAYER_COUNT)):
        norms += [f"{prefix}.attention.output", f"{prefix}.output"]
        square = ("self.query", "self.key", "self.value", "output.dense")
        linears |= {f"{prefix}.attention.{name}": (HIDDEN_SIZE, HIDDEN_SIZE) for name in square}
        linears |= {
            f"{prefix}.intermediate.dense": (2 * HIDDEN_SIZE, HIDDEN_SIZE),
            f"{prefix}.output.dense": (HIDDEN_SIZE, 2 * HIDDEN_SIZE),
        }
    for name, shape in linears.items():
        arrays |= {f"{name}.weight": rng.normal(0, 0.15, shape), f"{name}.bias": rng.normal(0, 0.2, shape[0])}
    for name in norms:
        arrays[f"{name}.LayerNorm.weight"], arrays[f"{name}.LayerNorm.bias"] = rng.normal(
            [[1], [0]], 0.2, (2, HIDDEN_SIZE)
        )
    return {name: array.astype(np.float32) for name, array in arrays.items()}


def save_checkpoint(directory, **changes):
    """Returns the path of the weights."""
    from safetensors.numpy import save_file

    config = {
        "model_type": "bert",
        "hidden_act": "gelu",
        "num_hidden_layers": LAYER_COUNT,
        "num_attention_heads": HEAD_COUNT,
    }
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "WhitespaceSplit"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
        "truncation": {"max_length": 16, "strategy": "LongestFirst", "stride": 0, "direction": "Right"},
        "model": {
            "type": "WordLevel",
            "vocab": {word: index for index, word in enumerate(VOCABULARY)},
            "unk_token": "[UNK]",
        },
    }
    (directory / "config.json").write_text(json.dumps(config | changes))
    (directory / "tokenizer.json").write_text(json.dumps(tokenizer))
    save_file(make_weights(), directory / "model.safetensors")
    return directory / "model.safetensors"


def compute_text_states(text, layers=LAYER_COUNT):
    return compute_states([1, *map(VOCABULARY.index, text.split()), 2], layers)


def compute_states(ids, layers=LAYER_COUNT):
    known = make_weights()

    def linear(values, name):
        return values @ known[f"{name}.weight"].T + known[f"{name}.bias"]

    def norm(values, name):
        scaled = (values - values.mean(axis=1, keepdims=True)) / values.std(axis=1, keepdims=True)
        return scaled * known[f"{name}.LayerNorm.weight"] + known[f"{name}.LayerNorm.bias"]

    words, positions, types = (
        known[f"embeddings.{k}_embeddings.weight"] for k in ("word", "position", "token_type")
    )
    values = norm(words[ids] + positions[: len(ids)] + types[0], "embeddings")
    for prefix in (f"encoder.layer.{number}" for number in range(layers)):
        query, key, value = (
            linear(values, f"{prefix}.attention.self.{name}").reshape(len(ids), HEAD_COUNT, -1).swapaxes(0, 1)
            for name in ("query", "key", "value")
        )
        mixed = np.hstack(softmax(query @ key.mT / np.sqrt(HIDDEN_SIZE / HEAD_COUNT), axis=-1) @ value)
        values = norm(
            values + linear(mixed, f"{prefix}.attention.output.dense"), f"{prefix}.attention.output"
        )
        wide = linear(values, f"{prefix}.intermediate.dense")
        values = norm(
            values + linear(wide * (1 + erf(wide / 2**0.5)) / 2, f"{prefix}.output.dense"), f"{prefix}.output"
        )
    return values
