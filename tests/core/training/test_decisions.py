import numpy as np
import pyarrow as pa

import qe_core
from tests.support import toy

FAST_OVERRIDES = (
    "damage=false",
    "features.words=false",
    "features.domain=false",
    "learners.classification.require_gain=false",
)


def predict_positive_rate(train_toy, share, *overrides):
    """Return the predicted fault rate of new rows when `share` of the poor training rows are faults."""
    rows = toy.labelled(600)
    faulty = (rows["hter"].to_numpy() > 0.2) & (np.random.default_rng(0).random(600) < share)
    labelled = rows.append_column("fault", pa.array(faulty))
    directory, _ = train_toy("fast", *FAST_OVERRIDES, *overrides, labelled=labelled, labels=["fault"])
    return (
        qe_core.load(directory, pair="en-fr").score(toy.labelled(200, seed=9))["qe_fault"].to_numpy().mean()
    )


def test_mcc_threshold_predicts_class_that_is_never_likeliest(train_toy):
    assert predict_positive_rate(train_toy, 0.25, "learners.classification.decide_by=likeliest") < 0.05
    assert 0.15 < predict_positive_rate(train_toy, 0.25) < 0.5


def test_too_few_positives_set_no_threshold(train_toy):
    assert predict_positive_rate(train_toy, 0.03) == 0
