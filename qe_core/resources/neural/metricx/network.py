"""mT5 for one decoder step, which is all that MetricX runs. Weights have Hugging Face's names."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.nn import functional

OUTPUT_TOKEN_ID = 250089  # <extra_id_10>: its logit is the error score
_DECODER_START_ID = 0


class Mt5Regressor:
    def __init__(self, config: Mapping[str, Any], weights: Mapping[str, torch.Tensor], device: str) -> None:
        """`config` is the content of config.json. bfloat16 weights stay so on a GPU only."""
        output_weights = weights["lm_head.weight"][OUTPUT_TOKEN_ID].float()
        if config.get("tie_word_embeddings"):
            output_weights = output_weights * config["d_model"] ** -0.5
        self._config, self._device, self._output_weights = config, device, output_weights.to(device)
        self._embeddings = weights["shared.weight"]  # stays memory-mapped: a text reads few of its rows
        keeps_type = device != "cpu" and self._embeddings.dtype == torch.bfloat16
        self._dtype = torch.bfloat16 if keeps_type else torch.float32
        self._weights = {
            name.removesuffix(".weight"): tensor.to(device, self._dtype)
            for name, tensor in weights.items()
            if ".block." in name or ".final_layer_norm" in name
        }

    @torch.inference_mode()
    def predict(self, token_ids: Sequence[Sequence[int]]) -> list[float]:
        """Return the unclipped output for each sequence. All have the same length, so none is padded."""
        states = self._embed_tokens(token_ids)
        bias = self._compute_position_bias(states.shape[1])
        for index in range(self._config["num_layers"]):
            layer = f"encoder.block.{index}.layer"
            states = self._attend(states, f"{layer}.0", "SelfAttention", bias=bias)
            states = self._feed_forward(states, f"{layer}.1")
        encoded = self._normalize(states, "encoder.final_layer_norm")

        # With a single decoder position, its position bias cancels in the softmax.
        states = self._embed_tokens([[_DECODER_START_ID]] * len(token_ids))
        for index in range(self._config.get("num_decoder_layers") or self._config["num_layers"]):
            layer = f"decoder.block.{index}.layer"
            states = self._attend(states, f"{layer}.0", "SelfAttention")
            states = self._attend(states, f"{layer}.1", "EncDecAttention", memory=encoded)
            states = self._feed_forward(states, f"{layer}.2")
        decoded = self._normalize(states, "decoder.final_layer_norm")
        return (decoded[:, 0].float() @ self._output_weights).tolist()

    def _embed_tokens(self, token_ids: Sequence[Sequence[int]]) -> torch.Tensor:
        return self._embeddings[torch.tensor(token_ids)].to(self._device, self._dtype)

    def _normalize(self, states: torch.Tensor, name: str) -> torch.Tensor:
        epsilon = self._config.get("layer_norm_epsilon", 1e-6)
        return functional.rms_norm(states, states.shape[-1:], self._weights[name], epsilon)

    def _attend(
        self,
        states: torch.Tensor,
        layer: str,
        kind: str,
        memory: torch.Tensor | None = None,
        bias: torch.Tensor | None = None,
    ) -> torch.Tensor:
        def project(inputs: torch.Tensor, name: str) -> torch.Tensor:
            projected = functional.linear(inputs, self._weights[f"{layer}.{kind}.{name}"])
            return projected.unflatten(-1, (self._config["num_heads"], -1)).transpose(1, 2)

        normalized = self._normalize(states, f"{layer}.layer_norm")
        memory = normalized if memory is None else memory
        query, key, value = project(normalized, "q"), project(memory, "k"), project(memory, "v")
        heads = functional.scaled_dot_product_attention(query, key, value, bias, scale=1.0)
        return states + functional.linear(
            heads.transpose(1, 2).flatten(2), self._weights[f"{layer}.{kind}.o"]
        )

    def _feed_forward(self, states: torch.Tensor, layer: str) -> torch.Tensor:
        gate, up, down = (self._weights[f"{layer}.DenseReluDense.{name}"] for name in ("wi_0", "wi_1", "wo"))
        normalized = self._normalize(states, f"{layer}.layer_norm")
        hidden = functional.gelu(functional.linear(normalized, gate), approximate="tanh")
        return states + functional.linear(hidden * functional.linear(normalized, up), down)

    def _compute_position_bias(self, length: int) -> torch.Tensor:
        """Each direction has half of the buckets: one for each short distance, then logarithmic ones."""
        table = self._weights["encoder.block.0.layer.0.SelfAttention.relative_attention_bias"]
        positions, bucket_count = torch.arange(length), len(table) // 2
        offsets, exact_count = positions[None] - positions[:, None], bucket_count // 2
        log_range = math.log(self._config.get("relative_attention_max_distance", 128) / exact_count)
        fractions = (offsets.abs().clamp(min=1) / exact_count).log() / log_range
        far_buckets = (exact_count + (fractions * (bucket_count - exact_count)).long()).clamp(
            max=bucket_count - 1
        )
        buckets = torch.where(offsets.abs() < exact_count, offsets.abs(), far_buckets)
        return table[(buckets + bucket_count * (offsets > 0)).to(self._device)].permute(2, 0, 1)[None]
