"""Quality estimation for machine-translated forum posts.

>>> import pyarrow as pa, qe_core
>>> rows = pa.table({"source": ["My printer stopped working."] * 2,
...                  "target": ["Mon imprimante ne fonctionne plus.", "Le chat dort dans le jardin."]})
>>> qe_core.load(pair="en-fr").score(rows)["qe_flags"].to_pylist()
[[], ['unrelated']]
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from qe_core.base.errors import QEError
from qe_core.config.judge import JudgeSettings, make_judge_settings

if TYPE_CHECKING:
    from qe_core.scoring.scorer import Scorer

__all__ = ["JudgeSettings", "QEError", "load"]


def load(
    model: str | Path | Sequence[str | Path] = "starter",
    *,
    pair: str | None = None,
    policy: str | Path | None = None,
    glossary: str | Path | None = None,
    segments: bool = False,
    back_translate: str | None = None,
    judge: str | JudgeSettings | None = None,
    judge_model: str | None = None,
    judge_budget: int | str | None = None,
    judge_below: float | None = None,
) -> Scorer:
    """Load models and a policy.

    Args:
        model: A built-in model or a model directory. Of several, the first that has a row's pair scores it.
        pair: The language pair of rows without `source_lang` and `target_lang`, such as "en-fr".
        policy: A TOML file of thresholds and severities.
        glossary: A table of required terms. It overrides the policy's.
        segments: Whether to add the column `qe_segments`.
        back_translate: A command that fills `back_translations` for a model that reads them.
        judge: The base URL of an OpenAI-compatible API, "metricx-24", or all the settings of a judge.
        judge_model: The judge's model.
        judge_budget: The most rows that each call of `score` sends to the judge: a count, or such as "5%".
        judge_below: Only rows with a lower `qe_score` are judged. Without a budget, it defaults to 0.5.

    Raises:
        QEError: A file is missing or invalid.
    """
    # Imported here so that `qe --help` does not wait for NumPy, Arrow and Numba.
    from qe_core.base.languages import LanguagePair
    from qe_core.config.policy import load_policy
    from qe_core.model.persistence import open_model
    from qe_core.scoring.scorer import Scorer

    judge = make_judge_settings(judge, model=judge_model, budget=judge_budget, below=judge_below)
    models = [open_model(name) for name in ([model] if isinstance(model, str | Path) else model)]
    default_pair = LanguagePair.parse(pair) if pair else None
    scorer = Scorer(models, load_policy(policy, glossary), default_pair, segments, back_translate, judge)
    if scorer.second_opinion and not scorer.second_opinion.settings.deferred:
        scorer.second_opinion.load_estimator()
    return scorer
