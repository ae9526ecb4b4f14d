"""The cost of each feature group of the forum recipe, in Y a pair.

The rows are WMT12's, each timed once, after a warm-up on others. Post-edits and references substitute for two
more systems, and Apertium translates all three back.
"""

import tempfile
from collections import defaultdict
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pyarrow as pa

from experiments.forum.data import DataSources, translate_with_apertium
from qe_core.base.languages import LanguagePair
from qe_core.data.posts import read_posts
from qe_core.data.segments import make_row_segments
from qe_core.features import compute_feature_matrix
from qe_core.resources.lexical.tagger import Tagger
from tests.benchmarks.timing import (
    measure_baseline,
    measure_cpu_time,
    parse_arguments,
    print_header,
    print_row,
)

PAIR = LanguagePair("en", "es")
BUDGET = 80
TAGGER = "en_core_web_sm"
BATCH_COUNT = 4  # the first is the warm-up


def add_optional_inputs(table):
    back_translations = [
        translate_with_apertium(table[name], "spa-eng").to_pylist()
        for name in ("target", "post_edit", "reference")
    ]
    others = zip(table["post_edit"].to_pylist(), table["reference"].to_pylist(), strict=True)
    table = table.append_column(
        "back_translations", [[a + b + c for a, b, c in zip(*back_translations, strict=True)]]
    )
    return table.append_column("pseudo_references", pa.array(map(list, others)))


def measure_feature_costs(table, groups, resources):
    baseline, costs = measure_baseline(table), defaultdict(float)
    costs["(reading and tokens)"] = measure_cpu_time(lambda: read_posts(table, PAIR)) / baseline
    segments = make_row_segments(read_posts(table, PAIR))
    for group in groups:
        name = "ugc, spelling" if "spelling" in group.name else group.name.partition(".")[0]
        costs[name] += (
            measure_cpu_time(partial(compute_feature_matrix, [group], group.features, segments, resources))
            / baseline
        )
    return costs


def measure_tagger_cost(batches):
    if not find_spec(TAGGER):
        return f"not measured: needs spaCy's {TAGGER}"
    tagger = Tagger(TAGGER, version(TAGGER))
    sides = [make_row_segments(read_posts(batch, PAIR)).source for batch in batches]
    seconds = [measure_cpu_time(partial(tagger.compute_tag_statistics, side)) for side in sides]
    return f"{np.median(np.divide(seconds, [measure_baseline(batch) for batch in batches])[1:]):.1f}"


def main():
    options = parse_arguments(__doc__)
    with tempfile.TemporaryDirectory() as temporary_directory:
        sources = DataSources(options.data, Path(temporary_directory))
        table = add_optional_inputs(sources.read_labelled("wmt13_en-es"))
        batches = [table.take(rows) for rows in np.array_split(np.arange(len(table)), BATCH_COUNT)]
        with sources.open_job(batches[0], "effort", PAIR, taggers=False) as job:
            groups = (
                next(job.make_label_trainers()).make_task(job.infer_labels()[0], sources.cache).feature_groups
            )
            runs = [measure_feature_costs(batch, groups, job.model.get_resources(PAIR)) for batch in batches][
                1:
            ]
    medians = {name: np.median([costs[name] for costs in runs]) for name in runs[0]}
    print_header("Feature group of the forum recipe", "Cost, Y")
    for name, cost in medians.items():
        print_row(name, f"{cost:.1f}")
    features = sum(len(group.features) for group in groups)
    print_row(f"All {features} features (target: {BUDGET})", f"{sum(medians.values()):.1f}")
    print_row("The tagger, one side", measure_tagger_cost(batches))


if __name__ == "__main__":
    main()
