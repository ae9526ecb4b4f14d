"""Mergeable summaries of scored rows. They have a bounded size and contain no post text."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qe_core.base.schema import CODES, VERDICTS, ScoringResult
from qe_pipelines.monitoring import histogram
from qe_pipelines.storage.versions import validate_format_version

FORMAT_VERSION = 1
MAX_PAIRS, MAX_GROUPS, MAX_NAME_LENGTH = 400, 500, 64  # 20 languages make 380 pairs
OTHER, UNNAMED, ALL_SYSTEMS = "other", "unnamed", "all"


class Group(NamedTuple):
    pair: str
    system: str

    @property
    def target_language_group(self) -> Group:
        """The group that stands for all rows with this target language, such as ("*-fr", "all")."""
        return Group(f"*-{self.pair.rpartition('-')[2]}", ALL_SYSTEMS)

    def __str__(self) -> str:
        if self == self.target_language_group:
            return f"all pairs into {self.pair[2:]}"
        return self.pair if self.system == UNNAMED else f"{self.pair}, {self.system}"


@dataclass(frozen=True, eq=False)
class Summary:
    """A histogram per pair and system. Beyond the cardinality limits, the smallest merge into "other"."""

    groups: dict[Group, np.ndarray] = field(default_factory=dict)
    stage_seconds: dict[str, float] = field(default_factory=dict)
    # See `SecondOpinion.judge_rows`. The histograms stay local, so that a judge's budget cannot move drift.
    judge_counts: dict[str, int] = field(default_factory=dict)

    @classmethod
    def from_scoring_result(cls, result: ScoringResult) -> Summary:
        if not result.table.num_rows:
            return cls({}, result.stage_seconds)
        groups, group_indices = group_rows(result.pairs, result.table)
        histograms = histogram.build_histograms(result, group_indices, len(groups))
        return cls(dict(zip(groups, histograms, strict=True)), result.stage_seconds, result.judge_counts)

    @classmethod
    def merge(cls, summaries: Iterable[Summary], *, protected_groups: Collection[Group] = ()) -> Summary:
        """Add up `summaries`. `protected_groups` never become "other": counters need stable labels."""
        groups: dict[Group, np.ndarray] = {}
        seconds: Counter[str] = Counter()
        judge_counts: Counter[str] = Counter()
        for summary in summaries:
            judge_counts.update(summary.judge_counts)
            seconds.update(summary.stage_seconds)
            for group, counts in summary.groups.items():
                groups[group] = groups.get(group, 0) + counts
            if len(groups) > 4 * MAX_GROUPS:
                groups = _merge_overflow_groups(groups, protected_groups)
        return cls(_merge_overflow_groups(groups, protected_groups), dict(seconds), dict(judge_counts))

    def group_by_target_language(self) -> dict[Group, list[Group]]:
        """Return the member groups of each target language that has several pairs."""
        members: dict[Group, list[Group]] = {}
        for group in sorted(self.groups):
            members.setdefault(group.target_language_group, []).append(group)
        return {
            target: groups for target, groups in sorted(members.items()) if groups[0].pair != groups[-1].pair
        }

    def add_timings(self, **seconds: float) -> Summary:
        return Summary.merge([self, Summary({}, seconds)])

    @property
    def total(self) -> np.ndarray:
        return sum(self.groups.values(), histogram.make_empty())

    @property
    def row_count(self) -> int:
        return histogram.count_rows(self.total)

    @property
    def verdict_counts(self) -> dict[str, int]:
        return self._count_final(VERDICTS)

    @property
    def flag_counts(self) -> dict[str, int]:
        """The row count of each flag that occurs, in descending order."""
        return dict((+Counter(self._count_final(CODES))).most_common())

    @property
    def swapped_row_count(self) -> int:
        return histogram.count_columns(self.total, "swapped")

    def _count_final(self, names: tuple[str, ...]) -> dict[str, int]:
        totals = histogram.get_column_totals(self.total, names)
        return {name: count + self.judge_counts.get(name, 0) for name, count in totals.items()}

    def to_dict(self) -> dict[str, Any]:
        groups = [
            {"pair": group.pair, "system": group.system, "counts": histogram.to_dict(counts)}
            for group, counts in sorted(self.groups.items())
        ]
        return {
            "format": FORMAT_VERSION,
            "groups": groups,
            "seconds": self.stage_seconds,
            "judge": self.judge_counts,
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Summary:
        validate_format_version(stored, FORMAT_VERSION, "A summary of scores")
        groups = {
            Group(entry["pair"], entry["system"]): histogram.from_dict(entry["counts"])
            for entry in stored["groups"]
        }
        return cls(groups, dict(stored["seconds"]), dict(stored.get("judge", {})))


def group_rows(pairs: pa.Array | pa.ChunkedArray, table: pa.Table) -> tuple[list[Group], np.ndarray]:
    """Return the distinct groups, within the cardinality limits, and the group index of each row."""
    pair_names, pair_indices = _encode_labels(pairs)
    system_names, system_indices = [UNNAMED], np.zeros(table.num_rows, np.int64)
    if "system" in table.column_names and not pa.types.is_nested(table["system"].type):
        system_names, system_indices = _encode_labels(table["system"])
    keys = pc.dictionary_encode(pa.array(pair_indices * len(system_names) + system_indices))
    key_indices = keys.indices.to_numpy()
    groups = [
        Group(pair_names[key // len(system_names)], system_names[key % len(system_names)])
        for key in keys.dictionary.to_pylist()
    ]
    sizes: Counter[Group] = Counter()
    for group, row_count in zip(groups, np.bincount(key_indices).tolist(), strict=True):
        sizes[group] += row_count
    targets = _map_overflow_groups(sizes, ())
    indices = {group: index for index, group in enumerate(dict.fromkeys(targets.values()))}
    return list(indices), np.array([indices[targets[group]] for group in groups], np.int64)[key_indices]


def _encode_labels(column: pa.Array | pa.ChunkedArray) -> tuple[list[str], np.ndarray]:
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    if pa.types.is_dictionary(column.type) or pa.types.is_null(column.type):
        column = column.cast(pa.large_string())
    encoded = pc.dictionary_encode(column, null_encoding="encode")
    names = [_sanitize_label(value) for value in encoded.dictionary.to_pylist()]
    return names, encoded.indices.to_numpy().astype(np.int64)


def _sanitize_label(value: object) -> str:
    """Map a long or unprintable value to "other": it may be post text in the wrong column."""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    name = "" if value is None else str(value).strip()
    return (name or UNNAMED) if len(name) <= MAX_NAME_LENGTH and name.isprintable() else OTHER


def _map_overflow_groups(sizes: Mapping[Group, int], protected: Collection[Group]) -> dict[Group, Group]:
    """Map each group to itself or, beyond the cardinality limits, to an "other" group."""
    pair_sizes: Counter[str] = Counter()
    for group, row_count in sizes.items():
        pair_sizes[group.pair] += row_count
    del pair_sizes[OTHER]
    protected_pairs = {group.pair for group in protected}
    ranked_pairs = sorted(pair_sizes, key=lambda pair: (pair not in protected_pairs, -pair_sizes[pair], pair))
    pairs = set(ranked_pairs[:MAX_PAIRS])
    named = [group for group in sizes if group.pair in pairs and group.system != OTHER]
    kept = sorted(named, key=lambda group: (group not in protected, -sizes[group], group))[:MAX_GROUPS]
    overflow = {group: Group(group.pair if group.pair in pairs else OTHER, OTHER) for group in sizes}
    return overflow | {group: group for group in kept}


def _merge_overflow_groups(
    groups: dict[Group, np.ndarray], protected: Collection[Group]
) -> dict[Group, np.ndarray]:
    if len(groups) <= MAX_PAIRS:
        return groups
    targets = _map_overflow_groups(
        {group: histogram.count_rows(counts) for group, counts in groups.items()}, protected
    )
    merged: dict[Group, np.ndarray] = {}
    for group, counts in groups.items():
        merged[targets[group]] = merged.get(targets[group], 0) + counts
    return merged
