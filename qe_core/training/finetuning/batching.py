"""Holds a dataset on the training device and cuts it into batches of equal-length sequences."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch

from qe_core.base.errors import QEError
from qe_core.training.finetuning.examples.dataset import Dataset
from qe_core.training.finetuning.examples.example import SYNTHETIC_GROUP
from qe_core.training.finetuning.network import CrossEncoderNetwork, NetworkOutput
from qe_core.training.finetuning.settings import Schedule

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
_PREDICTION_BATCH_TOKENS = 65_536 if DEVICE == "cuda" else 2048


class Batch(NamedTuple):
    examples: torch.Tensor  # indices into the arrays with an entry for each example
    tokens: torch.Tensor  # shape (batch, length): indices into the arrays with an entry for each token


class DeviceDataset:
    def __init__(self, arrays: Dataset) -> None:
        self.arrays, self.lengths = arrays, arrays["lengths"]
        self.group_names, self.group_ids = np.unique(arrays["groups"], return_inverse=True)
        numeric = arrays | {"groups": self.group_ids, "offsets": np.cumsum(self.lengths) - self.lengths}
        self.tensors = {name: torch.from_numpy(array).to(DEVICE) for name, array in numeric.items()}

    def __len__(self) -> int:
        return len(self.lengths)

    def iterate_batches(
        self, indices: np.ndarray, batch_tokens: int, rng: np.random.Generator
    ) -> Iterator[Batch]:
        """Yield every entry of `indices` once, in shuffled batches of at most about `batch_tokens` tokens."""
        indices = rng.permutation(indices)
        indices = indices[np.argsort(self.lengths[indices], kind="stable")]
        lengths, starts, counts = np.unique(self.lengths[indices], return_index=True, return_counts=True)
        ranges = []
        for length, start, count in zip(lengths.tolist(), starts.tolist(), counts.tolist(), strict=True):
            batch_count = min(count, -(-count * length // batch_tokens))
            bounds = [start + count * part // batch_count for part in range(batch_count + 1)]
            ranges += [(bounds[part], bounds[part + 1], length) for part in range(batch_count)]
        device_indices = torch.from_numpy(indices).to(DEVICE)
        for choice in rng.permutation(len(ranges)):
            start, stop, length = ranges[choice]
            examples = device_indices[start:stop]
            yield Batch(
                examples, self.tensors["offsets"][examples, None] + torch.arange(length, device=DEVICE)
            )

    def iterate_epochs(self, schedule: Schedule, rng: np.random.Generator) -> Iterator[Batch]:
        """Yield batches without end. An epoch has each example as often as its weight, rounded at random."""
        is_synthetic = self.arrays["groups"] == SYNTHETIC_GROUP.encode()
        weights = self.arrays["weights"] * np.where(is_synthetic, schedule.synthetic_weight, 1)
        weights *= np.minimum(1, (schedule.preferred_length or np.inf) / self.lengths)
        weights *= self.lengths < (schedule.max_length or np.inf)
        if not weights.any():
            raise QEError(
                f"No training example has fewer tokens than max_length = {schedule.max_length}. Raise it."
            )
        while True:
            repeats = (weights + rng.random(len(self))).astype(np.int64)
            yield from self.iterate_batches(
                np.repeat(np.arange(len(self)), repeats), schedule.batch_tokens, rng
            )

    def run_network(self, network: CrossEncoderNetwork, batch: Batch) -> NetworkOutput:
        # A network that is already in bfloat16 is faster without autocast's float32 normalization.
        use_autocast = DEVICE == "cuda" and network.position_embeddings.dtype == torch.float32
        with torch.autocast(DEVICE, torch.bfloat16, enabled=use_autocast):
            return network(
                self.tensors["token_ids"][batch.tokens], self.tensors["target_starts"][batch.examples]
            )

    @torch.no_grad()
    def predict(self, network: CrossEncoderNetwork) -> tuple[np.ndarray, np.ndarray]:
        """Return the sentence outputs of every example, and the logit of every token."""
        network.eval()
        sentence = torch.zeros(len(self), network.sentence_head.out_features, device=DEVICE)
        tokens = torch.zeros(len(self.arrays["token_ids"]), device=DEVICE)
        for batch in self.iterate_batches(
            np.arange(len(self)), _PREDICTION_BATCH_TOKENS, np.random.default_rng(0)
        ):
            sentence[batch.examples], tokens[batch.tokens] = self.run_network(network, batch)
        return sentence.cpu().numpy(), tokens.half().cpu().numpy()
