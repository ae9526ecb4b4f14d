"""Rule-based checks, which find faults without a model in any language pair."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Protocol

from qe_core.base.registry import Registry
from qe_core.base.schema import FAULTS, Finding
from qe_core.checks.language import detect_swapped_rows
from qe_core.checks.noise import compute_source_noise
from qe_core.checks.shared.batch_utils import get_row_span
from qe_core.config.policy import PairPolicy
from qe_core.data.posts import Posts

__all__ = ["Check", "compute_source_noise", "detect_swapped_rows", "get_score_overrides", "run_checks"]


class Check(Protocol):
    """A rule. It prefilters the batch with array operations, and runs Python only on the candidate rows."""

    @property
    def CODES(self) -> tuple[str, ...]:
        """The codes that it reports. It is skipped if the policy turns all of them off."""

    def find_issues(self, posts: Posts, policy: PairPolicy) -> Iterator[Finding]:
        """Yield the findings for `posts`, a batch of one pair. A row's findings depend on that row alone."""


# In descending severity, which is the order of a row's flags.
_MODULE_NAMES = ("empty", "untranslated", "artifacts", "engine_errors", "garbled", "language", "repetition",
                 "protected_spans", "markup", "numbers", "profanity", "truncation", "length", "negation",
                 "terminology", "noise")  # fmt: skip
CHECKS = Registry[Check]("check", {name: f"qe_core.checks.{name}" for name in _MODULE_NAMES})
if TYPE_CHECKING:
    from qe_core.checks import (  # noqa: I001
        artifacts, empty, engine_errors, garbled, language, length, markup, negation, noise, numbers,
        profanity, protected_spans, repetition, terminology, truncation, untranslated,
    )  # fmt: skip

    _: list[Check] = [artifacts, empty, engine_errors, garbled, language, length, markup, negation, noise]
    _ += [numbers, profanity, protected_spans, repetition, terminology, truncation, untranslated]

MAX_FINDINGS_PER_CODE = 10  # in one row
# A code is suppressed in a row that already has one of its causes.
_CAUSES = {
    "wrong_language": ("garbled_text",),
    "negation_mismatch": (
        "untranslated",
        "wrong_language",
        "llm_artifact",
        "garbled_text",
        "omission",
        "wrong_source_language",
    ),
    "profanity_added": ("wrong_language", "wrong_source_language"),
    "term_mismatch": ("wrong_language",),
    "noisy_source": ("wrong_language", "wrong_source_language", "nothing_to_translate"),
}


def run_checks(posts: Posts, policy: PairPolicy) -> list[Finding]:
    """Run every check that `policy` enables on `posts`, and return the findings in the order of `CHECKS`."""
    findings: list[Finding] = []
    counts: Counter[tuple[int, str]] = Counter()
    for check in map(CHECKS.get, CHECKS.import_paths):
        for finding in check.find_issues(posts, policy) if any(map(policy.is_enabled, check.CODES)) else ():
            row, code = finding.row, finding.code
            is_suppressed = any(counts[row, cause] for cause in ("empty_target", *_CAUSES.get(code, ())))
            if policy.is_enabled(code) and not is_suppressed and counts[row, code] < MAX_FINDINGS_PER_CODE:
                counts[row, code] += 1
                findings.append(finding)
    return findings


def get_score_overrides(posts: Posts, findings: list[Finding]) -> dict[int, float]:
    """Return the score, 0 or 1, of each row for which `findings` make a model's estimate irrelevant."""
    scores = {}
    for row, code, _, start, end, _ in findings:
        if code == "nothing_to_translate":
            scores[row] = 1.0
        elif code == "empty_target" or (
            code in ("untranslated", "wrong_language")
            and (start, end) == get_row_span(posts.target.tokens, row)
        ):
            scores[row] = 0.0
    for finding in findings:
        if finding.code in FAULTS and finding.row in scores:
            scores[finding.row] = 0.0
    return scores
