"""Assigns each row to a language pair, and each pair to a model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from qe_core.base.languages import (
    UNKNOWN_LANGUAGE,
    LanguagePair,
    get_base_language,
    get_macrolanguage,
    normalize_language,
)
from qe_core.base.schema import SIDES
from qe_core.base.text_columns import cast_to_text
from qe_core.model.identification import identify_pairs
from qe_core.model.model import Model
from qe_core.resources import make_vocabulary_spec
from qe_core.resources.lexical.vocabulary import Vocabulary


class Route(NamedTuple):
    model: Model
    head_pair: LanguagePair | None  # the pair that its heads are for; None if they are for any
    pair: LanguagePair  # the pair whose resources are used


def find_route(models: Sequence[Model], pair: LanguagePair) -> Route | None:
    """Return the route to the most specific head for `pair`; among equals, that of the first model."""
    for candidate in (*pair.normalize().get_fallbacks(), None):
        for model in models:
            # A stored pair may have an alias of a language, such as `iw`, which names its resources.
            for head_pair in model.pairs:
                if (head_pair and head_pair.normalize()) == candidate and (
                    head_pair or _supports_languages(model, pair)
                ):
                    return Route(model, head_pair, head_pair or pair)
    return None


def _supports_languages(model: Model, pair: LanguagePair) -> bool:
    """Whether the encoder of a head for any pair covers both languages. An unknown language is accepted."""
    covered = {UNKNOWN_LANGUAGE, *map(normalize_language, model.training_metadata["languages"])}
    return all(not covered.isdisjoint((get_base_language(code), get_macrolanguage(code))) for code in pair)


def find_vocabulary(models: Sequence[Model], language: str) -> Vocabulary | None:
    spec = make_vocabulary_spec("source")
    for code in (language, get_base_language(language)):
        for model in models:
            if model.store.contains(spec, LanguagePair(code, code)):
                return model.store.get(spec, LanguagePair(code, code))
    return None


def group_rows_by_pair(
    table: pa.Table, default: LanguagePair | None, models: Sequence[Model] | None = None
) -> dict[LanguagePair, np.ndarray]:
    """Return each pair's row indices.

    A blank language is taken from `default`. Without one it is identified, or unknown if `models` is None.
    """
    codes, side_languages = np.zeros(table.num_rows, np.int64), []
    for side in SIDES:
        names = [""]
        if f"{side}_lang" in table.column_names:
            column = cast_to_text(table[f"{side}_lang"]).fill_null("").dictionary_encode()
            names = list(map(_parse_stated_language, column.dictionary.to_pylist()))
            codes = codes * len(names) + column.indices.to_numpy()
        side_languages.append(names)

    parts: dict[LanguagePair, list[np.ndarray]] = {}
    order = np.argsort(codes, kind="stable")
    unique_codes, start_offsets = np.unique(codes[order], return_index=True)
    for code, rows in zip(unique_codes.tolist(), np.split(order, start_offsets[1:]), strict=False):
        source, target = divmod(code, len(side_languages[1]))
        stated = LanguagePair(side_languages[0][source], side_languages[1][target])
        if default:
            # A row whose only stated language is on the other side of `default` has the reverse direction.
            languages, forward = list(map(get_base_language, stated)), list(map(get_base_language, default))
            is_reversed = any(languages[side] == forward[1 - side] != forward[side] for side in (0, 1))
            fallback = default.reverse() if is_reversed else default
            stated = LanguagePair(stated.source or fallback.source, stated.target or fallback.target)
        for pair, indices in _identify_pairs(table, rows, stated, models).items():
            parts.setdefault(pair, []).append(indices)
    return {pair: np.sort(np.concatenate(indices)) for pair, indices in parts.items()}


def _parse_stated_language(value: str) -> str:
    """Return "" for a blank, and for a value that names no language, such as `auto` or `und`."""
    # "nan" is a missing value from pandas, not the code of Min Nan.
    language = UNKNOWN_LANGUAGE if value.lower() == "nan" else normalize_language(value)
    return "" if language == UNKNOWN_LANGUAGE else language


def _identify_pairs(
    table: pa.Table, rows: np.ndarray, stated: LanguagePair, models: Sequence[Model] | None
) -> dict[LanguagePair, np.ndarray]:
    if all(stated) or models is None:
        return {LanguagePair(stated.source or UNKNOWN_LANGUAGE, stated.target or UNKNOWN_LANGUAGE): rows}
    pairs = list(dict.fromkeys(pair for model in models for pair in model.pairs if pair))
    vocabularies = {language: find_vocabulary(models, language) for pair in pairs for language in pair}
    groups = identify_pairs(table.select(list(SIDES)).take(rows), stated, pairs, vocabularies)
    return {pair: rows[indices] for pair, indices in groups.items()}
