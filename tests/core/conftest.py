import pytest

from qe_core.base.languages import LanguagePair
from qe_core.config.recipe import load_recipe
from qe_core.data.corpora import Corpus
from qe_core.training.job import train_model
from qe_core.training.progress import ProgressReporter
from qe_core.training.training_data import TrainingData
from tests.support import toy


class RecordingReporter(ProgressReporter):
    def __init__(self):
        self.steps, self.notes = [], []

    def update(self, description, done=0, total=None):
        self.steps.append(description)

    def log(self, message):
        self.notes.append(message)


@pytest.fixture(scope="session")
def train_toy(tmp_path_factory):
    """Trains on the toy corpus, and returns the model directory and the progress reporter."""
    cache = tmp_path_factory.mktemp("toy-cache")

    def train(recipe, *overrides, parallel=None, labelled=None, labels=(), pair="en-fr", output=None):
        parallel, pair, reporter = (
            toy.parallel(1500) if parallel is None else parallel,
            LanguagePair.parse(pair),
            RecordingReporter(),
        )
        corpora = {"parallel": Corpus({pair: parallel})} if len(parallel) else {}
        output = output or tmp_path_factory.mktemp("model")
        train_model(
            load_recipe(recipe, overrides),
            TrainingData(corpora, labelled, labels, pair),
            output,
            cache,
            reporter,
        )
        return output, reporter

    return train


@pytest.fixture(scope="session")
def toy_model(train_toy):
    return train_toy("fast", labelled=toy.labelled(200), labels=["hter", "fidelity"])[0]
