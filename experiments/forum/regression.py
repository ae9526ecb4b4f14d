"""Table 6: models trained on WMT12's training set, saved, and run on its test set as `qe score` runs them."""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa

import qe_core
from experiments.forum.data import DataSources
from experiments.forum.display import print_table
from qe_core.base.languages import LanguagePair
from qe_core.config.recipe import load_recipe
from qe_core.evaluation.folds import assign_cv_groups
from qe_core.evaluation.metrics import METRICS, predict_baselines
from qe_core.evaluation.significance import is_significantly_better
from qe_core.resources import PARALLEL
from qe_core.training.job import train_model
from qe_core.training.progress import ProgressReporter
from qe_core.training.training_data import TrainingData

PAIR = LanguagePair("en", "es")
# The paper had no translation memory or forum text for this data, and used no UGC features.
_EXTENDED = (
    "features.ugc=false",
    "features.language_models.corpora=['parallel']",
    "features.ngram_frequency.corpora=['parallel']",
    "features.topics.corpus=parallel",
)
_SELECTED = (*_EXTENDED, "steps.selection.methods=['information_gain', 'correlation', 'naive_bayes', 'pca']")
_PLAIN = "Recipe forum, parallel text and labels only"
# The recipe, its changes, and the paper's MAE and RMSE.
_VARIANTS = {
    "Baseline": ("baseline", (), "0.69 / 0.82"),
    "Extended": ("forum", (*_EXTENDED, "steps.selection=false"), "0.67 / 0.84"),
    "Extended + selection": ("forum", (*_SELECTED, "steps.selection.scopes=['whole']"), "0.67 / 0.84"),
    "Selection per group": ("forum", (*_SELECTED, "steps.selection.scopes=['family']"), "0.67 / 0.83"),
    "Recipe forum, unchanged": ("forum", (), ""),
    _PLAIN: ("forum", (), ""),
}


def print_results(sources: DataSources, train_rows: pa.Table, test: pa.Table) -> None:
    data = TrainingData(sources.load_corpora(PAIR), train_rows, ["effort"], PAIR)
    plain_rows = train_rows.drop_columns(["back_translations", "pseudo_references"])
    plain_data = TrainingData({PARALLEL: data.get_corpus(PARALLEL)}, plain_rows, ["effort"], PAIR)
    y_true, groups = test["effort"].to_numpy(), assign_cv_groups(test)
    predictions: dict[str, np.ndarray] = {}
    rows = []

    def format_cells(y_pred: np.ndarray) -> list[str]:
        return [
            f"{METRICS[name](y_true, y_pred):.3f}"
            + "*" * is_significantly_better(name, y_true, y_pred, predictions["Baseline"], groups)
            for name in ("mae", "rmse")
        ]

    for variant, (recipe, overrides, paper) in _VARIANTS.items():
        with tempfile.TemporaryDirectory() as directory:
            model = train_model(
                load_recipe(recipe, overrides),
                plain_data if variant == _PLAIN else data,
                Path(directory, "model"),
                sources.cache,
                ProgressReporter(),
            )
            predictions[variant] = qe_core.load(Path(directory, "model")).score(test)["qe_effort"].to_numpy()
        head = model.label_heads[0]
        results = [str(len(head.predictor.features)), f"{head.results['cross_validated']['mae']:.3f}"]
        rows.append([variant, *results, *format_cells(predictions[variant]), paper])
    for name, y_pred in predict_baselines(head.label, test, y_true, groups).items():
        rows.append([f"{name.capitalize()}, fitted on the test rows", "", "", *format_cells(y_pred), ""])
    print_table(
        "Table 6: post-editing effort on WMT12 English-Spanish, the paper's own data",
        ["Model", "Features", "MAE in training folds", "Test MAE", "Test RMSE", "The paper's MAE / RMSE"],
        [*rows, ["The task's winner", "", "", "", "", "0.61 / 0.75"]],
    )
