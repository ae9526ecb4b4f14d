"""The 49 features of LORIA's WMT13 system. docs/loria.md defines each."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from qe_core.arrays import ragged
from qe_core.arrays.jit import jit
from qe_core.base.schema import SIDES, SideName
from qe_core.data.segments import Segments
from qe_core.features.group import FeatureGroup, prefix_names
from qe_core.resources import (
    WORD_LEXICON,
    Resources,
    ResourceSpec,
    make_language_model_spec,
    make_vocabulary_spec,
)
from qe_core.text import scanner
from qe_core.text.tokens import Tokens

_WINDOWS = ("", "_left", "_centred", "_right")
_LM_FEATURES = (
    "3gram",
    *(f"5gram{window}" for window in _WINDOWS),
    *(f"backoff{window}" for window in _WINDOWS),
)
_CROSS_TRIGGERS = ResourceSpec("triggers", "triggers", "pair")
_OPENING, _CLOSING = "([{（【「", ")]}）】」"
_STOPS = ".!?…。！？؟।"
_AFTER_STOP = _CLOSING + "\"'”’“»«"
# A word with no translation on the other side would otherwise have no logarithm.
_MIN_PROBABILITY = 1e-4


def make_feature_groups() -> list[FeatureGroup]:
    groups = []
    for side in SIDES:
        for direction in ("forward", "backward"):
            models = _make_lm_specs(side, direction == "backward")
            groups.append(
                _make_group(
                    f"{side}_{direction}", _LM_FEATURES, partial(_compute_lm_features, side, *models), *models
                )
            )
        triggers, vocabulary = ResourceSpec("triggers", "triggers", side), make_vocabulary_spec(side)
        groups += [
            _make_group(
                f"{side}_triggers", ("mean",), partial(_compute_triggers, side, side, triggers), triggers
            ),
            _make_group(
                f"{side}_unknown", ("count", "ratio"), partial(_count_unknown_words, side), vocabulary
            ),
            _make_group(f"{side}_brackets", ("match",), partial(_check_brackets, side)),
        ]
    compute_cross_triggers = partial(_compute_triggers, "source", "target", _CROSS_TRIGGERS)
    return [
        *groups,
        _make_group("cross_triggers", ("mean",), compute_cross_triggers, _CROSS_TRIGGERS),
        _make_group("ibm1", ("target", "source"), _compute_ibm1, WORD_LEXICON),
        _make_group("target", ("has_stop", "length_ratio"), _compute_shape),
    ]


def _make_group(
    name: str, features: tuple[str, ...], compute: Callable, *specs: ResourceSpec
) -> FeatureGroup:
    return FeatureGroup(f"loria_{name}", prefix_names(f"loria.{name}_", features), compute, specs)


def _make_lm_specs(side: SideName, backward: bool) -> tuple[ResourceSpec, ResourceSpec]:
    def make_spec(order: int) -> ResourceSpec:
        # From trigrams up, what was seen once is dropped, as SRILM does.
        settings = {"order": order, "backward": backward, "prune": [0, 0, 1]}
        return ResourceSpec(f"lm{order}{'_backward' * backward}", "language_model", side, settings=settings)

    return make_spec(3) if backward else make_language_model_spec(side), make_spec(5)


def _compute_lm_features(
    side: SideName, trigrams: ResourceSpec, fivegrams: ResourceSpec, segments: Segments, resources: Resources
) -> Iterator[np.ndarray]:
    tokens = segments.get_side(side)
    yield resources[trigrams].compute_log_probabilities(tokens) / (tokens.lengths + 1)
    scores = resources[fivegrams].score_tokens(tokens)
    yield tokens.mean(scores.log_probabilities)
    yield from _compute_window_products(10**scores.log_probabilities, tokens)
    levels = np.minimum(scores.orders, 3) * ~scores.is_unknown / 3
    yield tokens.mean(levels)
    yield from _compute_window_products(levels, tokens)


def _compute_window_products(values: np.ndarray, tokens: Tokens) -> np.ndarray:
    """Each group's mean product of three neighbours: to the left, centred and to the right."""
    means = np.zeros((3, len(tokens)))
    _add_products(values, tokens.offsets, means)
    return means


def _compute_triggers(
    conditioning: SideName,
    generated: SideName,
    triggers: ResourceSpec,
    segments: Segments,
    resources: Resources,
) -> Iterator[np.ndarray]:
    context, tokens = segments.get_side(conditioning), segments.get_side(generated)
    context_sizes = np.maximum(context.lengths - (conditioning == generated), 1)
    yield tokens.mean(resources[triggers].compute_links(context, tokens).total_probability) / context_sizes


def _count_unknown_words(side: SideName, segments: Segments, resources: Resources) -> Iterator[np.ndarray]:
    tokens = segments.get_side(side)
    count = tokens.count(resources[make_vocabulary_spec(side)].get_ids(tokens) < 0)
    yield count
    yield ragged.safe_divide(count, tokens.lengths)


def _compute_ibm1(segments: Segments, resources: Resources) -> Iterator[np.ndarray]:
    sides = (segments.source, segments.target)
    for language, conditioning, generated in zip(resources.pair, sides, sides[::-1], strict=True):
        totals = resources[WORD_LEXICON][language].compute_links(conditioning, generated).total_probability
        probabilities = totals / (conditioning.lengths + 1)[generated.group_indices]
        yield generated.mean(np.log10(np.maximum(probabilities, _MIN_PROBABILITY)))


def _check_brackets(side: SideName, segments: Segments, resources: Resources) -> Iterator[np.ndarray]:
    tokens = segments.get_side(side)
    brackets, matched = np.flatnonzero(_starts_with(tokens, _OPENING + _CLOSING)), np.ones(len(tokens))
    stacks: dict[int, list[str]] = {}
    columns = (
        tokens.group_indices[brackets],
        tokens.chars[tokens.starts[brackets]],
        tokens.char_lengths[brackets],
    )
    for group, code_point, width in np.column_stack(columns).tolist():
        stack = stacks.setdefault(group, [])
        for bracket in chr(code_point) * width:  # a run of one character is one token
            if bracket in _OPENING:
                stack.append(_CLOSING[_OPENING.index(bracket)])
            elif not stack or stack.pop() != bracket:
                matched[group] = 0
    matched[[group for group, stack in stacks.items() if stack]] = 0
    yield matched


def _compute_shape(segments: Segments, resources: Resources) -> Iterator[np.ndarray]:
    target = segments.target
    indices = np.arange(len(target.starts))
    last_stop, last_token = (
        ragged.segment_max(np.where(mask, indices, -1), target.offsets, empty=-1)
        for mask in (_starts_with(target, _STOPS), ~_starts_with(target, _AFTER_STOP))
    )
    yield (last_stop == last_token) & (last_stop >= 0)
    yield ragged.safe_divide(target.lengths, segments.source.lengths)


def _starts_with(tokens: Tokens, punctuation: str) -> np.ndarray:
    """Only punctuation tokens match, so the bracket of an emoticon does not."""
    mask = tokens.kinds == scanner.PUNCTUATION
    mask[mask] = np.isin(tokens.chars[tokens.starts[mask]], list(map(ord, punctuation)))
    return mask


@jit
def _add_products(values: np.ndarray, offsets: np.ndarray, means: np.ndarray) -> None:
    """A neighbour beyond either end of the group counts as 1."""
    for group in range(len(offsets) - 1):
        start, end = offsets[group], offsets[group + 1]
        for index in range(start, end):
            before = values[index - 1] if index > start else 1.0
            after = values[index + 1] if index + 1 < end else 1.0
            term = values[index] / (end - start)
            means[0, group] += term * before * (values[index - 2] if index - 1 > start else 1.0)
            means[1, group] += term * before * after
            means[2, group] += term * after * (values[index + 2] if index + 2 < end else 1.0)
