"""Simulated scoring results, for tests that need many runs and no model."""

from datetime import date, timedelta

import numpy as np
import pyarrow as pa
from prometheus_client.parser import text_string_to_metric_families

from qe_core.base.schema import ScoringResult
from qe_pipelines import monitoring
from qe_pipelines.monitoring import BatchMonitorSettings, RunInfo, Summary


def make_scoring_result(
    row_count=2000, *, seed=0, damaged=0.0, length=20, unknown=0.03, pair="en-fr", system="a", flag="omission"
):
    """An unchanged engine goes wrong more often on longer posts and on unknown words."""
    rng = np.random.default_rng(seed)
    tokens = np.ceil(length * rng.lognormal(0, 0.6, row_count))
    unknowns = rng.binomial(20, unknown, row_count) / 20
    is_weak = rng.random(row_count) < 0.001 * np.minimum(tokens, 250) + 0.5 * (unknowns > 0.15)
    is_damaged = rng.random(row_count) < damaged
    flags = [
        [flag] if hit else ["low_quality"] if low else []
        for hit, low in zip(is_damaged, is_weak, strict=True)
    ]
    table = pa.table({
        "system": [system] * row_count if isinstance(system, str) else system,
        "qe_score": np.select([is_damaged, is_weak], [0.01, 0.4], rng.uniform(0.85, 1, row_count)),
        "qe_verdict": np.select([is_damaged, is_weak], ["fail", "review"], "pass"),
        "qe_flags": pa.array(flags, pa.list_(pa.string())),
    })  # fmt: skip
    input_statistics = {"tokens": tokens, "noise": np.zeros(row_count), "unknown": unknowns}
    pairs = pa.array([pair] * row_count if isinstance(pair, str) else pair, pa.string())
    return ScoringResult(table, pairs, input_statistics, np.zeros(row_count, bool), {"model": 0.5})


def make_summary(row_count=2000, **options):
    return Summary.from_scoring_result(make_scoring_result(row_count, **options))


def sum_samples(path, name):
    families = text_string_to_metric_families(path.read_text())
    return sum(sample.value for family in families for sample in family.samples if sample.name == name)


class DailyPublisher:
    """Publishes runs on consecutive dates, each into its own directory."""

    def __init__(self, root):
        self.root, self.directories = root, []

    def publish(self, summary, model="m1", succeeded=True, superseded=False, **settings):
        partition_date = date(2027, 1, 1) + timedelta(len(self.directories))
        directory = self.root / partition_date.isoformat()
        end_time = 1000.0 * (len(self.directories) + 1)
        earlier = list(map(str, self.directories))
        run = RunInfo(model, "p1", partition_date, end_time - 10, end_time, earlier, succeeded, superseded)

        def store(files):
            directory.mkdir(parents=True)
            for name, content in files.items():
                (directory / name).write_bytes(content)

        self.directories.append(directory)
        return monitoring.publish_run(summary, run, BatchMonitorSettings(**settings), store)
