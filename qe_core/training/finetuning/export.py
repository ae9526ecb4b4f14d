"""Converts a fine-tuned network to an ONNX graph with 8-bit integer matrix products."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import nn

from qe_core.resources.neural.cross_encoder.runtime import GRAPH_INPUTS, GRAPH_OUTPUTS
from qe_core.training.finetuning.network import CrossEncoderNetwork, MatchingLayer, TransformerLayer

# Processors without VNNI add pairs of products in 16 bits, which weights of a full byte would overflow.
_MAX_WEIGHT = 63
_RUNTIME_DOMAIN = "com.microsoft"  # ONNX Runtime's fused operators
_OPSET_VERSION, _IR_VERSION = 21, 10


class _GraphBuilder:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def add_constant(self, value: torch.Tensor | np.ndarray) -> str:
        array = value.detach().float().numpy() if isinstance(value, torch.Tensor) else value
        self.constants.append(numpy_helper.from_array(array, f"constant_{len(self.constants)}"))
        return self.constants[-1].name

    def add_node(self, operator: str, *inputs: str, output: str | None = None, **attributes: Any) -> str:
        output = output or f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def add_linear(self, linear: nn.Linear, states: str, output: str | None = None) -> str:
        product = self.add_node("MatMul", states, self.add_constant(linear.weight.T))
        return self.add_node("Add", product, self.add_constant(linear.bias), output=output)

    def add_quantized_linear(self, linear: nn.Linear, states: str) -> str:
        weight = linear.weight.detach().float().numpy().T
        scales = np.abs(weight).max(axis=0).clip(1e-8) / _MAX_WEIGHT
        levels = self.add_constant(np.rint(weight / scales).astype(np.int8))
        inputs = states, levels, self.add_constant(scales), "", self.add_constant(linear.bias)
        return self.add_node("DynamicQuantizeMatMul", *inputs, domain=_RUNTIME_DOMAIN)

    def add_residual_norm(self, norm: nn.LayerNorm, first: str, second: str) -> str:
        inputs = first, second, self.add_constant(norm.weight), self.add_constant(norm.bias)
        return self.add_node("SkipLayerNormalization", *inputs, domain=_RUNTIME_DOMAIN, epsilon=norm.eps)

    def add_layer(self, layer: TransformerLayer, states: str) -> str:
        packed = self.add_quantized_linear(layer.qkv, states)
        parts = [f"{packed}_{part}" for part in ("query", "key", "value")]
        self.nodes.append(helper.make_node("Split", [packed], parts, axis=-1, num_outputs=len(parts)))
        head_count = layer.attention_output.in_features // layer.head_width
        context = self.add_node("MultiHeadAttention", *parts, domain=_RUNTIME_DOMAIN, num_heads=head_count)
        attended = self.add_quantized_linear(layer.attention_output, context)
        states = self.add_residual_norm(layer.attention_norm, states, attended)
        hidden = self.add_node(
            "Gelu", self.add_quantized_linear(layer.expansion, states), domain=_RUNTIME_DOMAIN
        )
        return self.add_residual_norm(
            layer.output_norm, states, self.add_quantized_linear(layer.contraction, hidden)
        )

    def add_scalar_operation(self, operator: str, values: str, scalar: float) -> str:
        return self.add_node(operator, values, self.add_constant(np.array(scalar, np.float32)))

    def add_matching_layer(self, layer: MatchingLayer, states: str, lower_states: str, is_target: str) -> str:
        last_axis = self.add_constant(np.array([2]))
        is_same_side = self.add_node(
            "Equal", is_target, self.add_node("Transpose", is_target, perm=[0, 2, 1])
        )
        same_side = self.add_node("Cast", is_same_side, to=onnx.TensorProto.FLOAT)
        penalties = self.add_scalar_operation("Mul", same_side, layer.SAME_SIDE_PENALTY)
        side_weights = self.add_node("Div", same_side, self.add_node("ReduceSum", same_side, last_axis))
        columns = []
        for vectors in (lower_states, states):
            unit = self.add_node("LpNormalization", vectors, axis=-1)
            products = self.add_node("MatMul", unit, self.add_node("Transpose", unit, perm=[0, 2, 1]))
            cosines = self.add_node("Sub", products, penalties)
            best = self.add_scalar_operation(
                "Sub", self.add_node("ReduceMax", cosines, last_axis), layer.COSINE_MEAN
            )
            best = self.add_scalar_operation("Mul", best, layer.COSINE_SCALE)
            side_means = self.add_node("MatMul", side_weights, best)
            columns += [best, self.add_scalar_operation("Mul", side_means, layer.SIDE_SCALE)]
        alignment = self.add_node(
            "Softmax", self.add_scalar_operation("Mul", cosines, layer.ALIGNMENT_SHARPNESS)
        )
        differences = self.add_node(
            "Abs", self.add_node("Sub", states, self.add_node("MatMul", alignment, states))
        )
        hidden = self.add_node(
            "Add",
            self.add_quantized_linear(layer.difference, differences),
            self.add_linear(layer.similarity, self.add_node("Concat", *columns, axis=-1)),
        )
        return self.add_node(
            "Add", states, self.add_quantized_linear(layer.output, self.add_node("Gelu", hidden))
        )


def export_network(network: CrossEncoderNetwork, path: Path) -> None:
    """Write a graph that computes `network.forward` for one sequence, from its word vectors."""
    graph, (word_vectors, position_ids, is_target) = _GraphBuilder(), GRAPH_INPUTS
    sentence, token_logits, sentence_vector = GRAPH_OUTPUTS
    positions = graph.add_node("Gather", graph.add_constant(network.position_embeddings), position_ids)
    states, layers = (
        graph.add_residual_norm(network.embedding_norm, word_vectors, positions),
        network.get_layers(),
    )
    for layer in layers[: network.lower_layer_count]:
        states = graph.add_layer(layer, states)
    sides = graph.add_node("Mul", is_target, graph.add_constant(network.target_embedding))
    lower_states, states = states, graph.add_node("Add", states, sides)
    for layer in layers[network.lower_layer_count :]:
        states = graph.add_layer(layer, states)
    states = graph.add_matching_layer(network.matching_head, states, lower_states, is_target)

    token_axis = graph.add_constant(np.array([1]))
    attention = graph.add_node("Softmax", graph.add_linear(network.token_head, states, token_logits), axis=1)
    pooled = graph.add_node(
        "Concat",
        graph.add_node("Gather", states, graph.add_constant(np.array(0)), axis=1),
        graph.add_node("ReduceMean", states, token_axis, keepdims=0),
        graph.add_node("ReduceSum", graph.add_node("Mul", attention, states), token_axis, keepdims=0),
        axis=-1,
    )
    graph.add_node("Gelu", graph.add_linear(network.pooling_head, pooled), output=sentence_vector)
    graph.add_linear(network.sentence_head, sentence_vector, sentence)

    inputs = [
        helper.make_tensor_value_info(
            word_vectors, onnx.TensorProto.FLOAT, [1, "length", len(network.target_embedding)]
        ),
        helper.make_tensor_value_info(position_ids, onnx.TensorProto.INT64, [1, "length"]),
        helper.make_tensor_value_info(is_target, onnx.TensorProto.FLOAT, [1, "length", 1]),
    ]
    outputs = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in GRAPH_OUTPUTS]
    opsets = [helper.make_opsetid("", _OPSET_VERSION), helper.make_opsetid(_RUNTIME_DOMAIN, 1)]
    definition = helper.make_graph(graph.nodes, "cross_encoder", inputs, outputs, graph.constants)
    onnx.save(helper.make_model(definition, ir_version=_IR_VERSION, opset_imports=opsets), path)
