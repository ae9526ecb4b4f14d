"""The labelled sets and corpora that stand in for the paper's."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from qe_core.base.languages import LanguagePair
from qe_core.config.recipe import load_recipe
from qe_core.data.back_translation import add_back_translations
from qe_core.data.corpora import Corpus
from qe_core.training.job import TrainingJob
from qe_core.training.progress import ProgressReporter
from qe_core.training.task import TrainingTask
from qe_core.training.training_data import TrainingData
from qe_pipelines.readers import read_parallel

# The files of each corpus, and the most pairs that are drawn from each.
_CORPORA = {
    "parallel": {"open/europarl": 35_000, "research/newstest": 15_000, "open/ntrex": 2000},
    "memory": {"open/libreoffice": 15_000, "open/debian-gnome-docs": 8000, "open/python-docs": 7000},
    "forum": {"open/tatoeba": 40_000, "research/newsdiscuss2015": 2000},
}
_TAGGERS = {"en": "en_core_web_sm", "de": "de_core_news_sm"}
_CHAT_SYSTEMS = ("ADAPT", "baseline", "unbabel+it")
_CLASS_CUTS = (60, 75, 90, 100)  # the lowest `da` of classes 2 to 5
_CED_ROWS = 2000


@dataclass(frozen=True)
class DataSources:
    data: Path
    cache: Path

    def read_labelled(self, name: str, parts: Sequence[str] = ("train", "dev")) -> pa.Table:
        tables = [pq.read_table(self.data / "labelled" / name / f"{part}.parquet") for part in parts]
        return pa.concat_tables(tables, promote_options="default")

    def load_corpora(self, pair: LanguagePair) -> dict[str, Corpus]:
        corpora, norton = {}, self.read_labelled("accept_norton_fr-en", ["train"])["post_edit"].drop_null()
        for name, files in _CORPORA.items():
            paths = {
                self.data / "corpora" / str(pair) / f"{file}.tsv.gz": max_rows
                for file, max_rows in files.items()
            }
            parts = [
                _sample_rows(read_parallel([str(p)], pair), max_rows)
                for p, max_rows in paths.items()
                if p.exists()
            ]
            text = {"en": norton.combine_chunks()} if name == "forum" else {}
            corpora[name] = Corpus({pair: pa.concat_tables(parts)}, text)
        return corpora

    @contextmanager
    def open_job(
        self, table: pa.Table, label: str, pair: LanguagePair, taggers: bool = True
    ) -> Iterator[TrainingJob]:
        """The forum recipe with every input that there is for the pair."""
        overrides = [f"resources.tagger.{code}.pipeline={name}" for code, name in _TAGGERS.items() if taggers]
        data = TrainingData(self.load_corpora(pair), table, [label], pair)
        with tempfile.TemporaryDirectory() as directory:
            yield TrainingJob(
                load_recipe("forum", overrides), data, Path(directory), self.cache, ProgressReporter()
            )

    def make_task(
        self, table: pa.Table, label: str, pair: LanguagePair, taggers: bool = True
    ) -> TrainingTask:
        with self.open_job(table, label, pair, taggers) as open_job:
            return next(open_job.make_label_trainers()).make_task(open_job.infer_labels()[0], self.cache)

    def make_chat_task(self, pair: LanguagePair) -> TrainingTask:
        table = self.read_labelled(f"wmt24chat_{pair}")
        table = table.filter(pc.is_in(table["system"], pa.array(_CHAT_SYSTEMS)))
        classes = np.digitize(table["da"].to_numpy(), _CLASS_CUTS) + 1
        return self.make_task(table.append_column("comprehensibility", [classes]), "comprehensibility", pair)

    def make_critical_error_task(self) -> TrainingTask:
        return self._make_fidelity_task(
            _sample_rows(self.read_labelled("wmt21ced_en-de"), _CED_ROWS), "critical_error", "de"
        )

    def make_dialogue_task(self) -> TrainingTask:
        return self._make_fidelity_task(self.read_labelled("diabla_en-fr"), "meaning_error", "fr")

    def load_news(self, part: str) -> pa.Table:
        """WMT12's rows. Apertium gives each one back-translation and one pseudo-reference."""
        table = self.read_labelled("wmt13_en-es", [part])
        others = translate_with_apertium(table["source"], "eng-spa")
        return add_back_translations(table, "apertium -u spa-eng").append_column("pseudo_references", others)

    def _make_fidelity_task(self, table: pa.Table, error: str, language: str) -> TrainingTask:
        return self.make_task(
            table.append_column("fidelity", pc.invert(table[error])), "fidelity", LanguagePair("en", language)
        )


def translate_with_apertium(texts: pa.ChunkedArray, direction: str) -> pa.ChunkedArray:
    """A list of one translation for each text."""
    return add_back_translations(pa.table({"target": texts}), f"apertium -u {direction}")["back_translations"]


def _sample_rows(table: pa.Table, max_rows: int) -> pa.Table:
    return table.take(np.sort(np.random.default_rng(0).permutation(len(table))[:max_rows]))
