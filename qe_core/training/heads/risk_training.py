"""Fits and calibrates the risk heads, on rows that the cross-encoder was not trained on."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_recall_curve, roc_auc_score

from qe_core.base.errors import QEError
from qe_core.base.languages import LanguagePair
from qe_core.data.posts import read_posts
from qe_core.data.segments import Segments
from qe_core.estimators.cross_encoder import count_source_characters
from qe_core.estimators.error_spans import compute_token_logits
from qe_core.estimators.heads import RiskHead, compute_damage_odds, pool_row_odds
from qe_core.features.general.cross_encoder import OUTPUT_FEATURES, encode_segments
from qe_core.model.model import Model
from qe_core.model.routing import group_rows_by_pair
from qe_core.predictors.numerics import Arrays, fit_scaler, standardize
from qe_core.predictors.predictor import Predictor
from qe_core.resources.neural.cross_encoder import CROSS_ENCODER
from qe_core.resources.neural.cross_encoder.outputs import GROSS_KINDS
from qe_core.training.finetuning.examples.calibration import DAMAGED_GROUP
from qe_core.training.finetuning.examples.example import SYNTHETIC_GROUP
from qe_core.training.finetuning.examples.rated_rows import MINOR_SPAN_LABEL
from qe_core.training.progress import ProgressReporter

_SYNTHETIC_WEIGHT = 0.25  # the share of synthetic rows in a head's loss
_MIN_BAD_ROWS = 15  # for a group to have an AUC
_LENGTH_BIN_EDGES = (30, 60, 120, 240)  # source characters
_FINE_PENALTY, _GROSS_PENALTY = 10.0, 1.0  # L2, on standardized features
_GROSS_ALARM_SHARE, _MAX_GROSS_RECALL = 0.4, 0.94


@dataclass(frozen=True)
class _PairRows:
    pair: LanguagePair
    segments: Segments


def train_risk_heads(
    model: Model, table: pa.Table, lexical_pairs: list[LanguagePair], progress: ProgressReporter
) -> list[RiskHead]:
    """Return a head for any pair, and one for each of `lexical_pairs` that also reads the other features.

    Args:
        table: The columns of `sample_calibration_rows`.
    """
    parts: list[_PairRows] = []
    for pair, indices in group_rows_by_pair(table, None).items():
        progress.update(
            "Scoring the held-out rows", sum(part.segments.table.num_rows for part in parts), len(table)
        )
        parts.append(_PairRows(pair, model.segment_posts(read_posts(table.take(indices), pair), pair)))
        model.extract_features(parts[-1].segments, pair, OUTPUT_FEATURES)
    general = _fit_fine_logit(_extract_rows(model, parts, OUTPUT_FEATURES), parts)
    heads = [_calibrate_head(model, parts, _fit_predictor(model, parts, OUTPUT_FEATURES, general), None)]
    if lexical_parts := [part for part in parts if part.pair in lexical_pairs]:
        others = [
            name for group in model.feature_groups for name in group.features if name not in OUTPUT_FEATURES
        ]
        names = (*OUTPUT_FEATURES, *others)
        # The general logit is one input, so that these few rows only have to weigh the other features.
        projection = np.zeros((len(names), 1 + len(others)))
        projection[: len(OUTPUT_FEATURES), 0] = general[:-1]
        projection[len(OUTPUT_FEATURES) :, 1:] = np.eye(len(others))
        stacked = _fit_fine_logit(_extract_rows(model, lexical_parts, names) @ projection, lexical_parts)
        lexical = _fit_predictor(
            model, lexical_parts, names, np.append(projection @ stacked[:-1], stacked[-1])
        )
        heads += [_calibrate_head(model, lexical_parts, lexical, pair) for pair in lexical_pairs]
    for head in heads[:2]:
        progress.log(
            f"Risk head for {'pairs with lexical resources' if head.pair else 'any pair'}: {head.results}"
        )
    return heads


def _get_column(parts: list[_PairRows], name: str) -> np.ndarray:
    return np.concatenate([part.segments.table[name].to_numpy() for part in parts])


def _fit_logistic(
    features: np.ndarray, labels: np.ndarray, weights: tuple[np.ndarray, np.ndarray], penalty: float
) -> LogisticRegression:
    """Fit `labels` from 0 to 1. `weights` has each row's weight as a negative and as a positive example."""
    classes = np.repeat([0, 1], len(labels))
    sample_weights = np.concatenate([(1 - labels) * weights[0], labels * weights[1]])
    return LogisticRegression(alpha=penalty, max_iter=1000).fit(
        np.tile(features, (2, 1)), classes, sample_weights
    )


def _extract_rows(model: Model, parts: list[_PairRows], names: tuple[str, ...]) -> np.ndarray:
    """Return the features of each row's first segment. A fit uses only the rows that have no other."""
    return np.concatenate(
        [
            model.extract_features(part.segments, part.pair, names)[part.segments.offsets[:-1]]
            for part in parts
        ]
    )


def _find_single_segment_rows(parts: list[_PairRows]) -> np.ndarray:
    return np.concatenate([np.diff(part.segments.offsets) == 1 for part in parts])


def _unscale_coefficients(learner: LogisticRegression, scaler: Arrays) -> np.ndarray:
    """Return a row for each class: its weights on the unstandardized features, then its intercept."""
    weights = learner.coef_ / scaler["spread"]
    return np.column_stack([weights, learner.intercept_ - weights @ scaler["centre"]])


def _fit_fine_logit(features: np.ndarray, parts: list[_PairRows]) -> np.ndarray:
    """Return the coefficients of the logit of a rated or synthetic error.

    Raters find more errors in long texts. Both classes get the same weight at each length, so that length
    alone does not raise the logit.
    """
    groups = _get_column(parts, "group")
    rows = _find_single_segment_rows(parts) & (groups != DAMAGED_GROUP)
    features, labels = features[rows], _get_column(parts, "major")[rows]
    is_synthetic = (groups[rows] == SYNTHETIC_GROUP).astype(int)
    lengths = np.concatenate([count_source_characters(part.segments) for part in parts])[rows]
    strata = 2 * np.digitize(lengths, _LENGTH_BIN_EDGES) + is_synthetic
    error_rates = ((np.bincount(strata, labels) + 1) / (np.bincount(strata) + 2))[strata]
    shares = np.where(is_synthetic, _SYNTHETIC_WEIGHT, 1 - _SYNTHETIC_WEIGHT)
    weights = shares * len(labels) / np.bincount(is_synthetic)[is_synthetic] / 2
    scaler, class_weights = fit_scaler(features), (weights / (1 - error_rates), weights / error_rates)
    learner = _fit_logistic(standardize(scaler, features), labels, class_weights, _FINE_PENALTY)
    return _unscale_coefficients(learner, scaler)[0]


def _fit_predictor(
    model: Model, parts: list[_PairRows], names: tuple[str, ...], fine: np.ndarray
) -> Predictor:
    """Join the logit `fine` with one for each kind of gross damage, so that their odds add up.

    The intercepts are shifted so that the two parts share the false alarms on clean rows.
    """
    features, kinds = _extract_rows(model, parts, names), _get_column(parts, "gross_kind")
    is_single = _find_single_segment_rows(parts)
    is_clean = is_single & _get_column(parts, "is_clean")
    rows, scaler = is_clean | (is_single & (kinds != "")), fit_scaler(features)
    learner = LogisticRegression(alpha=_GROSS_PENALTY, max_iter=1000).fit(
        standardize(scaler, features[rows]), kinds[rows]
    )
    by_kind = dict(zip(learner.classes_, _unscale_coefficients(learner, scaler), strict=True))
    if missing := set(GROSS_KINDS) - set(by_kind):
        raise QEError(
            f"Too few clean rows are held out to fit the class {min(missing)}. Raise held_out_share."
        )
    coefficients = np.array(
        [np.zeros_like(fine), fine, *(by_kind[kind] - by_kind[""] for kind in GROSS_KINDS)]
    )
    logits = features @ coefficients[:, :-1].T + coefficients[:, -1]
    gross_logits, gross_rate = (
        np.logaddexp.reduce(logits[:, 2:], axis=1),
        model.recipe.false_alarm_rate * _GROSS_ALARM_SHARE,
    )
    fine_threshold = _compute_threshold(logits[:, 1], parts, model.recipe.false_alarm_rate - gross_rate)
    # Real posts are freer than any clean rows here, so recall beyond what is needed becomes a margin.
    recall_threshold = np.quantile(gross_logits[is_single & (kinds != "")], 1 - _MAX_GROSS_RECALL)
    coefficients[2:, -1] += fine_threshold - max(
        _compute_threshold(gross_logits, parts, gross_rate), recall_threshold
    )
    identity = {"centre": np.zeros(len(names)), "spread": np.ones(len(names))}
    return Predictor(
        "logistic", names, identity | {"weights": coefficients[:, :-1].T, "intercepts": coefficients[:, -1]}
    )


def _compute_threshold(logits: np.ndarray, parts: list[_PairRows], false_alarm_rate: float) -> float:
    """Return the lowest threshold that holds `false_alarm_rate` on both rated and synthetic clean rows."""
    is_clean, is_synthetic = _get_column(parts, "is_clean"), _get_column(parts, "group") == SYNTHETIC_GROUP
    samples = logits[is_clean & is_synthetic], logits[is_clean & ~is_synthetic]
    return max(float(np.quantile(sample, 1 - false_alarm_rate)) for sample in samples if len(sample))


def _calibrate_head(
    model: Model, parts: list[_PairRows], predictor: Predictor, pair: LanguagePair | None
) -> RiskHead:
    segment_odds = [
        compute_damage_odds(
            predictor.predict(model.extract_features(part.segments, part.pair, predictor.features))
        )
        for part in parts
    ]
    row_odds = [
        pool_row_odds(odds, part.segments.offsets) for odds, part in zip(segment_odds, parts, strict=True)
    ]
    logits, labels = np.log(np.concatenate(row_odds)), _get_column(parts, "major")
    groups, is_clean = _get_column(parts, "group"), _get_column(parts, "is_clean")
    is_synthetic, is_damaged = groups == SYNTHETIC_GROUP, groups == DAMAGED_GROUP
    is_rated, is_bad = ~is_synthetic & ~is_damaged, labels >= 0.5
    threshold = _compute_threshold(logits, parts, model.recipe.false_alarm_rate)

    lengths = np.concatenate([count_source_characters(part.segments) for part in parts])
    inputs, weights = np.column_stack([logits, np.log1p(lengths)])[is_rated], np.ones(is_rated.sum())
    calibration = _fit_logistic(inputs, labels[is_rated], (weights, weights), 1.0)
    coefficients = [*calibration.coef_[0].tolist(), float(calibration.intercept_[0])]

    flagged = [
        (odds > np.exp(threshold)) & (rows > np.exp(threshold))[part.segments.row_indices]
        for odds, rows, part in zip(segment_odds, row_odds, parts, strict=True)
    ]
    areas = [
        roc_auc_score(is_bad[rows], logits[rows])
        for group in np.unique(groups[is_rated])
        if _MIN_BAD_ROWS <= is_bad[rows := groups == group].sum() < rows.sum()
    ]
    results = {
        "rated_rows": int(is_rated.sum()),
        "synthetic_rows": int(is_synthetic.sum()),
        "mean_auc": round(float(np.mean(areas)), 3) if areas else None,
    } | {
        name: round(float((logits[rows] > threshold).sum() / max(1, rows.sum())), 3)
        for name, rows in (
            ("rated_clean_flagged", is_rated & is_clean),
            ("rated_bad_flagged", is_rated & is_bad),
            ("synthetic_clean_flagged", is_synthetic & is_clean),
            ("synthetic_bad_flagged", is_synthetic & is_bad),
            ("damaged_flagged", is_damaged),
        )
    }
    return RiskHead(
        pair, predictor, threshold, coefficients, _select_span_threshold(model, parts, flagged), results
    )


def _select_span_threshold(model: Model, parts: list[_PairRows], flagged: list[np.ndarray]) -> float:
    """Return the token logit with the best F1 on the characters of major errors in flagged segments."""
    tokens = [
        token for part, mask in zip(parts, flagged, strict=True) for token in _label_tokens(model, part, mask)
    ]
    logits, is_error, widths = np.array(tokens).reshape(-1, 3).T
    if not is_error.any():
        return 0.0
    precision, recall, thresholds = precision_recall_curve(is_error, logits.clip(-99), sample_weight=widths)
    return float(thresholds[np.argmax((precision * recall / (precision + recall + 1e-9))[:-1])])


def _label_tokens(model: Model, part: _PairRows, is_flagged: np.ndarray) -> Iterator[tuple[float, bool, int]]:
    """Yield the logit, the label and the length of each target token whose row has annotated spans."""
    segments, target = part.segments, part.segments.target
    outputs, spans = (
        encode_segments(segments, model.store.get(CROSS_ENCODER, part.pair)),
        segments.table["spans"],
    )
    for index in np.flatnonzero(is_flagged).tolist():
        if (row_spans := spans[segments.row_indices[index]].as_py()) is not None:
            logits = compute_token_logits(target, index, outputs[index].target)
            for token, logit in enumerate(logits, target.offsets[index]):
                start, end = target.get_span(index, token, token)
                is_error = any(
                    first < end and start < last and label > MINOR_SPAN_LABEL
                    for first, last, label in row_spans
                )
                yield logit, is_error, end - start
