"""False alarms and detections of the drift test on simulated nights, beside a Kolmogorov-Smirnov test.

Each trial splits a corpus's documents into two pools, draws the baseline from one and tonight from the
other. A row's score depends on that row alone, so every row is scored once and nights are drawn afterwards.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from scipy.stats import ks_2samp

import qe_core
from qe_core.base.languages import LanguagePair
from qe_core.base.schema import ScoringResult
from qe_core.training.synthetic.sentence_corruption import (
    CORRUPTIONS,
    NegativeSampler,
    Translation,
    apply_corruption,
    table_to_translations,
)
from qe_pipelines.monitoring import Summary
from qe_pipelines.monitoring.baseline import Baseline
from qe_pipelines.readers import read_parallel

REPORTED = ("wmt19doc_en-fr", "research_en-fr")
TUNING = ("mlqepe_en-de", "wmt23_en-de", "research_en-de", "research_en-es")
SWAPS = ("wmt24chat_en-fr", "wmt24chat_en-de")
ROWS, SWAP_ROWS, DAMAGED_SHARE = 2000, 300, 0.05
# The research corpora keep their order but not their document marks.
LINES_IN_A_DOCUMENT = 20
BASELINE_NIGHTS = (1, 7)


@dataclass(frozen=True)
class ScoredCorpus:
    """Versions of the same rows, one after the other: row r of version v is at v * rows + r."""

    assessment: ScoringResult
    documents: list[np.ndarray]

    @classmethod
    def from_versions(
        cls, model: str, name: str, versions: list[list[Translation]], names: list[str]
    ) -> ScoredCorpus:
        table = pa.Table.from_pylist([row._asdict() for version in versions for row in version])
        result = qe_core.load(model, pair=name.partition("_")[2]).score_with_statistics(table)
        results = result.table.select(["qe_score", "qe_verdict", "qe_flags"]).combine_chunks()
        documents = defaultdict(list)
        for row, document in enumerate(names):
            documents[document].append(row)
        assessment = ScoringResult(results, result.pairs, result.input_statistics, result.is_swapped, {})
        return cls(assessment, [np.array(row_count) for row_count in documents.values()])

    @property
    def row_count(self) -> int:
        return sum(map(len, self.documents))

    def split_pools(self, rng: np.random.Generator) -> tuple[list[np.ndarray], list[np.ndarray]]:
        shuffled = [self.documents[index] for index in rng.permutation(len(self.documents))]
        return shuffled[::2], shuffled[1::2]

    def summarize(self, row_count: np.ndarray) -> Summary:
        full_result = self.assessment
        traffic = {name: values[row_count] for name, values in full_result.input_statistics.items()}
        part = ScoringResult(
            full_result.table.take(row_count),
            full_result.pairs.take(row_count),
            traffic,
            full_result.is_swapped[row_count],
            {},
        )
        return Summary.from_scoring_result(part)

    def get_scores(self, row_count: np.ndarray) -> np.ndarray:
        return self.assessment.table["qe_score"].take(row_count).drop_null().to_numpy()


Trial = tuple[list[np.ndarray], dict[str, np.ndarray]]  # the baseline's nights, and tonight in each scenario


def read_set(data: Path, name: str) -> pa.Table:
    kind, _, pair = name.partition("_")
    if kind == "research":
        files = sorted((data / "corpora" / pair / "research").glob("*.tsv.gz"))
        table = read_parallel(list(map(str, files)), LanguagePair.parse(pair))
        return table.append_column("doc_id", pa.array(np.arange(len(table)) // LINES_IN_A_DOCUMENT))
    parts = [pq.read_table(data / "labelled" / name / f"{part}.parquet") for part in ("train", "dev")]
    return pa.concat_tables(parts, promote_options="permissive")


def score_set(data: Path, name: str, model: str, seed: int) -> ScoredCorpus:
    """Each row alone and joined with the next, as it is and damaged."""
    table, rng = read_set(data, name), Random(seed)
    row_count, names = table_to_translations(table), table["doc_id"].to_pylist()
    joined = [
        Translation(f"{row.source} {after.source}", f"{row.target} {after.target}") if same else row
        for row, after, same in zip(
            row_count, row_count[1:] + row_count[:1], np.roll(names, -1) == names, strict=True
        )
    ]
    return ScoredCorpus.from_versions(
        model, name, [row_count, corrupt_rows(row_count, rng), joined, corrupt_rows(joined, rng)], names
    )


def corrupt_rows(row_count: list[Translation], rng: Random) -> list[Translation]:
    """Apply to each row a random corruption among those that apply to it."""
    sampler = NegativeSampler(row_count)

    def corrupt_row(row: Translation) -> Translation:
        kinds = rng.sample(list(CORRUPTIONS), len(CORRUPTIONS))
        return next(filter(None, (apply_corruption(row, kind, sampler, rng) for kind in kinds)), row)

    return list(map(corrupt_row, row_count))


def score_swap(data: Path, name: str, model: str) -> ScoredCorpus:
    """The same sources through the system that people rated best, and the one they rated worst."""
    table = read_set(data, name).sort_by([("doc_id", "ascending"), ("seg_id", "ascending")])
    ranked = table.group_by("system").aggregate([("da", "mean")]).sort_by("da_mean")["system"]
    best, worst = (table.filter(pc.equal(table["system"], ranked[index])) for index in (-1, 0))
    return ScoredCorpus.from_versions(
        model, name, [table_to_translations(best), table_to_translations(worst)], best["doc_id"].to_pylist()
    )


def sample_night(pool: list[np.ndarray], row_count: int, rng: np.random.Generator) -> np.ndarray:
    """Whole documents. One comes twice only when the pool has run out."""
    passes = -(-row_count // sum(map(len, pool)))
    return np.concatenate([pool[index] for _ in range(passes) for index in rng.permutation(len(pool))])[
        :row_count
    ]


def generate_trials(scored: ScoredCorpus, count: int, seed: int) -> Iterator[Trial]:
    rng, tokens = np.random.default_rng(seed), scored.assessment.input_statistics["tokens"]
    median = np.median(tokens[: scored.row_count])
    for _ in range(count):
        earlier, later = scored.split_pools(rng)
        night = sample_night(later, ROWS, rng)
        is_corrupted = rng.permutation(ROWS) < DAMAGED_SHARE * ROWS
        scenarios = {
            "unchanged": night,
            "5% damaged": night + scored.row_count * is_corrupted,
            "longer half": sample_night(
                [row_count[tokens[row_count] >= median] for row_count in later], ROWS, rng
            ),
            "two in a post": night + 2 * scored.row_count,
            "two in a post, 5% damaged": night + scored.row_count * (2 + is_corrupted),
        }
        yield [sample_night(earlier, ROWS, rng) for _ in range(max(BASELINE_NIGHTS))], scenarios


def generate_swap_trials(scored: ScoredCorpus, count: int, seed: int) -> Iterator[Trial]:
    rng = np.random.default_rng(seed)
    for _ in range(count):
        earlier, later = scored.split_pools(rng)
        night = sample_night(later, SWAP_ROWS, rng)
        nights = [sample_night(earlier, SWAP_ROWS, rng) for _ in range(max(BASELINE_NIGHTS))]
        yield nights, {"unchanged": night, "best to worst": night + scored.row_count}


def print_rates(name: str, scored: ScoredCorpus, samples: Iterator[Trial]) -> None:
    outcomes = defaultdict(list)
    for nights, scenarios in samples:
        history = tuple(map(scored.summarize, nights))
        for scenario, row_count in scenarios.items():
            tonight = scored.summarize(row_count)
            flagged = (tonight.verdict_counts["review"] + tonight.verdict_counts["fail"]) / tonight.row_count
            for size in BASELINE_NIGHTS:
                [drift] = Baseline(history[:size]).detect_drift(tonight)
                before = scored.get_scores(np.concatenate(nights[:size]))
                ks_alarm = ks_2samp(before, scored.get_scores(row_count), method="asymp").pvalue < 0.05
                outcomes[scenario, size].append(
                    (flagged, bool(drift.quality), drift.state == "traffic_changed", ks_alarm)
                )
    for (scenario, size), result in outcomes.items():
        print(
            f"| {name} | {scenario} | {size} |",
            *(f"{rate:.1%} |" for rate in np.mean(result, axis=0)),
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--model", default="starter")
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument(
        "--tuning", action="store_true", help="the pools and seed that settings are chosen on"
    )
    arguments = parser.parse_args()
    seed = 1 if arguments.tuning else 2

    print(f"Model {qe_core.load(arguments.model).signature}, {arguments.trials:,} trials a row\n")
    print("| Pool | Tonight | Baseline nights | Rows flagged | Quality alarm | Traffic only | KS alarm |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for name in TUNING if arguments.tuning else REPORTED:
        scored = score_set(arguments.data, name, arguments.model, seed)
        print_rates(name, scored, generate_trials(scored, arguments.trials, seed))
    for name in () if arguments.tuning else SWAPS:
        scored = score_swap(arguments.data, name, arguments.model)
        print_rates(name, scored, generate_swap_trials(scored, arguments.trials, seed))


if __name__ == "__main__":
    main()
