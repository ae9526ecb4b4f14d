"""The features of a few rows, with resources built from a few lines."""

import pyarrow as pa
import pytest

from qe_core.base.languages import LanguagePair
from qe_core.data.posts import read_posts
from qe_core.data.segments import make_row_segments
from qe_core.features import compute_feature_matrix, load_feature_groups


class FakeResources:
    """Resources by name, or by name and side."""

    def __init__(self, pair, resources):
        self.pair, self._resources = LanguagePair.parse(pair), resources

    def __getitem__(self, spec):
        return self._resources.get((spec.name, spec.scope)) or self._resources[spec.name]


def assert_features(module, row, expected, resources=None, pair="en-fr", segment=make_row_segments):
    """The row stands between others, which must not change it. A name without a dot is of `module`."""
    groups = load_feature_groups({module: {}})
    names = [name if "." in name else f"{module}.{name}" for name in expected]
    before, after = ({**row, "source": text, "target": text} for text in ("Un-", ""))
    segments = segment(read_posts(pa.Table.from_pylist([before, row, after]), LanguagePair.parse(pair)))
    values = compute_feature_matrix(groups, names, segments, FakeResources(pair, resources or {}))
    assert dict(zip(expected, segments.pool(values)[1], strict=True)) == pytest.approx(expected, abs=1e-4)
