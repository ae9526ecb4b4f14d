"""Trains a model whose recipe has a `[cross_encoder]` table."""

import hashlib
from dataclasses import replace
from pathlib import Path

import msgspec
import pyarrow.parquet as pq

from qe_core.base.errors import QEError, require_extra
from qe_core.base.languages import UNKNOWN_LANGUAGE, LanguagePair
from qe_core.base.serialization import compute_checksum
from qe_core.config.recipe import Recipe
from qe_core.model.model import Model
from qe_core.model.persistence import open_model, save_model, stage_model_directory
from qe_core.resources.neural.cross_encoder import CROSS_ENCODER
from qe_core.resources.neural.cross_encoder.runtime import GRAPH_FILE
from qe_core.resources.store import ResourceStore
from qe_core.resources.supervised.damage_predictor import DAMAGE_PREDICTOR, DamagePredictor
from qe_core.training.finetuning.examples.calibration import sample_calibration_rows
from qe_core.training.finetuning.examples.rated_rows import find_files
from qe_core.training.finetuning.settings import FinetuningSettings
from qe_core.training.heads.risk_training import train_risk_heads
from qe_core.training.progress import ProgressReporter


def train_cross_encoder_model(
    recipe: Recipe, data_directory: Path, output: Path, cache: Path, progress: ProgressReporter
) -> Model:
    """Fine-tune the network, and fit its heads. A rerun resumes from the stages that `cache` holds."""
    settings = parse_settings(recipe)
    require_extra("finetuning", "torch", "onnx", "safetensors", "huggingface_hub")
    from qe_core.training.finetuning.export import export_network
    from qe_core.training.finetuning.stages import FinetuningRun, write_vocabulary

    base, work_directory = (
        open_model(settings.base_model),
        get_work_directory(settings, data_directory, cache),
    )
    with stage_model_directory(output) as directory:
        progress.log(f"Examples, checkpoints and learning curves are kept in {work_directory}")
        run = FinetuningRun(settings, work_directory, progress)
        stage = run.run_stages(data_directory)
        encoder_directory = directory / CROSS_ENCODER.get_path(
            LanguagePair(UNKNOWN_LANGUAGE, UNKNOWN_LANGUAGE)
        )
        write_vocabulary(run.get_pretrained_directory(stage), encoder_directory)
        export_network(run.load_network(stage), encoder_directory / GRAPH_FILE)

        model = Model(replace(recipe, cross_encoder={}), ResourceStore(directory, base=base.store))
        model.training_metadata |= {
            "languages": list(settings.languages),
            "base_model": {"name": settings.base_model, "signature": base.signature},
        }
        for head in base.damage_heads:
            if head.pair:
                DamagePredictor(head.predictor, head.kinds).save(
                    directory / DAMAGE_PREDICTOR.get_path(head.pair)
                )
        rated, parallel = (pq.read_table(path).to_pylist() for path in (run.rated_path, run.parallel_path))
        rows = sample_calibration_rows(
            rated, parallel, settings.calibration_count, work_directory / "vocabulary"
        )
        model.risk_heads = train_risk_heads(model, rows, [pair for pair in base.pairs if pair], progress)
        save_model(model)
    return open_model(output)


def parse_settings(recipe: Recipe) -> FinetuningSettings:
    try:
        return msgspec.convert(recipe.cross_encoder, FinetuningSettings)
    except msgspec.ValidationError as error:
        raise QEError(
            f"The recipe's [cross_encoder] is invalid: {error}. See docs/multilingual.md."
        ) from None


def get_work_directory(settings: FinetuningSettings, data_directory: Path, cache: Path) -> Path:
    """Return a directory named for the data and for the settings that the network depends on."""
    patterns = [entry.path for entry in settings.rated] + [entry.path for entry in settings.parallel]
    checksums = [
        compute_checksum(path) for pattern in patterns for path in find_files(data_directory, pattern)
    ]
    network_settings = msgspec.structs.replace(settings, base_model="", languages=(), calibration_count=1)
    return (
        cache
        / "finetuning"
        / hashlib.sha256(msgspec.json.encode([network_settings, checksums])).hexdigest()[:16]
    )
