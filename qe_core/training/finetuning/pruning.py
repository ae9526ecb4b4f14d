"""Gradual structured pruning of attention heads and feed-forward neurons, by Taylor importance."""

import torch
from torch import nn

from qe_core.base.errors import QEError
from qe_core.training.finetuning.network import CrossEncoderNetwork

# Pruning runs in equal rounds between these shares of the training time.
_FIRST_ROUND, _LAST_ROUND, _ROUND_COUNT = 0.08, 0.44, 10
# Integer matrix kernels are fastest on widths that are multiples of this.
_NEURON_BLOCK = 32


class Pruner:
    """Removes the units whose removal changes the loss least, until the network has the given totals."""

    def __init__(
        self, network: CrossEncoderNetwork, head_count: int, neuron_count: int, progress: float
    ) -> None:
        self._layers, self._head_count, self._neuron_count = network.get_layers(), head_count, neuron_count
        step = (_LAST_ROUND - _FIRST_ROUND) / (_ROUND_COUNT - 1)
        rounds = [_FIRST_ROUND + step * index for index in range(_ROUND_COUNT)]
        self._pending_rounds = [start for start in rounds if start > progress] or [progress]
        self._reset_importance()

    @torch.no_grad()
    def record_gradients(self) -> None:
        if not self._pending_rounds:
            return
        for layer, heads, neurons in zip(self._layers, self._head_scores, self._neuron_scores, strict=True):
            heads += _compute_saliency(layer.attention_output).view(-1, layer.head_width).sum(dim=1).abs()
            neurons += _compute_saliency(layer.contraction).abs()

    @torch.no_grad()
    def prune_if_due(self, progress: float) -> bool:
        """Return whether parameters were replaced, in which case the optimizer must be rebuilt."""
        due_count = sum(start <= progress for start in self._pending_rounds)
        if not due_count:
            return False
        share = due_count / len(self._pending_rounds)
        del self._pending_rounds[:due_count]
        kept_heads = _select_units(self._head_scores, self._head_count, share, 1)
        kept_neurons = _select_units(self._neuron_scores, self._neuron_count, share, _NEURON_BLOCK)
        for layer, heads, neurons in zip(self._layers, kept_heads, kept_neurons, strict=True):
            rows = torch.arange(layer.qkv.out_features, device=heads.device).view(3, -1, layer.head_width)
            _keep_units(layer.qkv, rows[:, heads].flatten(), layer.attention_output, rows[0, heads].flatten())
            _keep_units(layer.expansion, neurons, layer.contraction, neurons)
        self._reset_importance()
        return True

    def _reset_importance(self) -> None:
        self._head_scores = [
            layer.qkv.weight.new_zeros(layer.attention_output.in_features // layer.head_width)
            for layer in self._layers
        ]
        self._neuron_scores = [torch.zeros_like(layer.expansion.bias) for layer in self._layers]


def _compute_saliency(linear: nn.Linear) -> torch.Tensor:
    """Return the first-order change of the loss when each input of `linear` is removed."""
    if linear.weight.grad is None:
        raise QEError(
            "Pruning needs the gradients of every layer. Remove freeze_lower_layers from student_training."
        )
    return (linear.weight * linear.weight.grad).sum(dim=0)


def _select_units(
    scores: list[torch.Tensor], final_count: int, share: float, block: int
) -> list[torch.Tensor]:
    """Remove `share` of the units above `final_count`, in whole blocks. Each layer keeps a block."""
    orders = [layer_scores.argsort(descending=True) for layer_scores in scores]
    # Dividing by the layer's mean, in part, stops one layer's gradient scale from emptying another layer.
    block_scores = [
        layer_scores[order].view(-1, block).mean(dim=1) / (layer_scores.mean().sqrt() + 1e-12)
        for layer_scores, order in zip(scores, orders, strict=True)
    ]
    candidates = sorted(
        (score, index) for index, row in enumerate(block_scores) for score in row[1:].tolist()
    )
    removed_count = round(share * max(0, sum(map(len, scores)) - final_count) / block)
    removed_layers = [index for _, index in candidates[:removed_count]]
    return [
        order[: len(order) - block * removed_layers.count(index)].sort().values
        for index, order in enumerate(orders)
    ]


def _keep_units(first: nn.Linear, outputs: torch.Tensor, second: nn.Linear, inputs: torch.Tensor) -> None:
    first.weight, first.bias = nn.Parameter(first.weight[outputs]), nn.Parameter(first.bias[outputs])
    second.weight = nn.Parameter(second.weight[:, inputs].contiguous())
    first.out_features, second.in_features = len(outputs), len(inputs)
