"""The inputs of a training job, and their validation against a recipe."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from qe_core.base.errors import QEError
from qe_core.base.languages import UNKNOWN_LANGUAGE, LanguagePair, get_base_language
from qe_core.base.schema import SIDES
from qe_core.config.recipe import Recipe
from qe_core.data.corpora import Corpus, compute_table_fingerprint
from qe_core.evaluation.label_parsing import select_valid_rows
from qe_core.model.routing import group_rows_by_pair
from qe_core.resources import PARALLEL
from qe_core.training.progress import ProgressReporter

# The corpus of good in-domain translations. The damage head is trained on it; resources are not.
TYPICAL = "typical"


@dataclass(frozen=True)
class TrainingData:
    corpora: Mapping[str, Corpus] = field(default_factory=dict)
    labelled: pa.Table | None = None
    labels: Sequence[str] = ()  # the first is the primary one
    pair: LanguagePair | None = None  # the pair to train, and that of labelled rows that name none

    def get_corpus(self, name: str) -> Corpus:
        return self.corpora.get(name, Corpus())


def group_labelled_rows(data: TrainingData, progress: ProgressReporter) -> dict[LanguagePair, pa.Table]:
    if data.labelled is None:
        return {}
    table = select_valid_rows(data.labelled)
    if skipped_count := data.labelled.num_rows - table.num_rows:
        progress.log(
            f"Skipped {skipped_count:,} labelled rows whose text is missing, unreadable or too long."
        )
    if not table.num_rows:
        raise QEError("The labelled file has no usable rows. Give rows with a source, a target and a label.")
    # A region counts only where --pair or the parallel text names it.
    named_pairs = {data.pair, *data.get_corpus(PARALLEL).parallel}
    indices_by_pair: dict[LanguagePair, list[int]] = {}
    for pair, indices in group_rows_by_pair(table, data.pair).items():
        fallbacks = pair.get_fallbacks()
        indices_by_pair.setdefault(
            next(filter(named_pairs.__contains__, fallbacks), fallbacks[-1]), []
        ).extend(indices)
    if data.pair:
        # The corpora that were given with --pair are in its languages, so other pairs have no resources.
        languages = {tuple(map(get_base_language, pair)) for pair in named_pairs if pair}
        others = [pair for pair in indices_by_pair if tuple(map(get_base_language, pair)) not in languages]
        counts = ", ".join(f"{len(indices_by_pair.pop(pair)):,} in {pair}" for pair in others)
        if not indices_by_pair:
            raise QEError(f"No labelled row is in {data.pair}; there are {counts}. Change --pair.")
        if others:
            progress.log(f"Skipped the labelled rows of other pairs than --pair {data.pair}: {counts}.")
    return {pair: table.take(sorted(indices)) for pair, indices in indices_by_pair.items()}


def validate_training_data(data: TrainingData, pairs: Collection[LanguagePair], recipe: Recipe) -> None:
    if (data.labelled is not None) != bool(data.labels):
        raise QEError(
            "--labelled and --label go together: give the file, and the column that holds the label."
        )
    if not data.labels and not recipe.damage:
        raise QEError(
            f"Recipe {recipe.name} learns from labels. Give --labelled and --label, or use recipe fast."
        )
    if not pairs:
        raise QEError("There is nothing to learn from. Give --parallel text, --labelled rows, or both.")
    for pair in pairs:
        if UNKNOWN_LANGUAGE in pair:
            raise QEError("Some labelled rows do not say their languages. Give --pair, such as --pair en-fr.")
        if pair.source == pair.target:
            raise QEError(f"{pair} is one language twice. Give the source language and then the target's.")


def compute_input_fingerprints(
    data: TrainingData, labelled: Mapping[LanguagePair, pa.Table]
) -> dict[str, dict[str, int | str]]:
    """Return the row count and digest of each input, for the manifest."""
    tables = {f"labelled/{pair}": table.select(list(SIDES)) for pair, table in labelled.items()}
    for name, corpus in data.corpora.items():
        tables |= {f"{name}/{pair}": corpus.get_bitext(pair) for pair in corpus.parallel}
        tables |= {
            f"{name}/{language}": pa.table({"text": text}) for language, text in corpus.monolingual.items()
        }
    return {
        name: {"rows": len(table), "fingerprint": compute_table_fingerprint(table)}
        for name, table in tables.items()
    }
