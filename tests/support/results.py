"""Scored rows written without a model, in the layout of a stream directory."""

import pyarrow as pa
import pyarrow.parquet as pq

from qe_core.base.schema import FINDING

TYPES = {"qe_score": pa.float64(), "qe_flags": pa.list_(pa.string()), "qe_findings": pa.list_(FINDING)}


def make_scored_post(name, score=0.9, *faults, **columns):
    """A fault is a code, or a code with the start and end of its span in the target."""
    verdict = "pass" if not faults else "fail" if score is not None and score < 0.05 else "review"
    spans = [(fault, 0, 0) if isinstance(fault, str) else fault for fault in faults]
    row = {
        "id": str(name),
        "system": "a",
        "source": f"source {name}",
        "target": f"target {name}",
        "qe_score": score,
        "qe_verdict": verdict,
        "qe_flags": list(dict.fromkeys(code for code, *_ in spans)),
        "qe_findings": [(code, verdict, "target", *span, f"why {code}") for code, *span in spans],
        "qe_pair": "en-fr",
        "qe_model": "m1",
        "qe_policy": "p1",
    }
    return row | columns


def write_scored_posts(directory, posts, rows_per_part=1000):
    directory.mkdir(parents=True)
    table = pa.table({name: pa.array([row.get(name) for row in posts], TYPES.get(name)) for name in posts[0]})
    for start in range(0, len(table), rows_per_part):
        pq.write_table(table[start : start + rows_per_part], directory / f"part-{start:08}.parquet")
    return str(directory)
