import numpy as np
import pytest
from scipy.stats import ttest_rel

from qe_core.evaluation.significance import compare_means, compare_predictions, is_significantly_better


def test_p_value_matches_paired_t_test():
    rng = np.random.default_rng(2)
    first = rng.normal(0, 10, 300)
    noise = rng.normal(size=300)
    second = first - (noise - noise.mean()) - 0.1
    result = compare_means(first, second, np.arange(300))
    assert result.difference == pytest.approx(0.1)
    assert result.p_value == pytest.approx(ttest_rel(first, second).pvalue, abs=0.04)


def test_duplicated_rows_do_not_change_result():
    first, second = np.random.default_rng(0).normal(size=(2, 40))
    once = compare_means(first, second, np.arange(40))
    assert compare_means(*(np.repeat(item, 10) for item in (first, second, np.arange(40)))) == pytest.approx(
        once
    )


def test_winner_respects_metric_direction(monkeypatch):
    monkeypatch.setattr("qe_core.evaluation.significance.MAX_RESAMPLES", 100)
    y_true, groups = np.arange(60.0) % 2, np.arange(60)
    worse = np.where(groups < 20, 1 - y_true, y_true)
    for metric in ("accuracy", "mcc", "mae", "rmse"):
        assert is_significantly_better(metric, y_true, y_true, worse, groups)
        assert not is_significantly_better(metric, y_true, worse, y_true, groups)
    assert compare_predictions("mae", y_true, worse, worse, groups).p_value == 1
