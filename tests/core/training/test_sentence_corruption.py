import re
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qe_core.training.synthetic.noise_injection import add_noise
from qe_core.training.synthetic.sentence_corruption import (
    CORRUPTIONS,
    NegativeSampler,
    Translation,
    apply_corruption,
)
from tests.support import toy

POOL = [Translation(**row) for row in toy.parallel(100).to_pylist()]
SAMPLER = NegativeSampler(POOL)
GOOD = max(POOL, key=lambda translation: len(translation.target))


@pytest.mark.parametrize("kind", CORRUPTIONS)
def test_corruption_matches_its_fault_code(kind):
    for seed in range(20):
        bad = apply_corruption(GOOD, kind, SAMPLER, Random(seed))
        growth = len(bad.target) / len(bad.source) / (len(GOOD.target) / len(GOOD.source))
        assert {
            "unrelated": bad.target != GOOD.target and 0.8 < growth < 1.2,
            "omission": growth < 0.85,
            "addition": growth > 1.3,
            "repetition": re.search(r"(\S.*? )\1\1", f"{bad.target} "),
            "untranslated": bad.target == GOOD.source,
            "low_quality": sorted(bad.target[:-1].split()) == sorted(GOOD.target[:-1].split()),
        }[CORRUPTIONS[kind].code]


@given(st.text(), st.text(), st.integers(0, 1000))
def test_noise_and_corruption_accept_any_text(source, target, seed):
    rng = Random(seed)
    noisy = add_noise(Translation(source, target), Translation(target, source), rng)
    assert all(apply_corruption(noisy, kind, SAMPLER, rng) != noisy for kind in CORRUPTIONS)
