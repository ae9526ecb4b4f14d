"""Trains a damage head without labels, on good translations and corrupted copies of them."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from itertools import batched
from random import Random
from typing import Annotated, Any

import numpy as np
import pyarrow as pa
from msgspec import Meta

from qe_core.base.errors import QEError
from qe_core.base.languages import LanguagePair
from qe_core.data.corpora import Corpus
from qe_core.data.posts import read_posts
from qe_core.data.segments import make_row_segments
from qe_core.estimators.heads import DamageHead, compute_damage_odds, pool_row_odds
from qe_core.features import load_feature_groups
from qe_core.model.model import Model
from qe_core.predictors.predictor import Predictor
from qe_core.training.learners.cross_validation import fit_arrays
from qe_core.training.progress import ProgressReporter
from qe_core.training.synthetic.noise_injection import add_noise
from qe_core.training.synthetic.sentence_corruption import (
    CORRUPTIONS,
    NegativeSampler,
    Translation,
    apply_corruption,
    table_to_translations,
)

MIN_PARALLEL_ROWS = 20
_MAX_HELD_OUT_ROWS = 20_000
_CODES = list(dict.fromkeys(kind.code for kind in CORRUPTIONS.values()))
# The faults that are hardest to see get the most examples.
_SAMPLING_WEIGHTS = {
    "unrelated": 10,
    "cut_short": 3,
    "sentence_added": 3,
    "sentence_dropped": 2,
    "copied": 0.4,
    "looped": 0.4,
    "shuffled": 0.3,
}
_BATCH_SIZE = 8192
_MAX_USES_PER_ROW = 8  # so that a few typical rows are not memorized
_MAX_RECALL_ROWS = 1000  # calibration rows that are corrupted to measure recall


def split_parallel_corpus(
    parallel: Corpus, typical: Corpus, pairs: Iterable[LanguagePair]
) -> tuple[dict[LanguagePair, pa.Table], Corpus]:
    """Return each pair's held-out rows for the learner, and the remaining parallel text.

    Resources must not be built from the learner's rows, or those rows would have no unknown words.
    """
    held_out = {}
    for pair in filter(parallel.has_text_for, pairs):
        sorted_pair = LanguagePair(*sorted(pair))  # both directions hold out the same rows
        bitext = parallel.get_bitext(sorted_pair)
        if len(bitext) < MIN_PARALLEL_ROWS:
            raise QEError(
                f"The parallel text for {pair} has {len(bitext)} usable pairs, and training needs at least "
                f"{MIN_PARALLEL_ROWS}. Give more; a useful model takes ten thousand or so."
            )
        size = min(_MAX_HELD_OUT_ROWS, max(len(bitext) // 10, MIN_PARALLEL_ROWS // 2))
        rows = bitext.take(np.random.default_rng(0).choice(len(bitext), size, replace=False))
        held_out[pair] = Corpus({sorted_pair: rows}).get_bitext(pair)
    excluded = [*held_out.values(), *map(typical.get_bitext, held_out)]
    lines = [chunk for table in excluded for side in table for chunk in side.chunks]
    return held_out, parallel.exclude_lines(pa.concat_arrays(lines)) if lines else parallel


def train_damage_head(
    model: Model,
    pair: LanguagePair,
    held_out: pa.Table,
    typical: pa.Table,
    progress: ProgressReporter,
    *,
    features: Mapping[str, Any],
    learner: Mapping[str, Any],
    examples: Annotated[int, Meta(ge=4)],
    false_alarm_rate: Annotated[float, Meta(gt=0, lt=0.5)],
    least_odds: Annotated[float, Meta(ge=0)],
) -> DamageHead:
    """Train on `held_out` and `typical`, the in-domain translations that, if any, set the threshold."""
    rng = Random(0)
    feature_names = tuple(name for group in load_feature_groups(features) for name in group.features)
    general = _deduplicate(held_out)
    typical_train, calibration = _split_for_calibration(_deduplicate(typical))
    if len(calibration) < 1 / false_alarm_rate:
        general, calibration = _split_for_calibration(general)

    samples = []
    progress.update(f"Damaging translations for {pair}")
    for pool in filter(None, (general, typical_train)):
        count = min(examples // 2 // (1 + bool(typical_train)), _MAX_USES_PER_ROW * len(pool))
        samples += _generate_examples(model, pair, pool, count, rng)
    progress.update(f"Fitting the damage head for {pair}")
    matrix = _extract_features(model, pair, [translation for translation, _ in samples], feature_names)
    classes = np.array([code for _, code in samples])
    arrays = fit_arrays(learner, matrix, classes, np.arange(len(classes)), len(_CODES) + 1)
    predictor = Predictor(learner["kind"], feature_names, arrays)

    def predict_odds(translations: Sequence[Translation]) -> np.ndarray:
        return predict_row_odds(model, pair, predictor, _make_table(translations))

    # Calibration rows are often easier than real posts, so `least_odds` is a lower bound.
    threshold = max(np.quantile(predict_odds(calibration), 1 - false_alarm_rate, method="higher"), least_odds)
    sampler, recall = NegativeSampler(calibration), {}
    for kind in CORRUPTIONS:
        if corrupted := [
            bad
            for good in calibration[:_MAX_RECALL_ROWS]
            if (bad := apply_corruption(good, kind, sampler, rng))
        ]:
            recall[kind] = round(float((predict_odds(corrupted) > threshold).mean()), 3)
    results = {
        "examples": len(samples),
        "calibration_rows": len(calibration),
        "false_alarm_rate": false_alarm_rate,
        "recall": recall,
    }
    progress.log(
        f"Damage head, {pair}: at {false_alarm_rate:.1%} false alarms or fewer "
        f"on {len(calibration):,} held-out rows, it finds "
        + ", ".join(f"{share:.0%} of {kind.replace('_', ' ')}" for kind, share in recall.items())
    )
    return DamageHead(pair, predictor, _CODES, float(np.log(threshold)), results)


def predict_row_odds(model: Model, pair: LanguagePair, predictor: Predictor, table: pa.Table) -> np.ndarray:
    """An upper bound on the odds in scoring, which also discounts a copy that the checks accept."""
    segments = model.segment_posts(read_posts(table, pair), pair)
    probabilities = predictor.predict(model.extract_features(segments, pair, predictor.features))
    return pool_row_odds(compute_damage_odds(probabilities), segments.offsets)


def _deduplicate(table: pa.Table) -> list[Translation]:
    return list(dict.fromkeys(table_to_translations(table)))


def _split_for_calibration(translations: list[Translation]) -> tuple[list[Translation], list[Translation]]:
    """Split deterministically into two thirds for training and one third for calibration."""
    ordered = sorted(translations, key=lambda translation: zlib.crc32(translation.source.encode()))
    return ordered[len(ordered) // 3 :], ordered[: len(ordered) // 3]


def _generate_examples(
    model: Model, pair: LanguagePair, pool: list[Translation], count: int, rng: Random
) -> list[tuple[Translation, int]]:
    """Return about `count` good segments and as many corrupted ones, with their classes."""
    posts = []
    for index in range(count):
        parts = [pool[index % len(pool)], *rng.choices(pool, k=rng.choice((0, 0, 0, 0, 0, 0, 0, 1)))]
        post = Translation(*(" ".join(side) for side in zip(*parts, strict=True)))
        posts.append(add_noise(post, rng.choice(pool), rng))
    # Align the sentences, so that the learner is trained on segments like those of scoring.
    segments = model.segment_posts(read_posts(_make_table(posts), pair), pair)
    good = list(
        map(Translation, segments.source.get_group_texts(), segments.target.get_group_texts(), strict=True)
    )
    sampler = NegativeSampler(good)
    kinds = rng.choices(
        list(CORRUPTIONS), [_SAMPLING_WEIGHTS.get(kind, 1) for kind in CORRUPTIONS], k=len(good)
    )
    examples = [(translation, 0) for translation in good]
    for translation, kind in zip(good, kinds, strict=True):
        if corrupted := apply_corruption(translation, kind, sampler, rng):
            examples.append((corrupted, 1 + _CODES.index(CORRUPTIONS[kind].code)))
    return examples


def _make_table(translations: Sequence[Translation]) -> pa.Table:
    return pa.table(list(map(list, zip(*translations, strict=True))), ["source", "target"])


def _extract_features(
    model: Model, pair: LanguagePair, translations: Sequence[Translation], feature_names: Sequence[str]
) -> np.ndarray:
    posts = (
        read_posts(_make_table(batch), pair) for batch in batched(translations, _BATCH_SIZE, strict=False)
    )
    return np.concatenate(
        [model.extract_features(make_row_segments(batch), pair, feature_names) for batch in posts]
    )
