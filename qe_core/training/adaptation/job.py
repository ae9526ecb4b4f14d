"""Trains a model whose recipe has an `[adaptation]` table."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from qe_core.base.errors import QEError
from qe_core.base.labels import infer_label_spec
from qe_core.base.languages import LanguagePair
from qe_core.base.schema import SIDES
from qe_core.config.recipe import Recipe
from qe_core.data.posts import read_posts
from qe_core.estimators.adapter import ROW_INPUTS, Adapter, compute_adapter_inputs
from qe_core.estimators.cross_encoder import compute_segment_odds, count_source_characters
from qe_core.estimators.heads import RiskHead, pool_row_odds
from qe_core.evaluation.folds import FOLD_COUNT, assign_cv_groups
from qe_core.evaluation.label_parsing import parse_label_values
from qe_core.evaluation.significance import ONE_SIDED_CRITICAL_Z
from qe_core.features import FeatureGroup, load_feature_groups
from qe_core.features.general.cross_encoder import VECTOR_FEATURES
from qe_core.model.model import Model
from qe_core.model.persistence import open_model, save_model, stage_model_directory
from qe_core.model.routing import find_route
from qe_core.predictors.predictor import Predictor
from qe_core.resources import LABELLED
from qe_core.resources.store import ResourceStore
from qe_core.training.adaptation.fitting import (
    AdaptationSet,
    HeldOutResult,
    cross_validate_correction,
    fit_correction,
    predict_out_of_fold,
)
from qe_core.training.adaptation.settings import AdaptationSettings
from qe_core.training.builders.manager import ResourceManager
from qe_core.training.progress import ProgressReporter
from qe_core.training.recipe_validation import validate_recipe
from qe_core.training.training_data import (
    TrainingData,
    compute_input_fingerprints,
    group_labelled_rows,
    validate_training_data,
)

MIN_ROWS_PER_CLASS = 10
_BATCH_SIZE = 256
_REVERSED_LABEL_Z = 3  # standard errors by which the base model's AUC is below chance


def adapt_model(
    recipe: Recipe,
    data: TrainingData,
    output_directory: Path,
    cache_directory: Path,
    progress: ProgressReporter,
) -> Model:
    """Write the base model with a correction for the labelled pairs, or without one if it gains nothing."""
    with stage_model_directory(output_directory) as directory, threadpool_limits(1):
        job = AdaptationJob(recipe, data, directory, cache_directory, progress)
        examples = job.compute_examples()
        result = cross_validate_correction(examples, job.penalties)
        job.validate_label_direction(result)
        progress.log(
            f"AUC on held-out threads, {len(examples.is_bad):,} rows: {job.settings.base_model} "
            f"{result.base_auc:.3f}, adapted {result.adapted_auc:.3f}. "
            f"Gain: {result.gain:+.3f}, with a standard error of {result.standard_error:.3f}."
        )
        is_applied = job.settings.accepts(result)
        if is_applied:
            job.add_adapted_heads(examples)
        else:
            progress.log(f"There is no gain, so the model scores exactly as {job.settings.base_model} does.")
        if is_applied and result.gain <= ONE_SIDED_CRITICAL_Z * result.standard_error:
            progress.log(
                "There is no clear gain: chance could explain it. Label more rows before you use this model."
            )
        job.model.training_metadata["adaptation"] |= result._asdict() | {"is_applied": is_applied}
        save_model(job.model)
    return open_model(output_directory)


class AdaptationJob:
    """Copies the base model, builds the forum's resources, and computes the labelled rows' features."""

    def __init__(
        self, recipe: Recipe, data: TrainingData, directory: Path, cache: Path, progress: ProgressReporter
    ) -> None:
        validate_recipe(recipe, data)
        self.settings, self._progress = AdaptationSettings(**recipe.adaptation), progress
        tables = group_labelled_rows(data, progress)
        validate_training_data(data, tables, recipe)
        if len(data.labels) > 1:
            raise QEError(f"The recipe {recipe.name} learns one label. Give --label once.")
        self._label_name, base = data.labels[0], open_model(self.settings.base_model)
        if not base.risk_heads or "adaptation" in base.training_metadata:
            raise QEError(
                "adaptation.base_model must have a cross-encoder and not be adapted, like multilingual."
            )
        self._base_heads = dict(self._find_base_heads(base, tables))
        self._tables = {pair: self._drop_unlabelled_rows(tables[pair]) for pair in self._base_heads}
        self._tables = {pair: table for pair, table in self._tables.items() if len(table)}
        if not self._tables:
            raise QEError(f"No row has a {self._label_name!r} label in a pair that the base model supports.")
        self.table = pa.concat_tables(self._tables.values())  # in the order of `compute_examples`
        self._groups = assign_cv_groups(self.table)
        self._is_bad = self._parse_labels(recipe)

        shutil.copytree(base.store.directory / "resources", directory / "resources")
        metadata = {"base_model": base.signature, "data": compute_input_fingerprints(data, self._tables)}
        self.model = replace(
            base,
            recipe=replace(
                recipe, unit=base.recipe.unit, features=base.recipe.features | recipe.features, corpora={}
            ),
            store=ResourceStore(directory, base=base.store),
            training_metadata=base.training_metadata | {"adaptation": metadata},
        )
        groups = load_feature_groups(recipe.features)
        self._feature_names = self._build_resources(groups, data, cache)
        self.input_names = [*ROW_INPUTS, *(name for group in groups for name in group.features)]
        is_vector = np.isin(self.input_names, VECTOR_FEATURES)
        self.penalties = np.where(is_vector, self.settings.vector_penalty, self.settings.penalty)

    def compute_examples(self) -> AdaptationSet:
        inputs, logits = np.full((len(self.table), len(self.input_names)), np.nan), np.empty(len(self.table))
        log_lengths, done = np.empty(len(self.table)), 0
        for pair, table in self._tables.items():
            names, extract_features = self._feature_names[pair], self.model.make_feature_extractor(pair)
            for start in range(0, len(table), _BATCH_SIZE):
                self._progress.update("Computing features", done, len(self.table))
                batch = table[start : start + _BATCH_SIZE]
                segments, rows = (
                    self.model.segment_posts(read_posts(batch, pair), pair),
                    slice(done, done + len(batch)),
                )
                inputs[rows, self._get_columns(pair)] = compute_adapter_inputs(
                    segments, extract_features, names
                )
                odds = compute_segment_odds(self._base_heads[pair], segments, extract_features, ())
                logits[rows] = np.log(pool_row_odds(odds, segments.offsets))
                log_lengths[rows], done = np.log1p(count_source_characters(segments)), rows.stop
        # `qe_score` leaves length out, so the offset does too, and the correction can learn it.
        self._mean_log_length = float(log_lengths.mean())
        coefficients = [self._get_probability_coefficients(pair) for pair in self._tables]
        slopes, _, intercepts = np.repeat(coefficients, list(map(len, self._tables.values())), axis=0).T
        return AdaptationSet(inputs, slopes * logits + intercepts, self._is_bad, self._groups)

    def validate_label_direction(self, result: HeldOutResult) -> None:
        bad_count, row_count = self._is_bad.sum(), len(self._is_bad)
        standard_error = np.sqrt((row_count + 1) / (12 * bad_count * (row_count - bad_count)))
        is_inferred = "better" not in self.model.recipe.labels.get(self._label_name, {})
        if is_inferred and result.base_auc < 0.5 - _REVERSED_LABEL_Z * standard_error:
            raise QEError(
                f"The rows that {self._label_name!r} was read to call bad look better than the others. "
                f"Say which value is good: --set labels.{self._label_name}.better=lower (or higher)."
            )

    def add_adapted_heads(self, examples: AdaptationSet) -> None:
        """Give each labelled pair a head whose error probability is that of the corrected logit."""
        heads = {head.pair: head for head in self.model.risk_heads}
        arrays = fit_correction(examples, self.penalties)
        shift = self._fit_threshold_shift(
            examples, predict_out_of_fold(examples, self.penalties) + arrays["intercept"]
        )
        for pair in self._tables:
            coefficients, columns = self._get_probability_coefficients(pair), self._get_columns(pair)
            pair_arrays = {key: array[columns] if array.ndim else array for key, array in arrays.items()}
            # From the logit of the probability to the log-odds that `qe_score` is computed from.
            pair_arrays |= {key: pair_arrays[key] / coefficients[0] for key in ("weights", "intercept")}
            adapter = Adapter(Predictor("linear", self._feature_names[pair], pair_arrays))
            head = replace(
                self._base_heads[pair], pair=pair, probability_coefficients=coefficients, adapter=adapter
            )
            heads[pair] = replace(head, threshold=head.threshold + shift / coefficients[0])
        self.model.risk_heads = list(heads.values())

    def _fit_threshold_shift(self, examples: AdaptationSet, held_out_logits: np.ndarray) -> float:
        """Return the rise in the threshold's logit that flags no more good rows than the base model does."""
        thresholds = []
        for pair, table in self._tables.items():
            slope, _, intercept = self._get_probability_coefficients(pair)
            thresholds += [slope * self._base_heads[pair].threshold + intercept] * len(table)
        base_margins, margins, is_bad = (
            examples.base_logits - thresholds,
            held_out_logits - thresholds,
            examples.is_bad,
        )
        rate = max((base_margins[~is_bad] > 0).mean(), self.model.recipe.false_alarm_rate)
        shift = max(0.0, float(np.quantile(margins[~is_bad], 1 - rate, method="higher")))
        for name, flagged in ((self.settings.base_model, base_margins > 0), ("adapted", margins > shift)):
            recall, false_alarm_rate = flagged[is_bad].mean(), flagged[~is_bad].mean()
            self._progress.log(f"{name} flags {recall:.0%} of bad rows and {false_alarm_rate:.0%} of good.")
        return shift

    def _get_columns(self, pair: LanguagePair) -> np.ndarray:
        return np.flatnonzero(np.isin(self.input_names, (*ROW_INPUTS, *self._feature_names[pair])))

    def _get_probability_coefficients(self, pair: LanguagePair) -> list[float]:
        """Return those of the pair's base head, with length fixed at the labelled rows' mean."""
        odds_weight, length_weight, intercept = self._base_heads[pair].probability_coefficients
        return [odds_weight, 0.0, intercept + length_weight * self._mean_log_length]

    def _find_base_heads(
        self, base: Model, tables: dict[LanguagePair, pa.Table]
    ) -> Iterator[tuple[LanguagePair, RiskHead]]:
        for pair, table in tables.items():
            if route := find_route([base], pair):
                yield pair, next(head for head in base.risk_heads if head.pair == route.head_pair)
            else:
                self._progress.log(
                    f"Skipped {len(table):,} rows in {pair}, which the base model does not support."
                )

    def _drop_unlabelled_rows(self, table: pa.Table) -> pa.Table:
        return table.filter(~np.isnan(parse_label_values(table, self._label_name)))

    def _parse_labels(self, recipe: Recipe) -> np.ndarray:
        name, values = self._label_name, parse_label_values(self.table, self._label_name)
        label = infer_label_spec(name, values, recipe.labels.get(name, {}))
        if (class_count := len(np.unique(values))) != 2:
            raise QEError(
                f"The recipe {recipe.name} needs a label with two values, for good and bad, and {name!r} has "
                f"{class_count}. Convert it, or use the recipe fast."
            )
        is_bad = values * label.sign == (values * label.sign).min()
        bad_count, group_count = int(is_bad.sum()), len(np.unique(self._groups))
        if min(bad_count, len(values) - bad_count) < MIN_ROWS_PER_CLASS or group_count < FOLD_COUNT:
            raise QEError(
                f"There are {bad_count:,} bad and {len(values) - bad_count:,} good rows, from "
                f"{group_count:,} sources. Adaptation needs {MIN_ROWS_PER_CLASS} of each, from {FOLD_COUNT}."
            )
        self._progress.log(
            f"{name}: {label.better} is better, so {bad_count:,} of {len(values):,} rows are bad."
        )
        return is_bad

    def _build_resources(
        self, groups: list[FeatureGroup], data: TrainingData, cache: Path
    ) -> dict[LanguagePair, tuple[str, ...]]:
        """Return, for each pair, the features whose inputs exist."""
        # A language model that has read the labelled posts would score them unlike any new post.
        lines = pa.concat_arrays(
            [self.table[side].cast(pa.large_string()).combine_chunks() for side in SIDES]
        )
        corpora = {name: corpus.exclude_lines(lines) for name, corpus in data.corpora.items()}
        manager, feature_names = ResourceManager(self.model, corpora, cache, self._progress), {}
        if unusable := [group.name for group in groups if group.columns or LABELLED in _list_corpora(group)]:
            raise QEError(
                f"Adaptation cannot use the feature group {unusable[0]}. Remove it from [features]."
            )
        missing_inputs: dict[str, None] = {}
        for pair in self._tables:
            usable: list[str] = []
            for group in groups:
                specs = [
                    spec for spec in group.required_resources if not self.model.store.contains(spec, pair)
                ]
                missing = dict.fromkeys(
                    filter(None, (manager.find_missing_input(spec, pair) for spec in specs))
                )
                missing_inputs |= missing
                if not missing:
                    manager.build_resources((spec, pair) for spec in specs)
                    usable += group.features
            feature_names[pair] = tuple(usable)
        manager.clean_up()
        if missing_inputs:
            self._progress.log(
                f"Left out the features that need {', '.join(missing_inputs)}. "
                "Give text other than the labelled rows, like --corpus forum:fr=posts.txt."
            )
        return feature_names


def _list_corpora(group: FeatureGroup) -> list[str | None]:
    return [spec.corpus for spec in group.required_resources]
