import pyarrow as pa

from qe_core.base.languages import LanguagePair
from qe_core.checks import run_checks
from qe_core.config.policy import PairPolicy
from qe_core.data.posts import read_posts


def make_posts(rows, pair="en-fr"):
    columns = [pa.array([row[side] for row in rows], pa.string()) for side in (0, 1)]
    return read_posts(pa.table(columns, ["source", "target"]), LanguagePair(*pair.split("-")))


def get_findings(source, target, pair="en-fr", policy=None):
    return run_checks(make_posts([(source, target)], pair), policy or PairPolicy())


def get_flagged_text(code, source, target, pair="en-fr", policy=None):
    """Return the text span of each finding with this code."""
    texts = {"source": source, "target": target}
    return [
        texts[finding.side][finding.start : finding.end]
        for finding in get_findings(source, target, pair, policy)
        if finding.code == code
    ]
