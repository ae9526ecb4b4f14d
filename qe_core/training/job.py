"""The training job: from a recipe and data to a model directory."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from qe_core.base.errors import QEError
from qe_core.base.labels import LabelSpec, infer_label_spec
from qe_core.base.languages import LanguagePair
from qe_core.config.recipe import Recipe
from qe_core.data import validation
from qe_core.data.posts import read_posts
from qe_core.evaluation.label_parsing import parse_label_values
from qe_core.evaluation.metrics import compute_spearman
from qe_core.features import FeatureGroup, count_required_entries, load_feature_groups
from qe_core.model.model import Model
from qe_core.model.persistence import open_model, save_model, stage_model_directory
from qe_core.resources import PARALLEL, ResourceSpec
from qe_core.resources.store import ResourceStore
from qe_core.resources.supervised.word_model import WORD_MODEL
from qe_core.training.builders.manager import ResourceManager
from qe_core.training.heads.damage_training import predict_row_odds, split_parallel_corpus, train_damage_head
from qe_core.training.heads.label_training import InsufficientLabelsError, LabelTrainer
from qe_core.training.progress import ProgressReporter
from qe_core.training.recipe_validation import validate_recipe
from qe_core.training.training_data import (
    TYPICAL,
    TrainingData,
    compute_input_fingerprints,
    group_labelled_rows,
    validate_training_data,
)

_DIRECTION_SAMPLE_SIZE = 1000
_MIN_CONTRARY_CORRELATION = 0.15
_REVERSED_LABEL_Z = 3  # standard errors by which the correlation is below zero


def train_model(
    recipe: Recipe,
    data: TrainingData,
    output_directory: Path,
    cache_directory: Path,
    progress: ProgressReporter,
) -> Model:
    """Train a model. `output_directory` changes only on success, and a rerun reuses `cache_directory`."""
    # The matrices are small: on a busy machine, threads that wait for each other cost ten times the work.
    with stage_model_directory(output_directory) as directory, threadpool_limits(1):
        job = TrainingJob(recipe, data, directory, cache_directory, progress)
        labels = job.infer_labels()
        job.add_damage_heads()
        job.validate_label_directions(labels)
        job.add_label_heads(labels, cache_directory)
        job.drop_unused_resources()
        save_model(job.model)
    return open_model(output_directory)


class TrainingJob:
    def __init__(
        self,
        recipe: Recipe,
        data: TrainingData,
        directory: Path,
        cache_directory: Path,
        progress: ProgressReporter,
    ) -> None:
        validate_recipe(recipe, data)
        self.model = Model(replace(recipe, corpora={}), ResourceStore(directory))
        self._data, self._progress = data, progress
        self._labelled = group_labelled_rows(data, progress)
        parallel, self._typical = data.get_corpus(PARALLEL), data.get_corpus(TYPICAL)
        self._pairs = list(self._labelled or parallel.parallel)
        validate_training_data(data, self._pairs, recipe)
        self.model.training_metadata |= compute_input_fingerprints(data, self._labelled)

        self._held_out, remaining = split_parallel_corpus(
            parallel, self._typical, self._pairs if recipe.damage else ()
        )
        self._resource_manager = ResourceManager(
            self.model, {**data.corpora, PARALLEL: remaining}, cache_directory, progress
        )
        for pair in self._pairs:
            if recipe.damage and pair not in self._held_out:
                self._copy_starter_resources(pair)

    def infer_labels(self) -> list[LabelSpec]:
        labels = []
        for name in self._data.labels:
            values = np.concatenate([parse_label_values(table, name) for table in self._labelled.values()])
            label = infer_label_spec(name, values[~np.isnan(values)], self.model.recipe.labels.get(name, {}))
            self._progress.log(
                f"{name}: {label.task}, and {label.better} is better. "
                f"If that is wrong, use --set labels.{name}.task=... or --set labels.{name}.better=..."
            )
            if label.task not in self.model.recipe.learners:
                raise QEError(
                    f"The recipe has no learner for {name}. Add [learners.{label.task}] with a `kind`."
                )
            labels.append(label)
        return labels

    def add_damage_heads(self) -> None:
        recipe = self.model.recipe
        settings = {pair: recipe.get_damage_settings(pair) for pair in self._held_out}
        specs = [*_list_resources(load_feature_groups(recipe.damage_features)), *WORD_MODEL.dependencies]
        self._build_resources(specs, list(self._held_out))
        for pair, rows in self._held_out.items():
            head = train_damage_head(
                self.model, pair, rows, self._typical.get_bitext(pair), self._progress, **settings[pair]
            )
            self.model.damage_heads.append(head)
            if pair not in self._labelled:  # otherwise it is built from the labelled rows
                posts = read_posts(pa.concat_tables([rows, self._typical.get_bitext(pair)]), pair)
                self._resource_manager.build_from_segments(
                    WORD_MODEL, pair, self.model.segment_posts(posts, pair), self.model.store
                )

    def validate_label_directions(self, labels: Sequence[LabelSpec]) -> None:
        """Check inferred label directions against the damage head: a wrong one would invert `qe_score`."""
        inferred = [label for label in labels if "better" not in self.model.recipe.labels.get(label.name, {})]
        for head in self.model.damage_heads if inferred else ():
            assert head.pair
            table = self._labelled[head.pair][:_DIRECTION_SAMPLE_SIZE]
            quality = -predict_row_odds(self.model, head.pair, head.predictor, table)
            for label in inferred:
                values = parse_label_values(table, label.name) * label.sign
                is_labelled = ~np.isnan(values)
                row_count = max(is_labelled.sum(), 1)
                threshold = -max(_MIN_CONTRARY_CORRELATION, _REVERSED_LABEL_Z / row_count**0.5)
                if (
                    is_labelled.any()
                    and compute_spearman(values[is_labelled], quality[is_labelled]) < threshold
                ):
                    raise QEError(
                        f"{label.name!r} was read as {label.better} is better, but such rows look worse. "
                        f"Say which it is: --set labels.{label.name}.better=lower (or higher)."
                    )

    def add_label_heads(self, labels: Sequence[LabelSpec], cache_directory: Path) -> None:
        """A pair whose labels are insufficient gets no label head. It is an error if no pair gets one."""
        heads, errors = [], []
        for trainer in list(self.make_label_trainers()):
            try:
                heads += [head for label in labels for head in trainer.train_heads(label, cache_directory)]
            except InsufficientLabelsError as error:
                errors.append(error)
        if errors and not heads:
            raise QEError(" ".join(map(str, errors)))
        for reason in errors:
            self._progress.log(f"Skipped the labels of one pair. {reason}")
        self.model.label_heads += sorted(heads, key=lambda head: labels.index(head.label))

    def make_label_trainers(self) -> Iterator[LabelTrainer]:
        for pair, table in self._labelled.items():
            groups = self._select_feature_groups(pair)
            if not groups:
                raise QEError(
                    f"No feature of the recipe can be computed for {pair}. Give --parallel text for it."
                )
            if incomplete_rows := validation.find_incomplete_rows(table, count_required_entries(groups)):
                self._progress.log(
                    f"Skipped {len(incomplete_rows):,} rows. {next(iter(incomplete_rows.values())).message}"
                )
                table = table.take(np.delete(np.arange(len(table)), list(incomplete_rows)))
            self._build_resources(_list_resources(groups), [pair])
            yield LabelTrainer(self.model, pair, table, groups, self._resource_manager, self._progress)

    def drop_unused_resources(self) -> None:
        """Delete the resources of feature groups that selection removed."""
        used: set[str] = set()

        def mark_used(spec: ResourceSpec, pair: LanguagePair) -> None:
            used.add(spec.get_path(pair))
            for dependency in spec.dependencies:
                mark_used(dependency, pair)

        for pair in self._pairs:
            specs = _list_resources(self.model.get_feature_groups([pair]))
            if self.model.store.contains(WORD_MODEL, pair):
                specs.append(WORD_MODEL)
            for spec in (*specs, *self.model.base_resources):
                mark_used(spec, pair)
        for directory in self.model.store.directory.glob("resources/*/*"):
            if directory.relative_to(self.model.store.directory).as_posix() not in used:
                shutil.rmtree(directory)

    def _build_resources(self, specs: list[ResourceSpec], pairs: list[LanguagePair]) -> None:
        optional = [
            (spec, pair)
            for pair in pairs
            for spec in self.model.base_resources
            if not self._resource_manager.find_missing_input(spec, pair)
        ]
        self._resource_manager.build_resources([(spec, pair) for pair in pairs for spec in specs] + optional)
        self._resource_manager.clean_up()

    def _select_feature_groups(self, pair: LanguagePair) -> list[FeatureGroup]:
        """Return the groups whose inputs exist. The others are logged and listed in the manifest."""
        groups_by_missing_input: dict[str | None, list[FeatureGroup]] = {}
        for group in load_feature_groups(self.model.recipe.features):
            groups_by_missing_input.setdefault(self._find_missing_input(group, pair), []).append(group)
        usable = groups_by_missing_input.pop(None, [])
        for missing_input, groups in groups_by_missing_input.items():
            names = [group.name for group in groups]
            feature_count = sum(len(group.features) for group in groups)
            self._progress.log(
                f"Left out without {missing_input}: {', '.join(names)} (features: {feature_count})."
            )
            self.model.training_metadata.setdefault("left_out", {}).setdefault(str(pair), {}).update(
                dict.fromkeys(names, missing_input)
            )
        return usable

    def _find_missing_input(self, group: FeatureGroup, pair: LanguagePair) -> str | None:
        table = self._labelled[pair]
        for name in group.columns:
            if name not in table.column_names:
                return f"the column {name}"
            if len(validation.find_incomplete_rows(table, {name: group.entry_count})) > len(table) / 2:
                return f"{group.entry_count} of {name} in most rows"
        missing_inputs = (
            self._resource_manager.find_missing_input(spec, pair) for spec in group.required_resources
        )
        return next(filter(None, missing_inputs), None)

    def _copy_starter_resources(self, pair: LanguagePair) -> None:
        """Without parallel text for `pair`, use the starter's resources and damage head."""
        starter = open_model("starter")
        heads = [head for head in starter.damage_heads if head.pair == pair]
        if not heads:
            raise QEError(
                f"The starter does not cover {pair}. Give --parallel text for it, or another --pair."
            )
        for spec in (*starter.base_resources, *_list_resources(starter.feature_groups)):
            if starter.store.contains(spec, pair) and not self.model.store.contains(spec, pair):
                path = spec.get_path(pair)
                shutil.copytree(starter.store.directory / path, self.model.store.directory / path)
        self.model.damage_heads += heads
        self.model.training_metadata["borrowed_from"] = starter.signature
        self._progress.log(
            f"With no --parallel text, {pair} uses the starter's resources and damage head (CC BY-SA)."
        )


def _list_resources(groups: Sequence[FeatureGroup]) -> list[ResourceSpec]:
    return [spec for group in groups for spec in group.required_resources]
