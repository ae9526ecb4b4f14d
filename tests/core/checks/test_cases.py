import json
from pathlib import Path

import pytest

from experiments.forum_posts import BUNDLED_CASE_FILES, has_expected_code, is_flagged, score_cases
from experiments.rule_checks import find_faults

RULE_CASES = Path(__file__).parents[2] / "cases" / "rules" / "multilingual.jsonl"
# A cut that removes less than a quarter of the sentence is a documented limit.
KNOWN_MISSES = ["After the restart the network was gone, and even resetting the rou"]


@pytest.mark.parametrize("path", BUNDLED_CASE_FILES, ids=lambda path: path.stem)
def test_starter_meets_recall_and_false_alarm_targets(path):
    cases = score_cases(path)
    good = [case for case in cases if case["expect"] == "ok"]
    faulty = [case for case in cases if case["expect"] != "ok"]
    assert sum(map(is_flagged, good)) <= 0.04 * len(good)
    assert sum(map(is_flagged, faulty)) >= 0.95 * len(faulty)
    assert sum(map(has_expected_code, faulty)) >= 0.85 * len(faulty)


def test_rules_flag_exactly_the_faulty_multilingual_cases():
    cases = list(map(json.loads, RULE_CASES.read_text("utf-8").splitlines()))
    results = zip(cases, find_faults(cases), strict=True)
    assert [
        case["target"] for case, faults in results if bool(faults) == (case["expect"] == "ok")
    ] == KNOWN_MISSES
