"""The training loss, and the held-out metrics."""

import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from torch import nn
from torch.nn import functional

from qe_core.resources.neural.cross_encoder.outputs import SENTENCE_OUTPUTS
from qe_core.training.finetuning.batching import Batch, DeviceDataset
from qe_core.training.finetuning.examples.dataset import NO_KIND
from qe_core.training.finetuning.examples.example import SYNTHETIC_GROUP
from qe_core.training.finetuning.network import CrossEncoderNetwork, NetworkOutput

_OUTPUT_COUNT = len(SENTENCE_OUTPUTS)
_SEVERITY_WEIGHT, _KIND_WEIGHT, _TOKEN_WEIGHT = 0.7, 0.2, 3.0
# Of the labels' loss, where a teacher's outputs are also fitted.
_LABEL_WEIGHT_IN_DISTILLATION = 0.25
_LOGIT_WEIGHTS = (0.15, 1.5, 0.05)
_MIN_ERROR_COUNT = 15


class Objective(nn.Module):
    """Raters differ in strictness, so each group learns a slope and a bias on `major` and `severity`."""

    def __init__(self, dataset: DeviceDataset) -> None:
        super().__init__()
        self._tensors = dataset.tensors
        self.log_slopes = nn.Parameter(torch.zeros(len(dataset.group_names), 2))
        self.biases = nn.Parameter(torch.zeros(len(dataset.group_names), 2))

    def forward(self, output: NetworkOutput, batch: Batch) -> torch.Tensor:
        loss = self._compute_label_loss(output, batch)
        if "teacher_sentence" in self._tensors:
            return _LABEL_WEIGHT_IN_DISTILLATION * loss + self._compute_distillation_loss(output, batch)
        return loss

    def _compute_label_loss(self, output: NetworkOutput, batch: Batch) -> torch.Tensor:
        groups, kinds, labels = (
            self._tensors[name][batch.examples] for name in ("groups", "kinds", "labels")
        )
        # A product with one-hot rows has a faster backward pass than indexing with repeated indices.
        selector = (groups[:, None] == torch.arange(len(self.biases), device=groups.device)).float()
        scaled = output.sentence[:, :2] * (selector @ self.log_slopes).exp() + selector @ self.biases
        severity_loss = functional.smooth_l1_loss(scaled[:, 1], labels[:, 1].nan_to_num(), reduction="none")
        kind_loss = functional.cross_entropy(
            output.sentence[:, _OUTPUT_COUNT:], kinds, ignore_index=NO_KIND, reduction="none"
        )
        sentence_loss = (
            _compute_cross_entropy(scaled[:, 0], labels[:, 0])
            + _SEVERITY_WEIGHT * severity_loss * labels[:, 1].isfinite()
            + 0.5 * _compute_cross_entropy(output.sentence[:, 2], labels[:, 2])
            + _KIND_WEIGHT * kind_loss
        )
        token_loss = _compute_cross_entropy(
            output.tokens, self._tensors["token_labels"][batch.tokens].float()
        )
        return sentence_loss.mean() + _TOKEN_WEIGHT * token_loss.mean()

    def _compute_distillation_loss(self, output: NetworkOutput, batch: Batch) -> torch.Tensor:
        teacher, student = self._tensors["teacher_sentence"][batch.examples], output.sentence
        errors = functional.smooth_l1_loss(
            student[:, :_OUTPUT_COUNT], teacher[:, :_OUTPUT_COUNT], reduction="none"
        )
        kind_loss = functional.cross_entropy(
            student[:, _OUTPUT_COUNT:], teacher[:, _OUTPUT_COUNT:].softmax(dim=-1), reduction="none"
        )
        sentence_loss = (
            _compute_cross_entropy(student[:, 0], teacher[:, 0].sigmoid())
            + 0.5 * _compute_cross_entropy(student[:, 2], teacher[:, 2].sigmoid())
            + sum(weight * errors[:, index] for index, weight in enumerate(_LOGIT_WEIGHTS))
            + _KIND_WEIGHT * kind_loss * teacher[:, 0].sigmoid()
        )
        teacher_tokens = self._tensors["teacher_tokens"][batch.tokens].float()
        token_loss = _compute_cross_entropy(output.tokens, teacher_tokens.sigmoid())
        token_error = functional.smooth_l1_loss(output.tokens, teacher_tokens)
        return sentence_loss.mean() + 2 * _TOKEN_WEIGHT * token_loss.mean() + 0.2 * token_error


def _compute_cross_entropy(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """Return the binary cross-entropy, which is 0 where the label is NaN."""
    losses = functional.binary_cross_entropy_with_logits(logits, labels.nan_to_num(), reduction="none")
    return losses * labels.isfinite()


def evaluate_network(network: CrossEncoderNetwork, validation: DeviceDataset) -> dict[str, float]:
    """Return the ROC AUC of major errors: the mean over the rated groups, and on synthetic examples."""
    scores, is_error = validation.predict(network)[0][:, 0], validation.arrays["labels"][:, 0] >= 0.5
    areas = {
        name.decode(): float(roc_auc_score(is_error[rows], scores[rows]))
        for index, name in enumerate(validation.group_names)
        if _MIN_ERROR_COUNT <= is_error[rows := validation.group_ids == index].sum() < rows.sum()
    }
    synthetic_area = areas.pop(SYNTHETIC_GROUP, 0.5)
    return {"rated_auc": float(np.mean([*areas.values()] or [0.5])), "synthetic_auc": synthetic_area}
