"""The `[cross_encoder]` table of a recipe."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from qe_core.training.option_types import PositiveFloat, PositiveInt


class RatedFiles(Struct, frozen=True, forbid_unknown_fields=True):
    path: str  # a glob of Parquet files, relative to the data directory
    scale: Literal["error_spans", "direct_assessment", "critical_error", "reader_rating"]
    weight: PositiveFloat = 1.0  # the expected number of times that an epoch samples a row


class ParallelFiles(Struct, frozen=True, forbid_unknown_fields=True):
    path: str  # a glob of gzipped TSV files under a directory named for the pair, such as `en-de`
    weight: PositiveFloat = 1.0
    max_pairs: PositiveInt | None = None  # for each file


class Schedule(Struct, frozen=True, forbid_unknown_fields=True):
    """The learning rate warms up and decays over `seconds`, so a run fits the time on any hardware."""

    seconds: PositiveFloat
    learning_rate: PositiveFloat
    batch_tokens: PositiveInt
    dropout: Annotated[float, Meta(ge=0, lt=1)] = 0.0
    head_learning_rate: PositiveFloat = 4e-4  # of the parameters that are not pretrained
    # These trade accuracy for speed, which pays on a CPU.
    freeze_lower_layers: bool = False
    preferred_length: PositiveInt | None = (
        None  # a longer example is sampled in inverse proportion to its length
    )
    max_length: PositiveInt | None = None
    synthetic_weight: PositiveFloat = 1.0


class Distillation(Struct, frozen=True, forbid_unknown_fields=True):
    """A large teacher is fine-tuned and labels more examples. The student fits those while it is pruned."""

    teacher: str
    teacher_training: Schedule
    transfer_count: PositiveInt  # synthetic examples for the teacher to label
    labelling_seconds: PositiveFloat  # the time limit for that
    student_training: Schedule
    head_count: PositiveInt  # attention heads that pruning leaves in all layers together
    neuron_count: PositiveInt  # feed-forward neurons, likewise


class FinetuningSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """An encoder is a Hugging Face name or a directory. All must use XLM-R's vocabulary."""

    rated: Annotated[tuple[RatedFiles, ...], Meta(min_length=1)]
    parallel: Annotated[tuple[ParallelFiles, ...], Meta(min_length=1)]
    synthetic_count: PositiveInt
    encoders: Annotated[tuple[str, ...], Meta(min_length=1)]  # each is trained; held-out documents choose one
    layer_count: PositiveInt  # the first layers of an encoder are kept
    training: Schedule
    base_model: str  # the built-in model whose KenLM and lexical resources the heads of its pairs use
    languages: tuple[str, ...]  # those that the model accepts
    distillation: Distillation | None = None
    held_out_share: Annotated[float, Meta(gt=0, lt=1)] = 0.08
    calibration_count: PositiveInt = 120  # held-out rows of each rated set and pair, at most
