from types import SimpleNamespace

import pyarrow as pa
import pytest

from qe_core.base.languages import LanguagePair
from qe_core.model.routing import find_route, group_rows_by_pair


def test_blank_language_is_completed_from_default_pair():
    table = pa.table(
        {"source_lang": ["fr", None, "de", None, "fr_CA"], "target_lang": [None, "en", "", "", ""]}
    )
    groups = {
        str(pair): rows.tolist() for pair, rows in group_rows_by_pair(table, LanguagePair("en", "fr")).items()
    }
    assert groups == {"fr-en": [0, 1], "de-fr": [2], "en-fr": [3], "fr_CA-en": [4]}


@pytest.mark.parametrize(
    ("stated", "expected"),
    [
        ("English", "en"),
        ("Portuguese (Brazil)", "pt_BR"),
        ("iw", "he"),
        ("tl", "fil"),
        ("arb_Arab", "ar"),
        ("eng_Latn", "en"),
        ("zh-Hant", "zh_HANT"),
        ("nb-no", "nb_NO"),
        ("auto", "de"),
        ("und", "de"),
    ],
)
def test_stated_language_is_resolved(stated, expected):
    groups = group_rows_by_pair(pa.table({"source_lang": [stated]}), LanguagePair("de", "fr"))
    assert list(groups) == [LanguagePair(expected, "fr")]


def test_route_accepts_aliases_and_macrolanguages_of_stored_languages():
    stored_pair = LanguagePair("en", "iw")
    model = SimpleNamespace(pairs=[stored_pair, None], training_metadata={"languages": ["en", "no", "tl"]})
    assert find_route([model], LanguagePair("en", "he")).pair == stored_pair
    is_routed = [bool(find_route([model], LanguagePair("en", code))) for code in ("nb_NO", "fil", "sv")]
    assert is_routed == [True, True, False]
