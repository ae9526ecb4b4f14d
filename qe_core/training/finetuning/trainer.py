"""The training loop. It is limited by time, and resumes from its last checkpoint."""

import json
from pathlib import Path
from time import monotonic

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import nn

from qe_core.base.atomic import write_atomically
from qe_core.training.finetuning.batching import DEVICE, DeviceDataset
from qe_core.training.finetuning.network import CrossEncoderNetwork
from qe_core.training.finetuning.objective import Objective, evaluate_network
from qe_core.training.finetuning.pruning import Pruner
from qe_core.training.finetuning.settings import Schedule
from qe_core.training.progress import ProgressReporter

WEIGHTS_FILE, CURVE_FILE = "weights.safetensors", "curve.jsonl"
_CHECKPOINT_FILE = "checkpoint.safetensors"
_MAX_CHECKPOINT_SECONDS = 1800
_WARMUP_SHARE = 0.05
_RESTART_WARMUP_STEPS = 30  # after the optimizer is rebuilt
_SCALE_RATE_FACTOR = 5  # the learning rate of the label scales, over that of the heads


def train_network(
    network: CrossEncoderNetwork,
    pretrained_directory: Path,
    dataset: DeviceDataset,
    validation: DeviceDataset,
    schedule: Schedule,
    output_directory: Path,
    reporter: ProgressReporter,
    *,
    checkpoint_count: int = 5,
    pruned_size: tuple[int, int] | None = None,
) -> None:
    """Train `network`, or the checkpoint in `output_directory` if there is one, and write `WEIGHTS_FILE`.

    Each checkpoint adds the held-out metrics to `CURVE_FILE`. `pruned_size` is the final number of attention
    heads and of feed-forward neurons.
    """
    output_directory.mkdir(parents=True, exist_ok=True)
    checkpoint_path, objective = output_directory / _CHECKPOINT_FILE, Objective(dataset).to(DEVICE)
    progress, token_count = 0.0, 0
    if checkpoint_path.exists():
        state = load_file(checkpoint_path)
        network = CrossEncoderNetwork.from_state(state, pretrained_directory)
        objective.load_state_dict(state, strict=False)
        progress, token_count = state["progress"].item(), int(state["token_count"])
    network.to(DEVICE).train()
    for layer in network.get_layers():
        layer.dropout.p = schedule.dropout
    if schedule.freeze_lower_layers:
        network.position_embeddings.requires_grad_(False)
        for module in (network.embedding_norm, *network.get_layers()[: network.lower_layer_count]):
            module.requires_grad_(False)
    pruner = Pruner(network, *pruned_size, progress) if pruned_size else None
    optimizer, step = _create_optimizer(network, objective, schedule), 0
    batches = dataset.iterate_epochs(schedule, np.random.default_rng(token_count))

    while progress < 1:
        start_time = monotonic() - progress * schedule.seconds
        checkpoint_progress = min(1, progress + _MAX_CHECKPOINT_SECONDS / schedule.seconds)
        checkpoint_progress = min(
            checkpoint_progress, (int(progress * checkpoint_count) + 1) / checkpoint_count
        )
        losses = []
        reporter.update(f"Training the {output_directory.name}", round(100 * progress), 100)
        while progress < checkpoint_progress:
            batch, step = next(batches), step + 1
            factor = min(progress / _WARMUP_SHARE, (1 - progress) / (1 - _WARMUP_SHARE))
            for group in optimizer.param_groups:
                group["lr"] = group["peak_lr"] * factor * min(1, step / _RESTART_WARMUP_STEPS)
            loss = objective(dataset.run_network(network, batch), batch)
            # A rare length leaves a small batch, whose gradient must not count as much as a full one's.
            (loss * min(1, batch.tokens.numel() / schedule.batch_tokens)).backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            if pruner:
                pruner.record_gradients()
            optimizer.step()
            optimizer.zero_grad()
            losses.append(loss.detach())
            token_count += batch.tokens.numel()
            progress = (monotonic() - start_time) / schedule.seconds
            if pruner and pruner.prune_if_due(progress):
                optimizer, step = _create_optimizer(network, objective, schedule), 0
        point = {"seconds": progress * schedule.seconds, "tokens": token_count}
        point |= {"loss": torch.stack(losses).mean().item()} | evaluate_network(network, validation)
        network.train()
        _record_point(point, output_directory, reporter)
        if progress < 1:
            counters = {"progress": torch.tensor(progress), "token_count": torch.tensor(token_count)}
            with write_atomically(checkpoint_path) as temporary_path:
                save_file(network.state_dict() | objective.state_dict() | counters, temporary_path)
    network.save_weights(output_directory / WEIGHTS_FILE)
    checkpoint_path.unlink(missing_ok=True)


def _record_point(point: dict[str, float], output_directory: Path, reporter: ProgressReporter) -> None:
    line = json.dumps({name: round(value, 4) for name, value in point.items()})
    reporter.log(f"{output_directory.name}: {line}")
    with (output_directory / CURVE_FILE).open("a") as curve:
        print(line, file=curve)


def _create_optimizer(
    network: CrossEncoderNetwork, objective: Objective, schedule: Schedule
) -> torch.optim.AdamW:
    new: list[torch.nn.Parameter] = []
    pretrained: list[torch.nn.Parameter] = []
    for name, parameter in network.named_parameters():
        (new if "_head" in name or name == "target_embedding" else pretrained).append(parameter)
    groups = [
        {"params": pretrained, "peak_lr": schedule.learning_rate},
        {"params": new, "peak_lr": schedule.head_learning_rate},
        {
            "params": list(objective.parameters()),
            "peak_lr": _SCALE_RATE_FACTOR * schedule.head_learning_rate,
            "weight_decay": 0.1,
        },
    ]
    return torch.optim.AdamW(groups, betas=(0.9, 0.98), eps=1e-6, weight_decay=0.01, fused=True)
