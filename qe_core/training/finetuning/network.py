"""The cross-encoder in PyTorch: a BERT whose layers may differ in width, with frozen word embeddings."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import torch
from safetensors.torch import load_file, save_file
from torch import nn
from torch.nn import functional

from qe_core.base.atomic import write_atomically
from qe_core.resources.neural.cross_encoder.outputs import (
    ERROR_KINDS,
    SENTENCE_OUTPUTS,
    SENTENCE_VECTOR_WIDTH,
)
from qe_core.resources.neural.cross_encoder.tokenizer import MAX_SEQUENCE_LENGTH

WEIGHTS_FILE, CONFIG_FILE = "model.safetensors", "config.json"
WORD_EMBEDDINGS = "embeddings.word_embeddings.weight"
_MATCHING_WIDTH = 192
# XLM-R reserves the first two positions for padding.
_FIRST_POSITIONS = {"bert": 0, "xlm-roberta": 2}
_PRETRAINED_MODULES = {
    "qkv": ("attention.self.query", "attention.self.key", "attention.self.value"),
    "attention_output": ("attention.output.dense",),
    "attention_norm": ("attention.output.LayerNorm",),
    "expansion": ("intermediate.dense",),
    "contraction": ("output.dense",),
    "output_norm": ("output.LayerNorm",),
}


class NetworkOutput(NamedTuple):
    sentence: torch.Tensor  # shape (batch, len(SENTENCE_OUTPUTS) + len(ERROR_KINDS))
    tokens: torch.Tensor  # shape (batch, length): the logit that a token is in an error span


@dataclass(frozen=True)
class LayerShape:
    head_count: int
    head_width: int
    neuron_count: int


class TransformerLayer(nn.Module):
    def __init__(self, width: int, shape: LayerShape, epsilon: float) -> None:
        super().__init__()
        self.head_width = shape.head_width
        self.qkv = nn.Linear(width, 3 * shape.head_count * shape.head_width)
        self.attention_output = nn.Linear(shape.head_count * shape.head_width, width)
        self.attention_norm = nn.LayerNorm(width, epsilon)
        self.expansion = nn.Linear(width, shape.neuron_count)
        self.contraction = nn.Linear(shape.neuron_count, width)
        self.output_norm = nn.LayerNorm(width, epsilon)
        self.dropout = nn.Dropout(0.0)

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        query, key, value = self.qkv(states).unflatten(-1, (3, -1, self.head_width)).unbind(2)
        context = functional.scaled_dot_product_attention(
            query.transpose(1, 2), key.transpose(1, 2), value.transpose(1, 2)
        )
        attended = self.attention_output(context.transpose(1, 2).flatten(2))
        states = self.attention_norm(states + self.dropout(attended))
        return self.output_norm(
            states + self.dropout(self.contraction(functional.gelu(self.expansion(states))))
        )


class MatchingLayer(nn.Module):
    """Compares each token with its nearest tokens on the other side.

    A pretrained encoder already places translations near each other. This layer exposes that from the first
    step, where attention would need millions of examples to learn the comparison.
    """

    ALIGNMENT_SHARPNESS = 20.0
    # The highest cosine is standardized with these; its mean over a side varies less, so it is scaled up.
    COSINE_MEAN, COSINE_SCALE, SIDE_SCALE = 0.6, 5.0, 2.0
    SAME_SIDE_PENALTY = 2.0

    def __init__(self, width: int) -> None:
        super().__init__()
        self.difference = nn.Linear(width, _MATCHING_WIDTH)
        self.similarity = nn.Linear(4, _MATCHING_WIDTH)
        self.output = nn.Linear(_MATCHING_WIDTH, width)

    def forward(
        self, states: torch.Tensor, lower_states: torch.Tensor, is_target: torch.Tensor
    ) -> torch.Tensor:
        same_side = (is_target[:, :, None] == is_target[:, None, :]).to(states.dtype)
        columns = []
        for vectors in (lower_states, states):
            unit = functional.normalize(vectors, dim=-1)
            cosines = unit @ unit.transpose(1, 2) - self.SAME_SIDE_PENALTY * same_side
            best = self.COSINE_SCALE * (cosines.amax(dim=-1, keepdim=True) - self.COSINE_MEAN)
            columns += [best, self.SIDE_SCALE * (same_side @ best) / same_side.sum(dim=-1, keepdim=True)]
        aligned = (self.ALIGNMENT_SHARPNESS * cosines).softmax(dim=-1) @ states
        hidden = self.difference((states - aligned).abs()) + self.similarity(torch.cat(columns, dim=-1))
        return states + self.output(functional.gelu(hidden))


class CrossEncoderNetwork(nn.Module):
    """All sequences of a batch have the same length, so there is no padding and no attention mask."""

    word_embeddings: torch.Tensor

    def __init__(self, word_embeddings: torch.Tensor, shapes: list[LayerShape], epsilon: float) -> None:
        super().__init__()
        width = word_embeddings.shape[1]
        self.register_buffer("word_embeddings", word_embeddings, persistent=False)
        self.position_embeddings = nn.Parameter(torch.zeros(MAX_SEQUENCE_LENGTH, width))
        self.target_embedding = nn.Parameter(torch.zeros(width))
        self.embedding_norm = nn.LayerNorm(width, epsilon)
        self.layers = nn.ModuleList(TransformerLayer(width, shape, epsilon) for shape in shapes)
        self.lower_layer_count = 2 * len(shapes) // 3  # the layers that a schedule may freeze
        self.matching_head = MatchingLayer(width)
        self.token_head = nn.Linear(width, 1)
        self.pooling_head = nn.Linear(3 * width, SENTENCE_VECTOR_WIDTH)
        self.sentence_head = nn.Linear(SENTENCE_VECTOR_WIDTH, len(SENTENCE_OUTPUTS) + len(ERROR_KINDS))

    def forward(self, token_ids: torch.Tensor, target_starts: torch.Tensor) -> NetworkOutput:
        length = token_ids.shape[1]
        is_target = torch.arange(length, device=token_ids.device) >= target_starts[:, None]
        states = functional.embedding(token_ids, self.word_embeddings) + self.position_embeddings[:length]
        states, layers = self.embedding_norm(states), self.get_layers()
        for layer in layers[: self.lower_layer_count]:
            states = layer(states)
        lower_states, states = states, states + is_target[..., None] * self.target_embedding
        for layer in layers[self.lower_layer_count :]:
            states = layer(states)
        states = self.matching_head(states, lower_states, is_target)
        token_logits = self.token_head(states)
        # Attention to the most suspect tokens keeps one wrong word from vanishing in a long text.
        suspect_state = (token_logits.softmax(dim=1) * states).sum(dim=1)
        pooled = torch.cat([states[:, 0], states.mean(dim=1), suspect_state], dim=-1)
        sentence = self.sentence_head(functional.gelu(self.pooling_head(pooled)))
        return NetworkOutput(sentence.float(), token_logits[..., 0].float())

    def get_layers(self) -> list[TransformerLayer]:
        return [layer for layer in self.layers if isinstance(layer, TransformerLayer)]

    @classmethod
    def from_pretrained(cls, directory: Path, layer_count: int | None = None) -> Self:
        """Start from the first `layer_count` layers of an encoder in Hugging Face's layout."""
        config, weights = (
            json.loads((directory / CONFIG_FILE).read_bytes()),
            load_file(directory / WEIGHTS_FILE),
        )
        first = _FIRST_POSITIONS[config["model_type"]]
        positions = weights["embeddings.position_embeddings.weight"][first : first + MAX_SEQUENCE_LENGTH]
        state = {"position_embeddings": positions + weights["embeddings.token_type_embeddings.weight"][0]}
        for part in ("weight", "bias"):
            state[f"embedding_norm.{part}"] = weights[f"embeddings.LayerNorm.{part}"]
            for index in range(min(layer_count or config["num_hidden_layers"], config["num_hidden_layers"])):
                for name, origins in _PRETRAINED_MODULES.items():
                    tensors = [weights[f"encoder.layer.{index}.{origin}.{part}"] for origin in origins]
                    state[f"layers.{index}.{name}.{part}"] = torch.cat(tensors)
        return cls._from_state(state, weights[WORD_EMBEDDINGS], config)

    @classmethod
    def from_state(cls, state: dict[str, torch.Tensor], pretrained_directory: Path) -> Self:
        """Restore a fine-tuned network. Its word embeddings are those in `pretrained_directory`."""
        config = json.loads((pretrained_directory / CONFIG_FILE).read_bytes())
        return cls._from_state(state, load_file(pretrained_directory / WEIGHTS_FILE)[WORD_EMBEDDINGS], config)

    @classmethod
    def _from_state(cls, state: dict[str, torch.Tensor], word_embeddings: torch.Tensor, config: dict) -> Self:
        head_width = config["hidden_size"] // config["num_attention_heads"]
        shapes = [
            LayerShape(
                len(state[f"layers.{index}.qkv.bias"]) // (3 * head_width),
                head_width,
                len(state[f"layers.{index}.expansion.bias"]),
            )
            for index in range(sum(name.endswith("qkv.bias") for name in state))
        ]
        network = cls(word_embeddings, shapes, config["layer_norm_eps"])
        network.load_state_dict(state, strict=False)
        return network

    def save_weights(self, path: Path) -> None:
        with write_atomically(path) as temporary_path:
            save_file({name: value.half().cpu() for name, value in self.state_dict().items()}, temporary_path)
