"""Heads as entries of `manifest.json`. The keys here are the stored format, whatever the field names."""

from pathlib import Path
from typing import Any

from qe_core.base.labels import LabelSpec
from qe_core.base.languages import LanguagePair
from qe_core.base.serialization import load_arrays, save_arrays
from qe_core.estimators.adapter import Adapter
from qe_core.estimators.heads import Cascade, ClassCalibration, DamageHead, LabelHead, RiskHead
from qe_core.predictors.predictor import Predictor

type Entry = dict[str, Any]

_LABEL_KEYS = ("name", "task", "better", "pooling", "lowest", "highest", "classes")
_RISK_KEYS = ("threshold", "probability_coefficients", "span_threshold", "results")
_CLASS_KEYS = ("shares", "power", "threshold")


def save_head(head: LabelHead | DamageHead | RiskHead, directory: Path, stem: str) -> Entry:
    """Write the head's arrays to `directory/stem*.npz`, and return its manifest entry."""
    predictor = _save_predictor(head.predictor, directory, f"{stem}.npz")
    entry = {"pair": head.pair and str(head.pair), "predictor": predictor, "results": head.results}
    if isinstance(head, DamageHead):
        return entry | {"kinds": head.kinds, "threshold": head.threshold}
    if isinstance(head, RiskHead):
        if head.adapter:
            entry["adapter"] = {
                "predictor": _save_predictor(head.adapter.predictor, directory, f"{stem}-adapter.npz")
            }
        return entry | {key: getattr(head, key) for key in _RISK_KEYS}
    cascade = head.cascade and {
        "predictor": _save_predictor(head.cascade.predictor, directory, f"{stem}-cheap.npz"),
        "doubtful": head.cascade.uncertain_range,
    }
    return entry | {
        "label": {key: getattr(head.label, key) for key in _LABEL_KEYS},
        "system": head.system,
        "score_map": head.score_map,
        "margins": head.margins,
        "classes": head.classes and {key: getattr(head.classes, key) for key in _CLASS_KEYS},
        "cascade": cascade,
    }


def load_damage_head(entry: Entry, directory: Path) -> DamageHead:
    pair = entry["pair"] and LanguagePair(*entry["pair"].split("-"))
    predictor = _load_predictor(entry, directory)
    return DamageHead(pair, predictor, entry["kinds"], entry["threshold"], entry["results"])


def load_risk_head(entry: Entry, directory: Path) -> RiskHead:
    pair, predictor = entry["pair"] and LanguagePair.parse(entry["pair"]), _load_predictor(entry, directory)
    adapter = Adapter(_load_predictor(entry["adapter"], directory)) if "adapter" in entry else None
    return RiskHead(pair, predictor, adapter=adapter, **{key: entry[key] for key in _RISK_KEYS})


def load_label_head(entry: Entry, directory: Path) -> LabelHead:
    classes, cascade = entry.get("classes"), entry.get("cascade")
    return LabelHead(
        label=LabelSpec(**entry["label"] | {"classes": tuple(entry["label"]["classes"])}),
        pair=entry["pair"] and LanguagePair(*entry["pair"].split("-")),
        system=entry["system"],
        predictor=_load_predictor(entry, directory),
        score_map=entry["score_map"],
        margins=entry["margins"],
        results=entry["results"],
        classes=classes and ClassCalibration(**classes),
        cascade=cascade and Cascade(_load_predictor(cascade, directory), cascade["doubtful"]),
    )


def _save_predictor(predictor: Predictor, directory: Path, file_name: str) -> Entry:
    save_arrays(directory / file_name, **predictor.arrays)
    return {"learner": predictor.learner, "features": predictor.features, "arrays": file_name}


def _load_predictor(parent: Entry, directory: Path) -> Predictor:
    entry = parent["predictor"]
    return Predictor(entry["learner"], tuple(entry["features"]), load_arrays(directory / entry["arrays"]))
