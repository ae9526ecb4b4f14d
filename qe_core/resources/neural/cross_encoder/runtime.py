"""Runs the cross-encoder with ONNX Runtime."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from qe_core.resources.neural.cross_encoder.embeddings import QuantizedEmbeddings
from qe_core.resources.neural.cross_encoder.outputs import SENTENCE_OUTPUTS
from qe_core.resources.neural.cross_encoder.tokenizer import (
    MAX_SEQUENCE_LENGTH,
    SPECIAL_TOKEN_COUNT,
    Subwords,
    SubwordTokenizer,
    join_pair,
)

GRAPH_FILE = "network.onnx"
GRAPH_INPUTS = ("word_vectors", "position_ids", "is_target")
GRAPH_OUTPUTS = ("sentence", "token_logits", "sentence_vector")
_MAX_SUBWORD_COUNT = MAX_SEQUENCE_LENGTH - SPECIAL_TOKEN_COUNT


class TokenScores(NamedTuple):
    """The subwords of one side."""

    offsets: list[tuple[int, int]]  # character ranges
    logits: np.ndarray  # that the subword is in an error span


class PairOutput(NamedTuple):
    sentence: np.ndarray  # in the order of SENTENCE_OUTPUTS
    kind_logits: np.ndarray  # in the order of ERROR_KINDS
    vector: np.ndarray  # the hidden layer from which `sentence` and `kind_logits` are computed
    source: TokenScores
    target: TokenScores


class CrossEncoder:
    """Each pair is its own batch, since activations are quantized with one scale for a whole tensor.

    So a pair's output never depends on other pairs, and nothing is spent on padding.
    """

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def encode_pairs(self, pairs: Sequence[tuple[str, str]]) -> list[PairOutput]:
        """Return an output for each (source, target). A repeated pair is computed once."""
        outputs = {pair: self._encode_pair(*pair) for pair in dict.fromkeys(pairs)}
        return [outputs[pair] for pair in pairs]

    def _encode_pair(self, source_text: str, target_text: str) -> PairOutput:
        """A pair over the length limit is read in proportional windows. The worst window decides."""
        source, target = self._tokenizer.encode(source_text), self._tokenizer.encode(target_text)
        # Each side's window may round up by one subword.
        window_count = max(1, -(-(len(source.ids) + len(target.ids)) // (_MAX_SUBWORD_COUNT - 2)))
        windows = [
            self._run_graph(
                _get_window(source, index, window_count), _get_window(target, index, window_count)
            )
            for index in range(window_count)
        ]
        sentence, vector, _, _ = max(windows, key=lambda window: window[0][0])
        return PairOutput(
            sentence[: len(SENTENCE_OUTPUTS)],
            sentence[len(SENTENCE_OUTPUTS) :],
            vector,
            TokenScores(source.offsets, np.concatenate([window[2] for window in windows])),
            TokenScores(target.offsets, np.concatenate([window[3] for window in windows])),
        )

    def _run_graph(self, source_ids: list[int], target_ids: list[int]) -> tuple[np.ndarray, ...]:
        """Return the sentence outputs, the sentence vector, and the token logits of each side."""
        ids, target_start = join_pair(source_ids, target_ids), len(source_ids) + 2
        positions = np.arange(len(ids))[None]
        inputs = (
            self._embeddings.get_vectors(ids)[None],
            positions,
            (positions >= target_start).astype(np.float32)[..., None],
        )
        sentence, tokens, vector = self._session.run(
            GRAPH_OUTPUTS, dict(zip(GRAPH_INPUTS, inputs, strict=True))
        )
        return sentence[0], vector[0], tokens[0, 1 : target_start - 1, 0], tokens[0, target_start:-1, 0]

    @cached_property
    def _tokenizer(self) -> SubwordTokenizer:
        return SubwordTokenizer(self._directory)

    @cached_property
    def _embeddings(self) -> QuantizedEmbeddings:
        return QuantizedEmbeddings.load(self._directory)

    @cached_property
    def _session(self) -> Any:
        # By default, ONNX Runtime stores a device id and sends usage events. It reads this when imported.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1  # a job has one worker for each core
        options.enable_mem_pattern = False  # it would keep a memory plan for every sequence length
        graph = (self._directory / GRAPH_FILE).read_bytes()
        return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def _get_window(subwords: Subwords, index: int, window_count: int) -> list[int]:
    count = len(subwords.ids)
    return subwords.ids[count * index // window_count : count * (index + 1) // window_count]
