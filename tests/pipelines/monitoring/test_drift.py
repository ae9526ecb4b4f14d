from itertools import permutations

import pytest

from qe_pipelines.monitoring import Summary
from qe_pipelines.monitoring.baseline import MAX_BASELINE_RUNS, Baseline
from qe_pipelines.monitoring.summary import MAX_GROUPS, MAX_PAIRS, Group
from tests.support.summaries import make_summary


@pytest.fixture(scope="module")
def week():
    return Baseline(tuple(make_summary(seed=100 + night) for night in range(7)))


def test_drift_separates_unchanged_from_degraded_runs(week):
    assert sum(week.detect_drift(make_summary(seed=seed))[0].state != "steady" for seed in range(100)) <= 1
    assert all(
        week.detect_drift(make_summary(seed=seed, damaged=0.05))[0].state == "quality_fell"
        for seed in range(20)
    )


def test_message_names_increased_flag(week):
    [drift] = week.detect_drift(make_summary(damaged=0.05, flag="markup_broken"))
    assert str(drift).startswith("en-fr, a: the translations got worse")
    assert "markup_broken rose from 0.0% to " in str(drift)


@pytest.mark.parametrize(
    ("change", "expected_text"), [({"length": 60}, "longer"), ({"unknown": 0.12}, "less familiar")]
)
def test_harder_input_is_input_change(week, change, expected_text):
    current_run = make_summary(**change)
    assert current_run.verdict_counts["review"] > 2 * week.history[0].verdict_counts["review"]
    [drift] = week.detect_drift(current_run)
    assert drift.state == "traffic_changed"
    assert expected_text in drift.message


def test_quality_drop_is_detected_despite_input_change(week):
    [drift] = week.detect_drift(make_summary(length=60, damaged=0.05))
    assert drift.state == "quality_fell"
    assert "also longer" in drift.message


def test_disjoint_input_is_not_reported_as_steady():
    [drift] = Baseline((make_summary(length=2),)).detect_drift(make_summary(length=2000, damaged=0.5))
    assert (drift.state, drift.expected_flagged_ratio) == ("traffic_changed", None)
    assert "too unlike" in drift.message


def test_significant_change_below_min_effect_size_is_ignored():
    baseline = Baseline((Summary.merge([make_summary(seed=1)] * 500),))
    [drift] = baseline.detect_drift(Summary.merge([make_summary(seed=1, damaged=0.003)] * 500))
    assert drift.state == "steady"


def test_large_effect_in_small_sample_is_ignored(week):
    assert week.detect_drift(make_summary(30, damaged=0.5))[0].state == "too_few_rows"
    assert week.detect_drift(make_summary(120, damaged=0.02))[0].state == "steady"


def test_improvement_raises_no_alert():
    assert Baseline((make_summary(seed=1, damaged=0.2),)).detect_drift(make_summary())[0].state == "steady"


def test_overdispersed_baseline_raises_threshold():
    def make_baseline(shares):
        return Baseline(
            tuple(make_summary(20000, seed=index, damaged=share) for index, share in enumerate(shares))
        )

    current_run = make_summary(20000, seed=9, damaged=0.06)
    assert make_baseline([0.03] * 6).detect_drift(current_run)[0].state == "quality_fell"
    assert make_baseline([0.01, 0.05] * 3).detect_drift(current_run)[0].state == "steady"


def test_new_system_uses_baseline_of_its_pair(week):
    assert "new system does worse" in week.detect_drift(make_summary(system="b", damaged=0.1))[0].message
    assert week.detect_drift(make_summary(system="b"))[0].state == "steady"
    assert week.detect_drift(make_summary(pair="en-de", damaged=0.1))[0].state == "no_baseline"


def test_only_degraded_system_is_excluded_from_baseline(week):
    current_run = Summary.merge([make_summary(damaged=0.1), make_summary(500, system="b")])
    newest = week.add_run(current_run, week.detect_drift(current_run)).history[0]
    assert (newest.row_count, newest.verdict_counts["fail"]) == (2500, 0)


def test_baseline_size_is_bounded():
    baseline = Baseline()
    for night in range(MAX_BASELINE_RUNS + 3):
        current_run = make_summary(150, system=["steady"] * 100 + [f"{night}-{row}" for row in range(50)])
        baseline = baseline.add_run(current_run, [])
    assert (
        len(baseline.get_histograms(Group("en-fr", "steady"))) == len(baseline.history) == MAX_BASELINE_RUNS
    )
    assert max(len(run.groups) for run in (*baseline.history, baseline.pending)) <= MAX_GROUPS + MAX_PAIRS + 1


LANGUAGES = ["en", "fr", "de", "es", "pt", "it", "nl", "pl", "ru", "ja", "zh", "ko"]


def run_nights(summaries):
    """Return the alerts of each night."""
    baseline, alerts = Baseline(), []
    for summary in summaries:
        drifts = baseline.detect_drift(summary)
        baseline = baseline.add_run(summary, drifts)
        alerts.append([str(drift) for drift in drifts if drift.has_alert])
    return alerts


def make_night(night, row_counts, damage):
    return Summary.merge(
        make_summary(row_count, seed=1000 * night + index, pair=pair, damaged=damage.get(pair, 0))
        for index, (pair, row_count) in enumerate(row_counts.items())
    )


def test_twelve_languages_keep_all_their_pairs():
    pairs = [f"{source}-{target}" for source, target in permutations(LANGUAGES, 2)]
    summary = Summary.merge([make_summary(132, pair=pairs)])
    assert {group.pair for group in summary.groups} == set(pairs)
    assert [len(members) for members in summary.group_by_target_language().values()] == [11] * 12


def test_small_group_is_tested_on_pooled_runs():
    alerts = run_nights(make_summary(40, seed=night, damaged=0.3 * (night >= 9)) for night in range(15))
    assert [night for night, messages in enumerate(alerts) if messages] == [11, 14]
    assert "worse over its recent runs together" in alerts[11][0]


def test_target_language_is_tested_when_its_pairs_are_small():
    row_counts = {f"{source}-{target}": 20 for source in LANGUAGES[3:] for target in ("fr", "de")}
    damage = {pair: 0.25 for pair in row_counts if pair.endswith("fr")}
    alerts = run_nights(
        make_night(night, row_counts, damage if night in (6, 7) else {}) for night in range(9)
    )
    assert [[message.partition(":")[0] for message in messages] for messages in alerts] == [
        ["all pairs into fr"] * (night in (6, 7)) for night in range(9)
    ]


def test_change_in_mix_of_pairs_is_no_fall_in_quality():
    mixes = [{"en-fr": 2000, "ja-fr": 200}] * 2 + [{"en-fr": 200, "ja-fr": 2000}]
    assert run_nights(make_night(night, mix, {"ja-fr": 0.3}) for night, mix in enumerate(mixes)) == [[]] * 3


def test_fall_of_one_pair_gives_one_alert():
    row_counts = {"en-fr": 2000, "ja-fr": 200}
    [alert] = run_nights([make_night(0, row_counts, {}), make_night(1, row_counts, {"en-fr": 0.2})])[1]
    assert alert.startswith("en-fr, a:")
