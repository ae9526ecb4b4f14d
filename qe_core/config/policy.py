"""The policy: thresholds, severities and the glossary, with overrides for each pair."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from qe_core.base.errors import QEError
from qe_core.base.languages import LanguagePair
from qe_core.base.registry import validate_names, validate_values
from qe_core.base.schema import FAULTS, NOTES, SEVERITIES
from qe_core.base.serialization import read_toml
from qe_core.config.glossary import Glossary, Term, read_glossary

OFF = "off"
# Faults that leave the reader with nothing, or with something harmful to click or run.
_FAIL_CODES = (
    "empty_target",
    "untranslated",
    "wrong_language",
    "llm_artifact",
    "link_mismatch",
    "code_changed",
)
DEFAULT_SEVERITIES = (
    dict.fromkeys(FAULTS, "review") | dict.fromkeys(_FAIL_CODES, "fail") | dict.fromkeys(NOTES, "note")
)
# Any other code enters the signature only with a non-default severity, so a new code keeps drift baselines.
_ALWAYS_SIGNED_CODES = (
    "empty_target", "untranslated", "wrong_language", "llm_artifact", "link_mismatch", "code_changed",
    "omission", "addition", "repetition", "unrelated", "number_mismatch", "markup_broken",
    "negation_mismatch", "garbled_text", "term_mismatch", "low_quality", "noisy_source",
    "nothing_to_translate",
)  # fmt: skip
_THRESHOLDS = ("review_below", "fail_below")


@dataclass(frozen=True)
class PairPolicy:
    """The policy as it applies to one pair."""

    review_below: float = 0.5  # every model maps its calibrated threshold to this score
    fail_below: float = 0.05
    severities: Mapping[str, str] = field(default_factory=DEFAULT_SEVERITIES.copy)
    terms: tuple[Term, ...] = ()

    def is_enabled(self, code: str) -> bool:
        return self.severities.get(code) != OFF


@dataclass(frozen=True)
class Policy:
    general: PairPolicy = field(default_factory=PairPolicy)
    overrides: Mapping[LanguagePair, Mapping[str, Any]] = field(default_factory=dict)
    glossary: Glossary = field(default_factory=Glossary)
    _resolved: dict[LanguagePair, PairPolicy] = field(default_factory=dict, repr=False, compare=False)

    def resolve(self, pair: LanguagePair) -> PairPolicy:
        """Return the general settings, overridden by those of `en-pt`, and then of `en-pt_BR`."""
        if pair not in self._resolved:
            resolved = replace(self.general, terms=self.glossary.get_terms(pair))
            for candidate in reversed(pair.get_fallbacks()):
                resolved = _apply_overrides(resolved, self.overrides.get(candidate, {}))
            self._resolved[pair] = resolved
        return self._resolved[pair]

    @cached_property
    def signature(self) -> str:
        """A hash of the effective settings. A change of these keys restarts every drift baseline."""
        general = {key: getattr(self.general, key) for key in (*_THRESHOLDS, "severities", "terms")}
        general["severities"] = {
            code: severity
            for code, severity in self.general.severities.items()
            if code in _ALWAYS_SIGNED_CODES or severity != DEFAULT_SEVERITIES[code]
        }
        overrides = {str(pair): override for pair, override in self.overrides.items()}
        content = json.dumps([general, overrides, self.glossary.entries], sort_keys=True)
        name = "default" if self == Policy() else "custom"
        return f"{name}:{hashlib.sha256(content.encode()).hexdigest()[:12]}"


def load_policy(path: str | Path | None, glossary: str | Path | None = None) -> Policy:
    """Read and validate a policy.

    Args:
        path: A TOML file, or None for the defaults.
        glossary: Overrides the glossary that the file names.
    """
    settings, location = {} if path is None else read_toml(Path(path), "policy"), f"The policy {path}"
    general = _parse_section(settings, location, glossary=str, pairs=dict[str, dict])
    if path is not None and "glossary" in settings:
        glossary = glossary or Path(path).parent / settings["glossary"]
    overrides: dict[LanguagePair, dict[str, Any]] = {}
    for name, section in settings.get("pairs", {}).items():
        try:
            pair = LanguagePair.parse(name)
        except QEError as error:
            raise QEError(f"{location} has a section [pairs.{name}]. {error}") from None
        if pair in overrides:
            raise QEError(f"{location} has two sections for {pair}. Merge them.")
        overrides[pair] = _parse_section(section, f"{location}, in [pairs.{name}],")

    terms = Glossary() if glossary is None else read_glossary(Path(glossary))
    policy = Policy(_apply_overrides(PairPolicy(), general), overrides, terms)
    for scope, resolved in [
        ("", policy.general),
        *((f" for {pair}", policy.resolve(pair)) for pair in overrides),
    ]:
        if resolved.fail_below > resolved.review_below:
            raise QEError(
                f"{location} has fail_below ({resolved.fail_below}) above review_below "
                f"({resolved.review_below}){scope}. Lower fail_below."
            )
    return policy


def _parse_section(settings: dict[str, Any], location: str, **other_types: object) -> dict[str, Any]:
    """Validate a section, which may also have the keys of `other_types`. Return thresholds and severities."""
    types = dict.fromkeys(_THRESHOLDS, Annotated[float, Meta(ge=0, le=1)])
    validate_values(settings, {**types, "severity": dict, **other_types}, location)
    severities = settings.get("severity", {})
    for key in {*_THRESHOLDS, "glossary"}.intersection(severities):
        raise QEError(f"{location} has {key} among the severities. Move it above the [severity] line.")
    validate_names(severities, DEFAULT_SEVERITIES, f"{location} gives a severity to an unknown flag")
    validate_names(map(str, severities.values()), (*SEVERITIES, OFF), f"{location} has an unknown severity")
    return {key: float(settings[key]) for key in _THRESHOLDS if key in settings} | {"severity": severities}


def _apply_overrides(policy: PairPolicy, settings: Mapping[str, Any]) -> PairPolicy:
    thresholds = {key: settings[key] for key in _THRESHOLDS if key in settings}
    if "review_below" in thresholds:
        thresholds.setdefault("fail_below", min(policy.fail_below, thresholds["review_below"]))
    return replace(policy, severities={**policy.severities, **settings.get("severity", {})}, **thresholds)
