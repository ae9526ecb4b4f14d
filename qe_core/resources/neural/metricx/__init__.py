"""Google's MetricX-24 without a reference, as google-research/metricx runs it. Extra: `metricx`."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import batched
from pathlib import Path
from pickle import UnpicklingError

import numpy as np

from qe_core.base.errors import QEError, require_extra
from qe_core.base.serialization import compute_checksum
from qe_core.clients.hub import download_snapshot

MAX_ERROR_SCORE = 25.0
MAX_INPUT_TOKENS = 1535  # the training length of 1536, less the end token, which MetricX does not read
TOKENIZER_REPOSITORY, TOKENIZER_FILE = "google/mt5-xl", "spiece.model"
_CONFIG_FILE, _WEIGHT_PATTERNS = "config.json", ("pytorch_model*.bin", "model*.safetensors")
_NAME = re.compile(r"metricx-24(-(?P<size>large|xl|xxl))?|(?P<repository>google/metricx-24-[\w.-]+)")
_BATCH_TOKENS = 4096


def is_metricx(name: str | Path) -> bool:
    """Whether `name` names MetricX-24, or is a directory in Hugging Face's layout."""
    return bool(_NAME.fullmatch(str(name))) or Path(name, _CONFIG_FILE).is_file()


class MetricX:
    """Runs on a CUDA device if there is one.

    Attributes:
        signature: Identifies the weights.
    """

    def __init__(self, name: str | Path) -> None:
        """`name` is a directory, "metricx-24", "metricx-24-xl", "metricx-24-xxl" or a repository."""
        require_extra("metricx", "huggingface_hub", "safetensors", "sentencepiece", "torch")
        import torch
        from safetensors import SafetensorError
        from safetensors.torch import load_file
        from sentencepiece import SentencePieceProcessor

        from qe_core.resources.neural.metricx.network import Mt5Regressor

        is_local = Path(name, _CONFIG_FILE).is_file()
        directory = Path(name) if is_local else _download_checkpoint(str(name))
        files = next(filter(None, (sorted(directory.glob(pattern)) for pattern in _WEIGHT_PATTERNS)), [])
        tokenizer_file = directory / TOKENIZER_FILE
        try:
            weights: dict[str, torch.Tensor] = {}
            for file in files:  # `weights_only` refuses a pickle that would run code
                is_pickle = file.suffix == ".bin"
                weights |= (
                    torch.load(file, "cpu", weights_only=True, mmap=True) if is_pickle else load_file(file)
                )
            config = json.loads((directory / _CONFIG_FILE).read_bytes())
            self._network = Mt5Regressor(config, weights, "cuda" if torch.cuda.is_available() else "cpu")
            self._network.predict([[0]])  # fails now if a weight is missing
            if not tokenizer_file.is_file():
                tokenizer_file = (
                    download_snapshot(TOKENIZER_REPOSITORY, None, [TOKENIZER_FILE]) / TOKENIZER_FILE
                )
            self._tokenizer = SentencePieceProcessor(model_file=str(tokenizer_file))
        except (OSError, LookupError, ValueError, RuntimeError, UnpicklingError, SafetensorError) as error:
            raise QEError(
                f"Cannot load MetricX-24 from {directory} ({repr(error)[:100]}). "
                f"It needs {_CONFIG_FILE}, all of {' or '.join(_WEIGHT_PATTERNS)}, and enough memory."
            ) from error
        revision = "".join(map(compute_checksum, files)) if is_local else directory.name
        self.signature = f"metricx-24:{hashlib.sha256(revision.encode()).hexdigest()[:12]}"

    def tokenize_pair(self, source: str, target: str) -> list[int]:
        return self._tokenizer.encode(f"source: {source} candidate: {target}")[:MAX_INPUT_TOKENS]

    def predict(self, sources: Sequence[str], targets: Sequence[str]) -> np.ndarray:
        """Return each pair's error score, from 0 to 25. A minor error counts about 1, and a major one 5."""
        inputs = [tuple(self.tokenize_pair(*texts)) for texts in zip(sources, targets, strict=True)]
        by_length = defaultdict(list)
        scores: dict[tuple[int, ...], float] = {}
        for token_ids in dict.fromkeys(inputs):
            by_length[len(token_ids)].append(token_ids)
        for length, sequences in by_length.items():
            for batch in batched(sequences, _BATCH_TOKENS // length, strict=False):
                scores.update(zip(batch, self._network.predict(batch), strict=True))
        return np.clip([scores[token_ids] for token_ids in inputs], 0, MAX_ERROR_SCORE)


def _download_checkpoint(name: str) -> Path:
    if not (match := _NAME.fullmatch(name)):
        raise QEError(
            f"{name} is not a MetricX-24 model. Give metricx-24, metricx-24-xl, metricx-24-xxl, "
            f"or a directory with {_CONFIG_FILE} and the weights."
        )
    repository = match["repository"] or f"google/metricx-24-hybrid-{match['size'] or 'large'}-v2p6"
    try:
        return download_snapshot(repository, None, [_CONFIG_FILE, _WEIGHT_PATTERNS[0]])
    except QEError:
        with suppress(QEError):
            return download_snapshot(repository, None, [_CONFIG_FILE, _WEIGHT_PATTERNS[1]])
        raise
