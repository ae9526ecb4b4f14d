"""The stages from data to a fine-tuned network. Each keeps its result in a work directory, and runs once."""

import json
import math
import shutil
import time
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import torch
from safetensors.torch import load_file

from qe_core.base.atomic import write_atomically
from qe_core.clients.hub import download_snapshot
from qe_core.resources.neural.cross_encoder.embeddings import QuantizedEmbeddings
from qe_core.resources.neural.cross_encoder.tokenizer import TOKENIZER_FILE
from qe_core.training.finetuning import network as network_files
from qe_core.training.finetuning.batching import DEVICE, DeviceDataset
from qe_core.training.finetuning.examples.dataset import load_shards, save_shard
from qe_core.training.finetuning.examples.generation import Split, write_split
from qe_core.training.finetuning.examples.parallel import read_parallel_text
from qe_core.training.finetuning.examples.rated_rows import read_rated_rows
from qe_core.training.finetuning.network import CrossEncoderNetwork
from qe_core.training.finetuning.settings import Distillation, FinetuningSettings, Schedule
from qe_core.training.finetuning.trainer import CURVE_FILE, WEIGHTS_FILE, train_network
from qe_core.training.progress import ProgressReporter

_VALIDATION_SYNTHETIC_SHARE = 0.02
_RATED_TRANSFER_WEIGHT = 2  # real errors are scarce, so distillation repeats them


def fetch_encoder(name: str) -> Path:
    """Return the directory `name`, or download the Hugging Face model of that name."""
    if Path(name).is_dir():
        return Path(name)
    files = [network_files.WEIGHTS_FILE, network_files.CONFIG_FILE, TOKENIZER_FILE]
    return download_snapshot(name, None, files)


def write_vocabulary(encoder_directory: Path, output_directory: Path) -> None:
    """Write the tokenizer and the quantized word embeddings of a pretrained encoder."""
    output_directory.mkdir(parents=True, exist_ok=True)
    table = load_file(encoder_directory / network_files.WEIGHTS_FILE)[network_files.WORD_EMBEDDINGS]
    QuantizedEmbeddings.quantize(table.float().numpy()).save(output_directory)
    shutil.copyfile(encoder_directory / TOKENIZER_FILE, output_directory / TOKENIZER_FILE)


class FinetuningRun:
    def __init__(
        self, settings: FinetuningSettings, work_directory: Path, progress: ProgressReporter
    ) -> None:
        self._settings, self._directory, self._progress = settings, work_directory, progress
        self.rated_path, self.parallel_path = (
            work_directory / "rated.parquet",
            work_directory / "parallel.parquet",
        )
        # cuDNN's attention plans again for every new sequence length.
        torch.backends.cuda.enable_cudnn_sdp(False)
        torch.manual_seed(0)

    def run_stages(self, data_directory: Path) -> str:
        """Run the stages that have no result yet, and return the name of the one with the final network."""
        settings, distillation = self._settings, self._settings.distillation
        self.read_data(data_directory)
        if not (distillation and self._is_trained("student")):
            for index in range(len(settings.encoders)):
                self._train_pretrained(f"encoder-{index}", settings.layer_count, settings.training)
            if distillation:
                self._train_pretrained("teacher", None, distillation.teacher_training)
                self._label_transfer_set(distillation)
                self._distill_student(distillation)
        return "student" if distillation else f"encoder-{self._select_encoder()}"

    def read_data(self, data_directory: Path) -> None:
        if self.parallel_path.exists():
            return
        self._directory.mkdir(parents=True, exist_ok=True)
        settings = self._settings
        pq.write_table(
            read_rated_rows(settings.rated, data_directory, settings.held_out_share), self.rated_path
        )
        with write_atomically(self.parallel_path) as temporary_path:
            pq.write_table(read_parallel_text(settings.parallel, data_directory), temporary_path)
        write_vocabulary(fetch_encoder(settings.encoders[0]), self._directory / "vocabulary")

    def _generate_examples(self, split: Split, synthetic_count: int) -> None:
        self._progress.update(f"Generating the {split} examples")
        rated, parallel = (pq.read_table(path).to_pylist() for path in (self.rated_path, self.parallel_path))
        write_split(
            split, rated, parallel, synthetic_count, self._directory / "vocabulary", self._directory / split
        )

    def _is_trained(self, stage: str) -> bool:
        return (self._directory / stage / WEIGHTS_FILE).exists()

    def _train_pretrained(self, stage: str, layer_count: int | None, schedule: Schedule) -> None:
        if self._is_trained(stage):
            return
        self._generate_examples("training", self._settings.synthetic_count)
        pretrained = self.get_pretrained_directory(stage)
        network, dataset = (
            CrossEncoderNetwork.from_pretrained(pretrained, layer_count),
            self._load_split("training"),
        )
        train_network(
            network, pretrained, dataset, self._validation, schedule, self._directory / stage, self._progress
        )

    def _label_transfer_set(self, distillation: Distillation) -> None:
        """Add the teacher's outputs to shards, those of rated rows first, until the time limit."""
        output = self._directory / "labelled"
        if (marker := output / "complete").exists():
            return
        output.mkdir(exist_ok=True)
        self._generate_examples("transfer", distillation.transfer_count)
        teacher = self.load_network("teacher").to(
            DEVICE, torch.bfloat16 if DEVICE == "cuda" else torch.float32
        )
        paths = [*self._directory.glob("training/rated-*.npz"), *self._directory.glob("transfer/*.npz")]
        self._progress.update("Labelling examples with the teacher")
        deadline = time.monotonic() + distillation.labelling_seconds
        # Synthetic shards are numbered in each language, so this order takes the languages in turn.
        for path in sorted(paths, key=lambda path: (path.name.startswith("synthetic"), path.name)):
            if not (output_path := output / f"{path.parent.name}-{path.name}").exists():
                shard = load_shards([path])
                shard["weights"] *= _RATED_TRANSFER_WEIGHT if path.name.startswith("rated") else 1
                sentence, tokens = DeviceDataset(shard).predict(teacher)
                save_shard(shard | {"teacher_sentence": sentence, "teacher_tokens": tokens}, output_path)
            if time.monotonic() > deadline:
                break
        marker.touch()
        self._progress.log(f"The teacher labelled {len(list(output.glob('*.npz')))} of {len(paths)} shards.")

    def _distill_student(self, distillation: Distillation) -> None:
        train_network(
            self.load_network(f"encoder-{self._select_encoder()}"),
            self.get_pretrained_directory("student"),
            self._load_split("labelled"),
            self._validation,
            distillation.student_training,
            self._directory / "student",
            self._progress,
            pruned_size=(distillation.head_count, distillation.neuron_count),
        )

    def get_pretrained_directory(self, stage: str) -> Path:
        """`stage` is `teacher`, `student` or `encoder-N`."""
        if stage == "teacher" and self._settings.distillation:
            return fetch_encoder(self._settings.distillation.teacher)
        index = self._select_encoder() if stage == "student" else int(stage.removeprefix("encoder-"))
        return fetch_encoder(self._settings.encoders[index])

    def load_network(self, stage: str) -> CrossEncoderNetwork:
        state = load_file(self._directory / stage / WEIGHTS_FILE)
        return CrossEncoderNetwork.from_state(state, self.get_pretrained_directory(stage))

    def _select_encoder(self) -> int:
        curves = [
            self._directory / f"encoder-{index}" / CURVE_FILE for index in range(len(self._settings.encoders))
        ]
        points = [json.loads(curve.read_text().splitlines()[-1]) for curve in curves]
        return int(np.argmax([point["rated_auc"] + point["synthetic_auc"] for point in points]))

    @cached_property
    def _validation(self) -> DeviceDataset:
        self._generate_examples(
            "validation", math.ceil(self._settings.synthetic_count * _VALIDATION_SYNTHETIC_SHARE)
        )
        return self._load_split("validation")

    def _load_split(self, name: str) -> DeviceDataset:
        return DeviceDataset(load_shards((self._directory / name).glob("*.npz")))
