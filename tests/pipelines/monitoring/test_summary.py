import json
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qe_core.base.errors import QEError
from qe_core.base.schema import ScoringResult
from qe_pipelines.monitoring import Summary, histogram
from qe_pipelines.monitoring.summary import MAX_GROUPS, MAX_PAIRS, Group
from tests.support import summaries


def slice_result(result, start, end):
    input_statistics = {name: values[start:end] for name, values in result.input_statistics.items()}
    return ScoringResult(
        result.table[start:end], result.pairs[start:end], input_statistics, result.is_swapped[start:end], {}
    )


def test_counts_equal_rows():
    scored = summaries.make_scoring_result(500, damaged=0.2, system=["a", "b"] * 250)
    summary = Summary.from_scoring_result(replace(scored, is_swapped=np.arange(500) < 7))
    assert (summary.row_count, summary.swapped_row_count) == (500, 7)
    assert +Counter(summary.verdict_counts) == Counter(scored.table["qe_verdict"].to_pylist())
    assert summary.flag_counts == Counter(
        flag for flags in scored.table["qe_flags"].to_pylist() for flag in flags
    )
    scores = scored.table["qe_score"].to_numpy()[1::2]
    assert histogram.compute_mean(summary.groups["en-fr", "b"], "score") == pytest.approx(
        scores.mean(), abs=1e-6
    )


def test_score_buckets_include_upper_bound_and_exclude_null():
    table = pa.table({
        "qe_score": [0.0, 0.5, 0.5001, 1.0, None],
        "qe_verdict": ["fail", "pass", "pass", "pass", "unscored"],
        "qe_flags": [["empty_target"], [], [], [], ["bad_row"]],
    })  # fmt: skip
    input_statistics = dict.fromkeys(("tokens", "noise", "unknown"), np.array([0, 0, 0, 0, np.nan]))
    summary = Summary.from_scoring_result(
        ScoringResult(table, pa.array(["en-fr"] * 5), input_statistics, np.zeros(5, bool), {})
    )
    buckets = +Counter(histogram.get_column_totals(summary.total, histogram.SCORE_BUCKETS))
    assert buckets == {"le_0.05": 1, "le_0.5": 1, "le_0.6": 1, "le_1.0": 1}
    assert (summary.row_count, histogram.compute_mean(summary.total, "tokens")) == (5, 0)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 300), max_size=5))
def test_merge_is_independent_of_batch_boundaries(boundaries):
    result = summaries.make_scoring_result(
        300, damaged=0.3, system=["a", "b", None] * 100, pair=["en-fr", "en-de"] * 150
    )
    parts = [
        Summary.from_scoring_result(slice_result(result, *ends))
        for ends in pairwise([0, *sorted(boundaries), 300])
    ]
    assert (
        Summary.merge(reversed(parts)).to_dict()["groups"]
        == Summary.from_scoring_result(result).to_dict()["groups"]
    )


def test_stage_times_are_summed():
    first = Summary.from_scoring_result(summaries.make_scoring_result(5)).add_timings(read=1.0)
    assert Summary.merge([first, first.add_timings(write=2.0)]).stage_seconds == {
        "model": 1.0,
        "read": 2.0,
        "write": 2.0,
    }


def test_label_cardinality_is_bounded():
    def make_batch(number):
        unique_names = [f"{number}-{row}" for row in range(600)]
        return summaries.make_summary(
            1000, system=["real"] * 400 + unique_names, pair=["en-fr"] * 700 + unique_names[:300]
        )

    summary = Summary.merge(map(make_batch, range(8)))
    assert len(summary.groups) <= MAX_GROUPS + MAX_PAIRS + 1
    assert len({group.pair for group in summary.groups}) <= MAX_PAIRS + 1
    assert summary.row_count == 8000
    assert Summary({Group("en-fr", "real"): summary.groups["en-fr", "real"]}).row_count == 3200


@pytest.mark.parametrize(
    ("column", "names"),
    [
        (pa.array([" deepl", "deepl", "", None]), {"deepl", "unnamed"}),
        (pa.array(["a post " * 20, "two\nlines", "nul\0", "模型"]), {"other", "模型"}),
        (pa.array([7, 7, 8, None]), {"7", "8", "unnamed"}),
        (pa.array(["a", "b", "a", None]).dictionary_encode(), {"a", "b", "unnamed"}),
        (pa.array(["a", "b", "a", None], pa.string_view()), {"a", "b", "unnamed"}),
        (pa.nulls(4), {"unnamed"}),
        (pa.array([["a"], [], None, ["b"]]), {"unnamed"}),
    ],
)
def test_system_column_of_any_type_gives_text_labels(column, names):
    assert {group.system for group in summaries.make_summary(4, system=column).groups} == names


def test_summary_survives_json_round_trip():
    summary = summaries.make_summary(damaged=0.1)
    restored = Summary.from_dict(json.loads(json.dumps(summary.to_dict())))
    assert np.array_equal(restored.groups["en-fr", "a"], summary.groups["en-fr", "a"])


def test_format_1_is_unchanged():
    counts = {"strata": [10, 72], "pass": [2, 0], "unscored": [0, 1], "le_1.0": [2, 0], "score": [1990000, 0]}
    stored = {"format": 1, "groups": [{"pair": "en-fr", "system": "a", "counts": counts}], "seconds": {}}
    summary = Summary.from_dict(stored)
    assert (summary.row_count, histogram.compute_mean(summary.total, "score")) == (3, 0.995)
    assert histogram.INPUT_BIN_EDGES == {
        "tokens": (6, 12, 20, 32, 64, 128, 256),
        "noise": (0.0, 0.1),
        "unknown": (0.05, 0.15),
    }, "stored strata are numbered by these levels: other levels need a new format"
    with pytest.raises(QEError, match="Upgrade"):
        Summary.from_dict(stored | {"format": 2})
