"""From a BERT in Hugging Face's layout to a quantized CTranslate2 model, with no deep-learning framework."""

import json
import math
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from qe_core.base.errors import QEError

WEIGHTS_FILE, CONFIG_FILE, TOKENIZER_FILE = CHECKPOINT_FILES = (
    "model.safetensors", "config.json", "tokenizer.json",
)  # fmt: skip
# Processors without VNNI add products in pairs, in 16 bits, which full-range int8 weights would overflow.
FULL_QUANTIZATION_RANGE, PORTABLE_QUANTIZATION_RANGE = 127, 63
_HINT = "Use a BERT saved as safetensors, such as a multilingual MiniLM or LaBSE."


def convert_checkpoint(file: Path, output: Path, depth: float, max_weight: int) -> None:
    """Convert the weights in `file`, with the other `CHECKPOINT_FILES` beside it, into `output`."""
    from ctranslate2 import specs
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    for name in (CONFIG_FILE, TOKENIZER_FILE):
        if not file.with_name(name).is_file():
            raise QEError(f"There is no {name} beside {file}. Save the encoder with its tokenizer.")
    try:
        config = json.loads(file.with_name(CONFIG_FILE).read_bytes())
        if (config["model_type"], config["hidden_act"]) != ("bert", "gelu"):
            raise QEError(f"{file} is a {config['model_type']} with {config['hidden_act']}. {_HINT}")
        weights = {
            name.removeprefix("bert."): array.astype(np.float32, copy=False)
            for name, array in load_file(file).items()
        }
        layers = specs.TransformerEncoderSpec(
            math.ceil(depth * config["num_hidden_layers"]),
            config["num_attention_heads"],
            pre_norm=False,
            activation=specs.Activation.GELU,
            layernorm_embedding=True,
        )
        _set_weights(layers, weights, max_weight)
    except (KeyError, TypeError, ValueError, SafetensorError) as error:
        raise QEError(f"Cannot read the encoder {file}: {error!r}. {_HINT}") from error
    model = specs.TransformerEncoderModelSpec(layers)
    # The runtime is given ids, so its vocabulary only has to be the right size.
    model.register_vocabulary(list(map(str, range(model.get_vocabulary_size()))))
    model.config.layer_norm_epsilon = config.get("layer_norm_eps", 1e-12)
    model.validate()
    model.optimize()
    model.save(str(output))
    shutil.copyfile(file.with_name(TOKENIZER_FILE), output / TOKENIZER_FILE)


def _set_weights(encoder: Any, weights: dict[str, np.ndarray], max_weight: int) -> None:
    def set_norm(spec: Any, name: str) -> None:
        spec.gamma, spec.beta = weights[f"{name}.LayerNorm.weight"], weights[f"{name}.LayerNorm.bias"]

    def set_linear(spec: Any, *names: str) -> None:
        _quantize(spec, np.concatenate([weights[f"{name}.weight"] for name in names]), max_weight)
        spec.bias = np.concatenate([weights[f"{name}.bias"] for name in names])

    words, positions, types = (
        weights[f"embeddings.{kind}_embeddings.weight"] for kind in ("word", "position", "token_type")
    )
    encoder.scale_embeddings = False
    _quantize(encoder.embeddings[0], words, FULL_QUANTIZATION_RANGE)
    encoder.position_encodings.encodings = positions + types[0]  # every token is of the first type
    set_norm(encoder.layernorm_embedding, "embeddings")
    for index, layer in enumerate(encoder.layer):
        prefix, attention = f"encoder.layer.{index}", layer.self_attention
        set_linear(
            attention.linear[0], *(f"{prefix}.attention.self.{part}" for part in ("query", "key", "value"))
        )
        set_linear(attention.linear[1], f"{prefix}.attention.output.dense")
        set_norm(attention.layer_norm, f"{prefix}.attention.output")
        set_linear(layer.ffn.linear_0, f"{prefix}.intermediate.dense")
        set_linear(layer.ffn.linear_1, f"{prefix}.output.dense")
        set_norm(layer.ffn.layer_norm, f"{prefix}.output")


def _quantize(spec: Any, matrix: np.ndarray, max_weight: int) -> None:
    row_maxima = np.abs(matrix).max(axis=1)
    spec.weight_scale = max_weight / np.where(row_maxima > 0, row_maxima, max_weight)
    spec.weight = np.rint(matrix * spec.weight_scale[:, None]).astype(np.int8)
