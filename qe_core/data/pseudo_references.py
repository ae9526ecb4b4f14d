"""Other systems' translations of a row's source, collected from the table's other rows."""

from collections import defaultdict
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qe_core.base.languages import normalize_language
from qe_core.base.text_columns import cast_to_text
from qe_core.data.list_columns import fill_list_column

COLUMN = "pseudo_references"
MAX_PSEUDO_REFERENCES = 2


def fill_pseudo_references(table: pa.Table) -> pa.Table:
    """Fill each empty row with the translations of up to two other systems, sorted by system name."""
    if "system" not in table.column_names:
        return table
    systems, targets = (cast_to_text(table[name]).to_pylist() for name in ("system", "target"))
    keys = compute_source_keys(table).tolist()
    translations: dict[int, dict[str, str]] = defaultdict(dict)
    for key, system, target in zip(keys, systems, targets, strict=True):
        if system and target:
            translations[key].setdefault(system, target)
    candidates = {key: sorted(by_system.items()) for key, by_system in translations.items()}
    entries = []
    for key, system in zip(keys, systems, strict=True):
        others = (text for name, text in candidates.get(key, ()) if system and name != system)
        entries.append(list(islice(others, MAX_PSEUDO_REFERENCES)))
    return (
        fill_list_column(table, COLUMN, lambda rows: [entries[row] for row in rows])
        if any(entries)
        else table
    )


def compute_source_keys(table: pa.Table) -> np.ndarray:
    """Return an integer for each row, equal for rows with the same source and target language."""
    keys = cast_to_text(table["source"]).fill_null("").dictionary_encode().indices.to_numpy().astype(np.int64)
    if "target_lang" not in table.column_names:
        return keys
    codes = pc.dictionary_encode(cast_to_text(table["target_lang"]).fill_null(""))
    names = [normalize_language(code) for code in codes.dictionary.to_pylist()]
    return keys * len(names) + np.unique(names, return_inverse=True)[1][codes.indices.to_numpy()]
