"""The word lists in `english.toml`."""

import tomllib
from collections import defaultdict
from pathlib import Path

_LISTS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def _read_contrasts() -> dict[str, list[str]]:
    contrasts: dict[str, list[str]] = defaultdict(list)
    for group in _LISTS["contrasts"].split():
        words = group.replace("_", " ").split("/")
        for word in words:
            contrasts[word.lower()] += [other for other in words if other != word]
    return dict(contrasts)


def _read_mapping(name: str) -> dict[str, str]:
    return dict(entry.replace("_", " ").split("=") for entry in _LISTS[name].split())


CONTRASTS = _read_contrasts()
INFORMAL_FORMS = {
    phrase: [form for form in forms.split("/") if form] for phrase, forms in _read_mapping("informal").items()
}
FILLERS: list[str] = _LISTS["fillers"].split()
IRREGULAR_PAST = _read_mapping("irregular_verbs")
